#pragma once

#include <sys/types.h>

#include <string>

namespace ptdecode {

/// A private folder that goes, with its contents, when this object or the process does.
///
/// A library may not take over signals, and SIGKILL cannot be caught at all. So a shell waits on a pipe whose other
/// end only this process holds, and removes the folder if that closes.
class ScratchFolder {
 public:
  /// In $TMPDIR. Throws std::runtime_error if the folder cannot be made.
  ScratchFolder();
  ~ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  const std::string& path() const { return path_; }

 private:
  void start_sweeper();

  std::string path_;
  pid_t owner_;
  pid_t sweeper_ = -1;
  int lifeline_ = -1;
};

}  // namespace ptdecode
