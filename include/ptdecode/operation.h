// One operation that the hardware sampled: a whole record of Arm's Statistical Profiling Extension (SPE).
#pragma once

#include <cstdint>

namespace ptdecode {

/// A member that the record lacks is 0, and `parts` tells which those are.
struct Operation {
  enum class Kind : std::uint8_t { Other, Load, Store, Branch };

  /// Where a load was served. More may be added.
  enum class Source : std::uint8_t {
    Unknown,
    L1,
    L2,
    L3,  ///< the last-level or system cache
    PeerCore,
    LocalCluster,
    PeerCluster,
    Dram,
    Remote,  ///< another socket
    Device,
    Missed,  ///< past the last cache that the record tells of
  };

  /// The bits of `events` that have a name. A record can have others, whose meaning depends on the cpu.
  enum Event : std::uint32_t {
    kException = 1 << 0,
    kRetired = 1 << 1,
    kL1dAccess = 1 << 2,
    kL1dMiss = 1 << 3,
    kTlbAccess = 1 << 4,
    kTlbMiss = 1 << 5,
    kNotTaken = 1 << 6,
    kMispredicted = 1 << 7,
    kLlcAccess = 1 << 8,
    kLlcMiss = 1 << 9,
    kRemoteAccess = 1 << 10,
    kMisaligned = 1 << 11,
    kTransactional = 1 << 16,
    kPartialPredicate = 1 << 17,
    kEmptyPredicate = 1 << 18,
    kL2dAccess = 1 << 19,
    kL2dMiss = 1 << 20,
    kModified = 1 << 21,
    kRecentlyFetched = 1 << 22,
    kSnooped = 1 << 23,
    kStreamingSve = 1 << 24,
    kSmcu = 1 << 25,
  };

  enum Part : std::uint16_t {
    kPc = 1 << 0,
    kTarget = 1 << 1,
    kDataAddress = 1 << 2,
    kPhysicalAddress = 1 << 3,
    kPreviousTarget = 1 << 4,
    kTotalLatency = 1 << 5,
    kIssueLatency = 1 << 6,
    kTranslationLatency = 1 << 7,
    kEvents = 1 << 8,
    kKind = 1 << 9,  ///< and `subclass`
    kSourceCode = 1 << 10,
    kContextEl1 = 1 << 11,
    kContextEl2 = 1 << 12,
    kTimestamp = 1 << 13,
    kNamedSource = 1 << 14,  ///< `source` is what this cpu's codes say, and is not inferred from `events`
  };

  bool has(Part part) const { return (parts & part) != 0; }
  bool has_context() const { return has(kContextEl1) || has(kContextEl2); }
  bool had(Event event) const { return (events & event) != 0; }
  bool is_memory() const { return kind == Kind::Load || kind == Kind::Store; }
  bool is_conditional_branch() const { return kind == Kind::Branch && (subclass & 1) != 0; }
  bool is_indirect_branch() const { return kind == Kind::Branch && (subclass & 2) != 0; }

  std::uint64_t pc = 0;
  std::uint64_t target = 0;           ///< of a branch
  std::uint64_t previous_target = 0;  ///< of the last branch that was taken before it
  std::uint64_t data_address = 0;     ///< virtual, without its tag
  std::uint64_t physical_address = 0;
  std::uint64_t events = 0;
  std::uint64_t timestamp = 0;  ///< the counter's own value
  std::uint32_t context = 0;    ///< CONTEXTIDR of EL2 or else of EL1, in which Linux keeps the thread's id
  std::uint32_t source_code = 0;

  /// In cycles from dispatch: until it completed, and until it was issued. Translation is a part of the rest.
  std::uint16_t total_latency = 0;
  std::uint16_t issue_latency = 0;
  std::uint16_t translation_latency = 0;

  std::uint16_t parts = 0;
  Kind kind = Kind::Other;
  std::uint8_t subclass = 0;  ///< the payload of the operation packet
  Source source = Source::Unknown;
  std::uint8_t exception_level = 0;
  std::uint8_t tag = 0;  ///< the top byte of the data address
  bool non_secure = false;

  bool operator==(const Operation&) const = default;
};

}  // namespace ptdecode
