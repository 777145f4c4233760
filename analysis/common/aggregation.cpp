#include "analysis/common/aggregation.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <optional>

#include "analysis/counts/hash.h"
#include "ptdecode/filter.h"
#include "ptdecode/text.h"
#include "session/pipeline/flow_cursor.h"

namespace ptdecode {
namespace {

/// One pass over a set.
class SetReader {
 public:
  SetReader(Aggregation& sum, const RecordingSet& set, DecodeOptions decode)
      : sum_(sum), set_(set), decode_(std::move(decode)) {}

  /// Returns whether the recording was added.
  bool add(const std::string& path) {
    const std::optional<Trace> trace = open(path);
    if (!trace) return false;
    if (!set_.times.empty()) decode_.times = parse_times(*trace, set_.times);

    std::string hash;
    try {
      if (!sum_.knows_copies()) hash = counts::hash_of(session_of(*trace).data());
      if (const auto original = originals_.find(hash); original != originals_.end()) {
        session_of(*trace).warn(fmt::format("it is the same recording as {}, and counts once", original->second));
        tell_warnings(*trace, path);
        return false;
      }
      sum_.measure(*trace, decode_, path);
    } catch (const Unsupported&) {
      throw;
    } catch (const std::runtime_error& error) {
      if (is_cancelled(decode_)) throw;
      tell_warnings(*trace, path);  // they may explain the failure
      skip(fmt::format("{}: {}", path, error.what()));
      return false;
    }

    try {
      sum_.commit(*trace);
    } catch (const std::runtime_error& error) {
      throw BadInput(fmt::format("cannot add {}: {}", path, error.what()));
    }
    if (!hash.empty()) originals_.emplace(hash, path);
    tell_warnings(*trace, path);
    return true;
  }

 private:
  std::optional<Trace> open(const std::string& path) const {
    try {
      return Trace::open(path, set_.open);
    } catch (const std::runtime_error& error) {
      skip(error.what());
      return std::nullopt;
    }
  }

  void tell_warnings(const Trace& trace, const std::string& path) const {
    if (!set_.warn) return;
    for (const std::string& line : trace.warnings()) set_.warn(path, line);
  }

  void skip(const std::string& cause) const {
    if (!set_.skip) throw BadInput(cause);
    set_.skip(cause);
  }

  Aggregation& sum_;
  const RecordingSet& set_;
  DecodeOptions decode_;
  std::map<std::string, std::string> originals_;  ///< the path of each recording that was added, by its hash
};

}  // namespace

size_t Aggregation::add_any(const RecordingSet& set, const DecodeOptions& decode) {
  // Ties, such as between equally slow calls, go to the earlier recording.
  std::vector<std::string> paths = set.paths;
  std::ranges::sort(paths);
  SetReader reader(*this, set, decode);
  size_t added = 0;
  for (const std::string& path : paths) {
    added += static_cast<size_t>(reader.add(path));
    if (is_cancelled(decode)) break;
  }
  return added;
}

void Aggregation::add(const RecordingSet& set, const DecodeOptions& decode) {
  if (add_any(set, decode) == 0) throw BadInput("none of the files could be used");
}

}  // namespace ptdecode
