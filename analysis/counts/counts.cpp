// Which recordings a sum holds, and how sums combine.
#include "ptdecode/counts.h"

#include <future>

#include "analysis/common/aggregation.h"
#include "analysis/counts/counts_file.h"
#include "analysis/counts/flow_counter.h"
#include "analysis/counts/hash.h"
#include "analysis/counts/sampled_counter.h"
#include "analysis/counts/sums.h"
#include "ptdecode/errors.h"
#include "session/pipeline/workers.h"
#include "session/session.h"

namespace ptdecode {
namespace {

class CountSum final : public Aggregation {
 public:
  CountSum(Counts& sum, const Filter& filter) : sum_(sum), filter_(filter) {}

  Commit measure(const Trace& trace, const DecodeOptions& decode, const std::string& /*path*/) override {
    return [this, part = Counts(trace, decode, filter_)] { sum_.merge(part); };
  }

  bool knows_copies() const override { return true; }

 private:
  Counts& sum_;
  const Filter& filter_;
};

}  // namespace

Counts::Counts(const Trace& trace, const DecodeOptions& decode, const Filter& filter) {
  Session& session = session_of(trace);
  // Hashing reads the whole recording, so it runs beside the decode.
  const auto policy = cpus_for(decode.jobs) > 1 ? std::launch::async | std::launch::deferred : std::launch::deferred;
  auto hash = std::async(policy, [&] { return counts::hash_of(session.data()); });
  sampled_ = session.traits({}).has_operations();
  binaries_ = (sampled_ ? counts::count_sampled_branches : counts::count_flow)(session, decode, filter);
  recordings_[hash.get()] = counts::hash_of(counts::encode({}, binaries_));
}

bool Counts::is_saved(const std::string& path) { return saved::has_magic(counts::kFormat, path); }

Counts Counts::load(const std::string& path) {
  Counts loaded;
  counts::decode(saved::read_file(counts::kFormat, path), path, loaded.recordings_, loaded.binaries_);
  return loaded;
}

Counts Counts::from_bytes(std::string_view saved) {
  Counts loaded;
  counts::decode(saved, "the data", loaded.recordings_, loaded.binaries_);
  return loaded;
}

std::vector<std::string> Counts::recordings() const { return saved::names_of(recordings_); }

Counts Counts::load(const std::vector<std::string>& paths, const std::function<void(const std::string&)>& skip) {
  return saved::load_all<Counts>(paths, skip, [](const Counts& loaded) { return loaded.recordings_; });
}

void Counts::add(const RecordingSet& recordings, const DecodeOptions& decode, const Filter& filter) {
  CountSum(*this, filter).add_any(recordings, decode);
}

void Counts::save(const TextSink& sink) const {
  counts::require_exact(*this, "saved counts");
  sink(counts::encode(recordings_, binaries_));
}

void Counts::merge(const Counts& other) {
  if (sampled_ != other.sampled_ && !recordings_.empty() && !other.recordings_.empty()) {
    throw CannotAnswer("the sampled counts of Arm SPE cannot be added to exact ones");
  }
  const saved::Merging merging = saved::plan_merge(counts::kFormat, recordings_, other.recordings_);
  if (merging == saved::Merging::IsReplaced) *this = other;
  if (merging != saved::Merging::Adds) return;
  binaries_ = counts::sum(binaries_, other.binaries_);
  sampled_ |= other.sampled_;
  recordings_.insert(other.recordings_.begin(), other.recordings_.end());
}

}  // namespace ptdecode
