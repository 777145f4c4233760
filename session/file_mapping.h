// Files that another process may change while we read them.
#pragma once

#include <sys/stat.h>

#include <atomic>
#include <memory>

#include "decoder/bytes.h"

namespace ptdecode {

/// What changes when a file is written to.
struct FileVersion {
  FileVersion() = default;
  explicit FileVersion(const struct stat& status)
      : size(status.st_size), seconds(status.st_mtim.tv_sec), nanoseconds(status.st_mtim.tv_nsec) {}

  bool operator==(const FileVersion&) const = default;

  u64 size = 0;
  i64 seconds = 0;
  i64 nanoseconds = 0;
};

/// A read-only mapping of a file. If the file shrinks, as `cp` over it makes it do, reading a lost page raises SIGBUS.
/// After `catch_bus_errors` it gives zeros and sets `has_shrunk` instead; the owner must then give up its results.
class FileMapping {
 public:
  /// Half of Linux's default vm.max_map_count: the process needs mappings for other things too.
  static constexpr size_t kMost = 32768;

  /// Null on failure, with errno set: to ENFILE if there are kMost already. The descriptor may be closed afterwards.
  static std::unique_ptr<FileMapping> map(int file, u64 size);

  /// If `bytes` are in a FileMapping, they stop counting as resident memory until they are read again.
  static void release_pages(Bytes bytes);

  struct Slot;
  explicit FileMapping(Slot& slot) : slot_(slot) {}
  ~FileMapping();
  FileMapping(const FileMapping&) = delete;
  FileMapping& operator=(const FileMapping&) = delete;

  Bytes bytes() const;
  bool has_shrunk() const;

 private:
  Slot& slot_;
};

}  // namespace ptdecode
