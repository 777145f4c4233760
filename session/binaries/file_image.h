#pragma once

#include <memory>
#include <string>

#include "decoder/bytes.h"

namespace ptdecode {

/// The bytes of a regular file, mapped. It keeps no descriptor, for a recording may have thousands of binaries.
class FileImage {
 public:
  /// Null if there is no such file or it cannot be read. `error` is set only in the second case.
  static std::unique_ptr<FileImage> open(const std::string& path, std::string& error);

  /// A private copy of `bytes`.
  static std::unique_ptr<FileImage> copy_of(Bytes bytes);

  explicit FileImage(std::span<u8> mapped) : mapped_(mapped) {}
  ~FileImage();
  FileImage(const FileImage&) = delete;
  FileImage& operator=(const FileImage&) = delete;

  Bytes bytes() const { return mapped_; }
  bool starts_with(std::string_view magic) const;

 private:
  std::span<u8> mapped_;
};

/// The whole of a regular file, also of one in /proc; empty if it cannot be read.
std::string read_whole_file(const std::string& path);

bool is_file(const std::string& path);

inline Bytes bytes_from(Bytes bytes, u64 offset) { return offset < bytes.size() ? bytes.subspan(offset) : Bytes{}; }

}  // namespace ptdecode
