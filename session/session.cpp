#include "session/session.h"

#include <fmt/core.h>

#include <algorithm>

#include "session/perfdata/format.h"

namespace ptdecode {

Session::Session(std::unique_ptr<PerfData> data, SearchPaths paths)
    : data_(std::move(data)),
      paths_(paths),
      binaries_(*data_, std::move(paths)),
      timeline_(mark_jit_replacements(*data_, binaries_), binaries_) {
  troubles_ = data_->troubles();
  if (const u64 lost = count_lost_records(*data_); lost != 0) {
    warn({Trouble::Kind::Lost, fmt::format("the kernel dropped {} records, so threads and mappings may be wrong", lost),
          "record with a larger buffer (-m)"});
  }
  if (timeline_.has_guests() && data_->aux_info() && data_->aux_info()->type != perf_file::kAuxIntelPt) {
    warn("the recording has guest (virtual machine) records; guest code is not decoded");
  }
  for (const Trouble& guess : timeline_.guesses()) warn(guess);
  open_format();
}

void Session::open_format() {
  using enum Trouble::Kind;
  if (!data_->aux_info()) {
    if (!data_->aux_buffers().empty())
      warn({Damage, "the trace cannot be decoded: its AUXTRACE_INFO record is missing"});
    return;
  }
  switch (const u32 type = data_->aux_info()->type) {
    case perf_file::kAuxIntelPt: format_ = make_pt_format(*data_, timeline_, binaries_); break;
    case perf_file::kAuxIntelBts: format_ = make_bts_format(*data_, timeline_); break;
    case perf_file::kAuxCoreSight: format_ = make_etm_format(*data_, timeline_); break;
    case perf_file::kAuxArmSpe: format_ = make_spe_format(*data_, timeline_); break;
    default:
      return warn(
          {Undecoded, fmt::format("the recording has a trace of type {}, which ptdecode does not decode", type)});
  }
  for (const Trouble& trouble : format_->troubles()) warn(trouble);
}

void Session::warn(const Trouble& trouble) {
  const std::lock_guard lock(mutex_);
  if (std::ranges::find(troubles_, trouble) == troubles_.end()) troubles_.push_back(trouble);
}

std::vector<Trouble> Session::troubles() const {
  std::unique_lock lock(mutex_);
  std::vector<Trouble> all = troubles_;
  lock.unlock();
  const bool names_guest = std::ranges::find(all, kUnsuppliedGuest, &Trouble::binary) != all.end();
  for (const BinaryProblem& problem : binaries_.problems()) {
    const bool is_told = names_guest && problem.name.starts_with("[guest.") && problem.found_build_id.empty();
    if (!is_told) all.push_back(problem.trouble());
  }
  return all;
}

}  // namespace ptdecode
