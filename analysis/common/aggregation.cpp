// A short recording is mostly opening and loading symbols, which one thread does. So each recording gets a share of the
// cpus by its size, and as many are measured at once as there are cpus for.
#include "analysis/common/aggregation.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <future>
#include <map>
#include <optional>

#include "analysis/counts/hash.h"
#include "ptdecode/filter.h"
#include "session/pipeline/flow_cursor.h"
#include "session/pipeline/workers.h"
#include "session/rethrow.h"

namespace ptdecode {
namespace {

constexpr u64 kBytesPerCpu = 4 << 20;
constexpr unsigned kMostAtOnce = 16;  // each has its own symbols and blocks in memory
constexpr std::chrono::milliseconds kProgressPeriod{50};

/// The message of an exception that says that one recording is of no use. Any other is thrown again.
std::string cause_of_skipping(const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const Unsupported&) {
    throw;
  } catch (const std::runtime_error& error) {
    return error.what();
  }
}

/// One recording, from its opening to its commit.
struct OpenRecording {
  ~OpenRecording() { cancel = true; }

  std::string path;
  unsigned cpus = 1;

  // For a measurement on another thread, these stand in for the caller's flag and callback.
  std::atomic<bool> cancel = false;
  std::atomic<u64> done_bytes = 0;
  std::atomic<u64> total_bytes = 0;

  std::optional<Trace> trace;
  std::vector<Trouble> troubles_of_opening;
  std::string hash;
  Aggregation::Commit commit;
  std::exception_ptr failure;  ///< of opening or measuring
  std::future<void> finished;  ///< last, since destroying it waits for the thread that fills in the rest
};

/// One pass over a set.
class SetReader {
 public:
  SetReader(Aggregation& sum, const RecordingSet& set, const DecodeOptions& decode)
      : sum_(sum), set_(set), decode_(decode), cpus_(cpus_for(decode.jobs)) {}

  /// Returns how many were added.
  size_t add(const std::vector<std::string>& paths) {
    // A CodeReader is promised one call at a time.
    const bool side_by_side = cpus_ > 1 && paths.size() > 1 && sum_.measures_side_by_side() && !set_.open.read_code;
    for (const std::string& path : paths) {
      const unsigned cpus = side_by_side ? cpus_for_recording(path) : cpus_;
      while (!started_.empty() && !has_room_for(cpus)) {
        finish_oldest();
        if (is_cancelled(decode_)) return added_;
      }
      start(path, cpus);
    }
    while (!started_.empty()) {
      finish_oldest();
      if (is_cancelled(decode_)) break;
    }
    return added_;
  }

 private:
  unsigned cpus_for_recording(const std::string& path) const {
    std::error_code unknown;
    const u64 size = std::filesystem::file_size(path, unknown);
    if (unknown) return cpus_;
    return std::clamp<u64>(size / kBytesPerCpu + 1, (cpus_ + kMostAtOnce - 1) / kMostAtOnce, cpus_);
  }

  /// One cpu more than there are is handed out, since a measurement that is done waits for the commits before it.
  bool has_room_for(unsigned cpus) const {
    unsigned taken = cpus;
    for (const OpenRecording& other : started_) taken += other.cpus;
    return cpus < cpus_ && started_.back().cpus < cpus_ && taken <= cpus_ + 1;
  }

  void start(const std::string& path, unsigned cpus) {
    OpenRecording& next = started_.emplace_back();
    next.path = path;
    next.cpus = cpus;
    if (cpus < cpus_) {
      DecodeOptions decode = decode_;
      decode.jobs = cpus;
      decode.cancel = &next.cancel;
      decode.progress = [&next](u64 done, u64 total) {
        next.total_bytes = total;
        next.done_bytes = done;
      };
      try {
        next.finished = std::async(std::launch::async, [this, &next, decode] { measure(next, decode); });
        return;
      } catch (const std::system_error&) {
        next.cpus = cpus_;  // the system allows no more threads, so this one does it
      }
    }
    next.finished = std::async(std::launch::deferred, [this, &next] { measure(next, decode_); });
  }

