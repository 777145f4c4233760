// Reading a bundle: a recording and the files that decoding it needs, in one tar.zst.
#pragma once

#include "ptdecode/trace.h"
#include "session/binaries/binaries.h"
#include "session/bundle/scratch_folder.h"

namespace ptdecode {

/// Files and folders, also those that a member's path only implies.
inline constexpr u64 kMaxBundleMembers = 1 << 20;

/// A bundle, unpacked into a temporary folder that lasts as long as this object.
class Bundle {
 public:
  /// Null if the input is no tar.zst: it may be a perf.data, compressed or not. Only a regular file can be a bundle,
  /// also as "-", so nothing is consumed. Throws std::runtime_error with one clear line if the archive is damaged,
  /// of another version or too large, or has a member that is no plain file or folder inside it.
  static std::unique_ptr<Bundle> open(const std::string& path);
  static std::unique_ptr<Bundle> from_memory(Bytes bytes);

  /// Everything is below this.
  const std::string& folder() const { return folder_.path(); }

  /// Where the recording and its binaries are. What `options` names can supply what the bundle lacks.
  SearchPaths search_paths(const OpenOptions& options = {}) const;

 private:
  class Unpacker;

  ScratchFolder folder_;
  bool prefers_kallsyms_ = false;
  bool has_guest_code_ = false;
};

}  // namespace ptdecode
