// Adding up the recordings of a set.
#pragma once

#include "ptdecode/recording_set.h"

namespace ptdecode {

/// A sum that takes a recording in two steps, so that one that fails midway leaves nothing in it.
class Aggregation {
 public:
  virtual ~Aggregation() = default;

  /// Decodes the recording and keeps the result aside, in place of any before. A std::runtime_error other than
  /// Unsupported says that the recording is of no use. `path` is empty if there is no other recording.
  virtual void measure(const Trace& trace, const DecodeOptions& decode, const std::string& path) = 0;

  /// Adds that result. Throws std::runtime_error if it does not go with the others.
  virtual void commit(const Trace& trace) = 0;

  /// If so, it is given copies of a recording too.
  virtual bool knows_copies() const { return false; }

  void add(const Trace& trace, const DecodeOptions& decode) {
    measure(trace, decode, "");
    commit(trace);
  }

  /// Returns how many recordings were added.
  size_t add_any(const RecordingSet& set, const DecodeOptions& decode);

  /// Throws std::runtime_error if that is none.
  void add(const RecordingSet& set, const DecodeOptions& decode);
};

}  // namespace ptdecode
