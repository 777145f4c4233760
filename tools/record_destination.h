// Where `record` writes: a file, a pipe or, with the kernel's code, a folder as `perf record --kcore` makes it.
#pragma once

#include <string>

#include "record/recorder.h"

namespace ptdecode::tools {

/// The recording has its name from the start, so that it survives the recorder. An earlier one is kept as NAME.old.
class RecordingDestination {
 public:
  /// Throws BadOption if something else than a recording would be lost, and std::system_error.
  RecordingDestination(const std::string& path, bool with_kcore);
  ~RecordingDestination();
  RecordingDestination(const RecordingDestination&) = delete;
  RecordingDestination& operator=(const RecordingDestination&) = delete;

  const recorder::RecordOutput& output() const { return output_; }

 private:
  recorder::RecordOutput output_;
};

}  // namespace ptdecode::tools
