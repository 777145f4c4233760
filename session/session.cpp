#include "session/session.h"

#include <fmt/core.h>

#include <algorithm>

#include "session/perfdata/format.h"

namespace ptdecode {

Session::Session(std::unique_ptr<PerfData> data, SearchPaths paths)
    : data_(std::move(data)),
      path_(paths.recording),
      binaries_(*data_, std::move(paths)),
      timeline_(mark_jit_replacements(*data_, binaries_), binaries_) {
  warnings_ = data_->warnings();
  if (timeline_.has_guests()) warn("the recording has guest (virtual machine) records; guest code is not decoded");
  if (!data_->aux_info()) {
    if (!data_->aux_buffers().empty()) warn("the trace cannot be decoded: its AUXTRACE_INFO record is missing");
    return;
  }
  switch (const u32 type = data_->aux_info()->type) {
    case perf_file::kAuxIntelPt: format_ = make_pt_format(*data_, timeline_, binaries_); break;
    case perf_file::kAuxIntelBts: format_ = make_bts_format(*data_, timeline_); break;
    case perf_file::kAuxCoreSight: format_ = make_etm_format(*data_, timeline_); break;
    case perf_file::kAuxArmSpe:
      warn("the recording has an Arm SPE trace, which ptdecode does not decode; use perf for it");
      return;
    default: warn(fmt::format("the recording has a trace of type {}, which ptdecode does not decode", type)); return;
  }
  for (const std::string& line : format_->warnings()) warn(line);
}

void Session::warn(const std::string& line) {
  const std::lock_guard lock(mutex_);
  if (std::ranges::find(warnings_, line) == warnings_.end()) warnings_.push_back(line);
}

std::vector<std::string> Session::warnings() const {
  std::unique_lock lock(mutex_);
  std::vector<std::string> lines = warnings_;
  lock.unlock();
  for (const BinaryProblem& problem : binaries_.problems()) lines.push_back(problem.message);
  return lines;
}

}  // namespace ptdecode