  /// On any thread.
  void measure(OpenRecording& recording, DecodeOptions decode) const {
    try {
      recording.trace = Trace::open(recording.path, set_.open);
    } catch (const std::runtime_error&) {
      recording.failure = std::current_exception();
      return;
    }
    const Trace& trace = *recording.trace;
    recording.troubles_of_opening = trace.troubles();
    if (!set_.times.empty()) decode.times = parse_times(trace, set_.times);
    try {
      if (!sum_.knows_copies()) recording.hash = counts::hash_of(session_of(trace).data());
      if (!original_of(recording)) recording.commit = sum_.measure(trace, decode, recording.path);
    } catch (const std::runtime_error&) {
      recording.failure = std::current_exception();
    }
  }

  /// Meanwhile, passes the caller's cancelling on to the measurement, and its progress back.
  void wait_for(OpenRecording& recording) const {
    std::exception_ptr interruption;
    for (bool running = recording.cpus < cpus_; running && !interruption;) {
      running = recording.finished.wait_for(kProgressPeriod) == std::future_status::timeout;
      if (is_cancelled(decode_)) recording.cancel = true;
      try {
        if (decode_.progress && recording.total_bytes != 0)
          decode_.progress(recording.done_bytes, recording.total_bytes);
      } catch (const std::runtime_error&) {
        interruption = std::current_exception();
        recording.cancel = true;
      }
    }
    recording.finished.get();
    if (interruption) recording.failure = interruption;
  }

  void finish_oldest() {
    OpenRecording& recording = started_.front();
    wait_for(recording);
    if (const auto original = original_of(recording)) {
      recording.troubles_of_opening.push_back(
          {Trouble::Kind::Note, fmt::format("it is the same recording as {}, and counts once", *original)});
      tell(recording.path, recording.troubles_of_opening);
    } else if (recording.failure) {
      skip(recording);
    } else {
      commit(recording);
    }
    started_.pop_front();
  }

  void commit(const OpenRecording& recording) {
    try {
      recording.commit();
    } catch (const std::runtime_error& error) {
      rethrow_with(fmt::format("cannot add {}: {}", recording.path, error.what()));
    }
    ++added_;
    if (recording.trace) tell(recording.path, recording.trace->troubles());
    const std::lock_guard lock(mutex_);
    if (!recording.hash.empty()) originals_.emplace(recording.hash, recording.path);
  }

  void skip(const OpenRecording& recording) const {
    if (is_cancelled(decode_)) std::rethrow_exception(recording.failure);
    std::string cause = cause_of_skipping(recording.failure);
    if (recording.trace) {
      tell(recording.path, recording.trace->troubles());  // they may explain the failure
      cause = fmt::format("{}: {}", recording.path, cause);
    }
    if (set_.skip) return set_.skip(cause);
    try {
      std::rethrow_exception(recording.failure);
    } catch (const std::runtime_error&) {
      rethrow_with(cause);
    }
  }

  /// The path of the same recording, if that has been added.
  std::optional<std::string> original_of(const OpenRecording& recording) const {
    const std::lock_guard lock(mutex_);
    const auto found = originals_.find(recording.hash);
    return found != originals_.end() ? std::optional(found->second) : std::nullopt;
  }

  void tell(const std::string& path, const std::vector<Trouble>& troubles) const {
    for (const Trouble& trouble : troubles) {
      if (set_.warn) set_.warn(path, trouble.line());
      if (set_.trouble) set_.trouble(path, trouble);
    }
  }

  Aggregation& sum_;
  const RecordingSet& set_;
  const DecodeOptions& decode_;
  unsigned cpus_;
  size_t added_ = 0;
  mutable std::mutex mutex_;
  std::map<std::string, std::string> originals_;  ///< under `mutex_`: the path of each that was added, by its hash
  std::deque<OpenRecording> started_;             ///< last, since their threads use the rest
};

}  // namespace

size_t Aggregation::add_any(const RecordingSet& set, const DecodeOptions& decode) {
  // Ties, such as between equally slow calls, go to the earlier recording.
  std::vector<std::string> paths = set.paths;
  std::ranges::sort(paths);
  return SetReader(*this, set, decode).add(paths);
}

void Aggregation::add(const RecordingSet& set, const DecodeOptions& decode) {
  if (add_any(set, decode) == 0) throw BadInput("none of the files could be used");
}

}  // namespace ptdecode
