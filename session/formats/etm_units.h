// The trace units of a CoreSight recording, and which trace id is whose.
#pragma once

#include <map>
#include <vector>

#include "auxtrace/queues/join.h"
#include "decoder/etm/unit.h"
#include "session/perfdata/perf_data.h"

namespace ptdecode {

/// What each unit's block of AUXTRACE_INFO starts with.
inline constexpr u64 kEtmV3Magic = 0x3030303030303030;
inline constexpr u64 kEtmV4Magic = 0x4040404040404040;
inline constexpr u64 kEteMagic = 0x5050505050505050;

/// Of a unit with kEtmV3Magic, by its ETMIDR.
inline etm::Protocol v3_protocol_of(u32 idr) {
  return (idr >> 8 & 15) == 3 ? etm::Protocol::Ptm : etm::Protocol::EtmV3;
}

class EtmUnits {
 public:
  /// Throws std::runtime_error if the recording's AUXTRACE_INFO cannot be used.
  explicit EtmUnits(const PerfData& data);

  /// Never empty.
  const std::vector<etm::Unit>& all() const { return units_; }
  u32 pmu() const { return pmu_; }
  bool snapshots() const { return snapshots_; }

  /// Whether all units say that they stamp with the counter that perf's clock is made from.
  bool virtual_timestamps() const { return virtual_timestamps_; }

  /// The first unit stands in for an unknown cpu's.
  const etm::Unit& of_cpu(i32 cpu) const;

  /// The unit that has trace id `id` in the sink that `cpu` uses; null if none has.
  const etm::Unit* of_id(u8 id, i32 cpu) const;

 private:
  void read_unit(ByteReader& words, u64 version);
  void read_hardware_ids(const PerfData& data);

  std::vector<etm::Unit> units_;
  u32 pmu_ = 0;
  bool snapshots_ = false;
  bool virtual_timestamps_ = true;
  std::map<i32, size_t> unit_of_cpu_;
  std::map<u8, i32> cpu_of_id_;
  std::map<i32, u32> sink_of_cpu_;
  std::map<std::pair<u32, u8>, i32> cpu_of_sink_id_;  ///< newer kernels give out ids for each sink
};

}  // namespace ptdecode
