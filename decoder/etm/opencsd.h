// OpenCSD's packet processors and decoders, for one source's unformatted trace.
#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "decoder/code/instruction.h"
#include "decoder/etm/opencsd_guard.h"
#include "decoder/etm/unit.h"

namespace ptdecode::etm {

/// What OpenCSD makes of packets.
struct Element {
  enum class Kind : u8 {
    Range,      ///< the instructions from `address` up to `value` ran
    Unmapped,   ///< execution reached `address`, where there is no code
    Exception,  ///< `address` is where it returns to, or 0 if unknown
    Stop,       ///< what follows does not continue what came before
    Overflow,
    BadPacket,
    Thread,  ///< `value` is the traced id
    Timestamp,
    Cycles,
    Instrumentation,  ///< `value` is the payload
    InTransaction,    ///< tracing began inside one
    TransactionStart,
    TransactionCommit,
    TransactionFailure,
  };

  Kind kind = Kind::Stop;
  Isa isa = Isa::A64;
  bool taken = false;  ///< Range: it ends in a taken branch. Exception: the last branch went to `address`.
  bool call = false;   ///< Exception: SVC or its kin
  u32 index = 0;       ///< of its packet; see `OpenCsd::feed`
  u64 address = 0;
  u64 value = 0;

  bool operator==(const Element&) const = default;
};

/// Several can be used at once, on different threads. None prints anything.
class OpenCsd {
 public:
  /// Gives the decoder the code from an address on, as far as it is contiguous.
  class Memory {
   public:
    virtual ~Memory() = default;
    virtual Bytes code_at(u64 address) = 0;

    /// Is told of Thread and Timestamp elements at once, since they select the code.
    virtual void notice(const Element& /*element*/) {}
  };

  /// Decodes to elements. Without `memory` there are no ranges.
  OpenCsd(const Unit& unit, Memory* memory);

  /// Only lists packets, calling `list` with the index and description of each.
  OpenCsd(const Unit& unit, std::function<void(u32, std::string_view)> list);

  ~OpenCsd();
  OpenCsd(const OpenCsd&) = delete;
  OpenCsd& operator=(const OpenCsd&) = delete;

  /// False if OpenCSD cannot decode what the unit is set to trace.
  bool ok() const { return ok_; }

  /// Decodes the next bytes, the first of which has `index`, and returns the elements that they complete. After an
  /// error it goes on at the next A-Sync.
  std::vector<Element> feed(Bytes bytes, u32 index, bool last);

 private:
  struct Callbacks;

  void create(int flags);
  size_t process(Bytes bytes, u32 index);
  size_t take_instrumentation(Bytes bytes, u32 index);
  Element& add(Element::Kind kind, u32 index, u64 value = 0);

  const Unit& unit_;
  Memory* memory_ = nullptr;
  std::function<void(u32, std::string_view)> list_;
  void* tree_ = nullptr;
  bool ok_ = false;
  bool aarch64_ = false;
  u8 id_ = 0;
  OpenCsdGuard guard_{unit_.idr8};
  std::vector<Element> elements_;
  std::optional<u32> next_packet_;   ///< the index after the last packet, once the unit's A-Sync has been found
  std::vector<u8> instrumentation_;  ///< the start of such a packet
  bool range_is_open_ = false;       ///< the last element is a range that does not end in a waypoint
};

}  // namespace ptdecode::etm
