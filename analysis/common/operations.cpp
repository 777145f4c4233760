#include "analysis/common/operations.h"

#include <linux/perf_event.h>

#include "analysis/common/sample_filter.h"
#include "analysis/common/split.h"
#include "ptdecode/errors.h"
#include "session/pipeline/sample_cursor.h"

namespace ptdecode {
namespace {

/// The fields of a perf_mem_data_src that tell a level.
struct MemoryLevel {
  u64 bits;
  u64 number;
  u64 snoop;

  u64 word() const {
    constexpr u64 kPeer = u64{2} << PERF_MEM_SNOOPX_SHIFT;  // which older kernel headers lack
    return bits << PERF_MEM_LVL_SHIFT | number << PERF_MEM_LVLNUM_SHIFT |
           (snoop != 0 ? snoop << PERF_MEM_SNOOP_SHIFT : kPeer);
  }
};

u64 level_of_source(Operation::Source source) {
  using Source = Operation::Source;
  constexpr u64 kHit = PERF_MEM_LVL_HIT;
  constexpr u64 kFromPeer = 0;
  constexpr u64 kIoLevel = 10;
  switch (source) {
    case Source::L1: return MemoryLevel{PERF_MEM_LVL_L1 | kHit, PERF_MEM_LVLNUM_L1, PERF_MEM_SNOOP_NONE}.word();
    case Source::L2: return MemoryLevel{PERF_MEM_LVL_L2 | kHit, PERF_MEM_LVLNUM_L2, PERF_MEM_SNOOP_NONE}.word();
    case Source::L3: return MemoryLevel{PERF_MEM_LVL_L3 | kHit, PERF_MEM_LVLNUM_L3, PERF_MEM_SNOOP_HIT}.word();
    case Source::PeerCore: return MemoryLevel{PERF_MEM_LVL_L2 | kHit, PERF_MEM_LVLNUM_L2, kFromPeer}.word();
    case Source::LocalCluster:
    case Source::PeerCluster: return MemoryLevel{PERF_MEM_LVL_L3 | kHit, PERF_MEM_LVLNUM_L3, kFromPeer}.word();
    case Source::Dram: return MemoryLevel{PERF_MEM_LVL_LOC_RAM | kHit, PERF_MEM_LVLNUM_RAM, PERF_MEM_SNOOP_NONE}.word();
    case Source::Device: return MemoryLevel{PERF_MEM_LVL_IO | kHit, kIoLevel, PERF_MEM_SNOOP_NA}.word();
    case Source::Remote:
      return MemoryLevel{PERF_MEM_LVL_NA, PERF_MEM_LVLNUM_NA, kFromPeer}.word() | PERF_MEM_S(REMOTE, REMOTE);
    default: return MemoryLevel{PERF_MEM_LVL_NA, PERF_MEM_LVLNUM_NA, PERF_MEM_SNOOP_NA}.word();
  }
}

u64 level_of_events(const Operation& operation) {
  const auto level = [&](Operation::Event access, Operation::Event miss, u64 cache) -> u64 {
    if (operation.had(miss)) return cache | PERF_MEM_LVL_MISS;
    return operation.had(access) ? cache | PERF_MEM_LVL_HIT : 0;
  };
  u64 bits = level(Operation::kLlcAccess, Operation::kLlcMiss, PERF_MEM_LVL_L3);
  if (bits == 0) bits = level(Operation::kL1dAccess, Operation::kL1dMiss, PERF_MEM_LVL_L1);
  if (operation.had(Operation::kRemoteAccess)) bits |= PERF_MEM_LVL_REM_CCE1;
  return bits << PERF_MEM_LVL_SHIFT;
}

}  // namespace

std::string_view name_of(Operation::Kind kind) {
  constexpr std::array<std::string_view, 4> kNames{"other", "load", "store", "branch"};
  return kNames[static_cast<size_t>(kind)];
}

std::string_view name_of(Operation::Source source) {
  constexpr std::array<std::string_view, kSourceCount> kNames{
      "unknown", "l1", "l2", "l3", "peer_core", "local_cluster", "peer_cluster", "dram", "remote", "device", "missed"};
  return kNames[static_cast<size_t>(source)];
}

std::vector<std::string> event_names(u64 events) {
  static const std::vector<std::string_view> kNames = split(
      "exception retired l1d_access l1d_miss tlb_access tlb_miss not_taken mispredicted llc_access llc_miss "
      "remote_access misaligned bit_12 bit_13 bit_14 bit_15 transactional partial_predicate empty_predicate l2d_access "
      "l2d_miss modified recently_fetched snooped streaming_sve smcu",
      ' ');
  std::vector<std::string> names;
  for (; events != 0; events &= events - 1) {
    const size_t bit = std::countr_zero(events);
    names.push_back(bit < kNames.size() ? std::string(kNames[bit]) : "bit_" + std::to_string(bit));
  }
  return names;
}

u64 perf_data_source(const Operation& operation) {
  if (!operation.is_memory()) return 0;
  u64 word = operation.kind == Operation::Kind::Load ? PERF_MEM_S(OP, LOAD) : PERF_MEM_S(OP, STORE);
  word |= operation.has(Operation::kNamedSource) ? level_of_source(operation.source) : level_of_events(operation);
  if (operation.had(Operation::kTlbMiss)) return word | PERF_MEM_S(TLB, WK) | PERF_MEM_S(TLB, MISS);
  return operation.had(Operation::kTlbAccess) ? word | PERF_MEM_S(TLB, WK) | PERF_MEM_S(TLB, HIT) : word;
}

void require_operations(const Session& session) {
  if (session.traits({}).has_operations()) return;
  throw CannotAnswer("the recording has no sampled operations, which only Arm SPE gives");
}

void for_each_operation(Session& session, const DecodeOptions& decode, const Filter& filter, bool in_order,
                        const std::function<void(const RawSample&, const Operation&)>& visit,
                        const std::function<void(const RawSample&)>& visit_error) {
  require_operations(session);
  const SampleFilter passing(session, filter);
  Symbolizer symbolizer(session.timeline());
  SampleCursor cursor(session, {.decode = decode, .itrace = parse_itrace("i1ie"), .unordered = !in_order});
  for (Batch batch; cursor.next(batch);) {
    for (const RawSample& sample : batch.samples) {
      if (sample.kind == SampleKind::Error && visit_error) visit_error(sample);
      if (has_operation(sample.kind) && passing.passes(symbolizer, sample.task, sample.ip)) {
        visit(sample, operation_of(batch, sample));
      }
    }
  }
  if (is_cancelled(decode)) throw std::runtime_error("decoding was cancelled");
}

}  // namespace ptdecode
