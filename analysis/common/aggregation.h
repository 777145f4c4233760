// Adding up the recordings of a set.
#pragma once

#include "ptdecode/recording_set.h"

namespace ptdecode {

/// A sum that takes a recording in two steps, so that one that fails midway leaves nothing in it, and so that several
/// can be decoded at once.
class Aggregation {
 public:
  /// Adds one recording's result to the sum. Throws std::runtime_error if it does not go with the others. Commits are
  /// called at most once, on the thread that adds, in the order of the paths, and while their Trace is open.
  using Commit = std::function<void()>;

  virtual ~Aggregation() = default;

  /// Decodes the recording, and leaves the sum alone. A std::runtime_error other than Unsupported says that the
  /// recording is of no use. `path` is empty if there is no other recording.
  virtual Commit measure(const Trace& trace, const DecodeOptions& decode, const std::string& path) = 0;

  /// If so, `measure` is called on several threads at once, and during commits.
  virtual bool measures_side_by_side() const { return true; }

  /// If so, it is given copies of a recording too.
  virtual bool knows_copies() const { return false; }

  void add(const Trace& trace, const DecodeOptions& decode) { measure(trace, decode, "")(); }

  /// Returns how many recordings were added.
  size_t add_any(const RecordingSet& set, const DecodeOptions& decode);

  /// Throws BadInput if that is none.
  void add(const RecordingSet& set, const DecodeOptions& decode);
};

}  // namespace ptdecode
