#pragma once

#include "ptdecode/cursor.h"
#include "session/session.h"

namespace ptdecode {

/// The files that a process had loaded at one moment. A debugger knows only one such set.
class ProcessImage {
 public:
  struct File {
    const Binary* binary;
    u64 start;  ///< the address of its first segment
  };

  ProcessImage(const Session& session, AddressSpace space);

  /// The program first. Those that were not found are left out.
  const std::vector<File>& files() const { return files_; }

  /// The first file that was mapped since the last exec; null if it is not among those.
  const File* program() const { return has_program_ ? files_.data() : nullptr; }

  /// Empty if there is none.
  Bytes code(u64 address) const;

  /// Whether a debugger is better off without the place: the kernel, and the stubs of a PLT. gdb takes a stub for a
  /// frame, and misses its start when it steps back through it.
  bool hides(const CursorPlace& place);

  /// False if other code was at the place's address then: before an exec, or from a library that was replaced.
  bool holds(const CursorPlace& place) const;

 private:
  const Timeline& timeline_;
  SpaceId space_;
  std::vector<File> files_;
  bool has_program_ = false;
  const char* recent_function_ = nullptr;
  bool is_stub_ = false;  ///< that function
};

}  // namespace ptdecode
