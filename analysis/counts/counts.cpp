// Which recordings a sum holds, and how sums combine.
#include "ptdecode/counts.h"

#include <future>

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <optional>

#include "analysis/common/aggregation.h"
#include "analysis/counts/counts_file.h"
#include "analysis/counts/flow_counter.h"
#include "analysis/counts/hash.h"
#include "analysis/counts/sums.h"
#include "session/pipeline/workers.h"
#include "session/session.h"

namespace ptdecode {
namespace {

using counts::Recordings;

/// How many of `some` are in `all`.
size_t common(const Recordings& some, const Recordings& all) {
  size_t count = 0;
  for (const auto& [recording, result] : some) {
    const auto found = all.find(recording);
    if (found == all.end()) continue;
    if (found->second != result) {
      throw BadInput("one recording was counted twice, with different filters or binaries");
    }
    ++count;
  }
  return count;
}

std::string overlap(size_t shared, size_t all) {
  return fmt::format("{} of its {} recordings are counted elsewhere too, and a sum cannot be taken apart", shared, all);
}

bool is_regular_file(const std::string& path) {
  struct stat status {};
  return path != "-" && stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
}

struct Part {
  std::string path;
  Recordings recordings;
  std::optional<Counts> counts;  ///< only if the file cannot be read again
};

/// Parts that have no recording in common, and together have all. Larger ones are preferred.
std::vector<const Part*> choose(std::vector<Part>& parts) {
  std::sort(parts.begin(), parts.end(), [](const Part& a, const Part& b) {
    const size_t first = a.recordings.size();
    return first != b.recordings.size() ? first > b.recordings.size() : a.recordings < b.recordings;
  });
  Recordings covered;
  const auto shared_by = [&covered](const Part& part) {
    try {
      return common(part.recordings, covered);
    } catch (const std::runtime_error& error) {
      throw BadInput(fmt::format("cannot merge {}: {}", part.path, error.what()));
    }
  };
  std::vector<const Part*> chosen;
  for (const Part& part : parts) {
    if (shared_by(part) != 0) continue;
    covered.insert(part.recordings.begin(), part.recordings.end());
    chosen.push_back(&part);
  }
  for (const Part& part : parts) {
    const size_t shared = shared_by(part);
    if (shared == part.recordings.size()) continue;
    throw BadInput(fmt::format("cannot merge {}: {}", part.path, overlap(shared, part.recordings.size())));
  }
  return chosen;
}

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
  binaries_ = counts::count_flow(session, decode, filter);
  recordings_[hash.get()] = counts::hash_of(counts::encode({}, binaries_));
}

bool Counts::is_saved(const std::string& path) { return counts::has_magic(path); }

Counts Counts::load(const std::string& path) {
  Counts loaded;
  counts::read(path, loaded.recordings_, loaded.binaries_);
  return loaded;
}

Counts Counts::from_bytes(std::string_view saved) {
  Counts loaded;
  counts::decode(saved, "the data", loaded.recordings_, loaded.binaries_);
  return loaded;
}

std::vector<std::string> Counts::recordings() const {
  std::vector<std::string> hashes;
  hashes.reserve(recordings_.size());
  for (const auto& [hash, result] : recordings_)
    hashes.push_back(fmt::format("{:02x}", fmt::join(std::vector<u8>(hash.begin(), hash.end()), "")));
  return hashes;
}

Counts Counts::load(const std::vector<std::string>& paths, const std::function<void(const std::string&)>& skip) {
  std::vector<Part> parts;
  for (const std::string& path : paths) {
    try {
      Counts loaded = load(path);
      Part& part = parts.emplace_back(Part{path, loaded.recordings_});
      if (!is_regular_file(path)) part.counts = std::move(loaded);
    } catch (const std::runtime_error& error) {
      skip(error.what());
    }
  }
  Counts all;
  for (const Part* part : choose(parts)) all.merge(part->counts ? *part->counts : load(part->path));
  return all;
}

void Counts::add(const RecordingSet& recordings, const DecodeOptions& decode, const Filter& filter) {
  CountSum(*this, filter).add_any(recordings, decode);
}

void Counts::save(const TextSink& sink) const { sink(counts::encode(recordings_, binaries_)); }

void Counts::merge(const Counts& other) {
  const size_t shared = common(other.recordings_, recordings_);
  if (shared == other.recordings_.size()) return;
  if (shared == recordings_.size()) {
    *this = other;
    return;
  }
  if (shared != 0) throw BadInput("cannot merge counts: " + overlap(shared, other.recordings_.size()));
  binaries_ = counts::sum(binaries_, other.binaries_);
  recordings_.insert(other.recordings_.begin(), other.recordings_.end());
}

}  // namespace ptdecode
