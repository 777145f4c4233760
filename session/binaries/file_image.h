#pragma once

#include <memory>
#include <string>
#include <vector>

#include "session/file_mapping.h"

namespace ptdecode {

/// The bytes of a regular file: a copy of a small one, a mapping of any other. It keeps no descriptor, for a recording
/// may have thousands of binaries.
class FileImage {
 public:
  /// Null if there is no such file or it cannot be read. `error` is set only in the second case.
  static std::unique_ptr<FileImage> open(const std::string& path, std::string& error);

  /// A private copy of `bytes`.
  static std::unique_ptr<FileImage> copy_of(Bytes bytes);

  Bytes bytes() const { return bytes_; }
  bool starts_with(std::string_view magic) const;

  /// Whether the file was written to since it was opened, so that `bytes` may be a mixture. Removing or replacing it
  /// by another file does no harm.
  bool has_changed() const;

  /// Whether zeros have been read in the place of bytes that the file lost. It makes no system call.
  bool has_shrunk() const { return mapping_ && mapping_->has_shrunk(); }

  /// Throws BadInput if so.
  void require_whole() const;

 private:
  bool load(int file);

  Bytes bytes_;
  std::vector<u8> copy_;
  std::unique_ptr<FileMapping> mapping_;
  std::string path_;
  std::pair<u64, u64> device_and_inode_;
  FileVersion version_;
};

/// The whole of a regular file, also of one in /proc; empty if it cannot be read.
std::string read_whole_file(const std::string& path);

bool is_file(const std::string& path);

inline Bytes bytes_from(Bytes bytes, u64 offset) { return offset < bytes.size() ? bytes.subspan(offset) : Bytes{}; }

}  // namespace ptdecode
