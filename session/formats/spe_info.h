#pragma once

#include <map>

#include "decoder/spe/sources.h"
#include "session/perfdata/perf_data.h"

namespace ptdecode {

/// The AUXTRACE_INFO of Arm SPE, in either of its layouts.
class SpeInfo {
 public:
  /// Throws BadInput if it is cut short.
  explicit SpeInfo(const PerfData& data);

  /// Whether events of this type record SPE. Each kind of core in a machine has a type of its own.
  bool has_pmu(u64 type) const;

  /// Null if they are not known. For the cpu -1, those that all cpus have.
  const spe::SourceCodes* source_codes(i32 cpu) const;

 private:
  std::vector<u64> pmus_;
  std::map<i32, const spe::SourceCodes*> codes_;  ///< by cpu
  const spe::SourceCodes* common_codes_ = nullptr;
};

}  // namespace ptdecode
