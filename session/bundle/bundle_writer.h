#pragma once

#include <functional>
#include <set>

#include "session/session.h"

namespace ptdecode {

/// How a bundle differs from all that its session has.
struct BundleChoice {
  std::string piece;               ///< if set, the file to pack in place of the recording
  std::set<std::string> left_out;  ///< by UsedFile::symfs_path
};

/// Passes the bytes of a bundle of the session's recording to `write`. The same files give the same bytes. Throws
/// std::runtime_error if the recording came through a pipe or a file cannot be read, and whatever `write` throws.
void pack_bundle(Session& session, bool prefer_kallsyms, const std::function<void(std::string_view)>& write,
                 const BundleChoice& choice = {});

}  // namespace ptdecode
