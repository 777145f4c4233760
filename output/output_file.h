// Writing results without ever leaving half a file.
#pragma once

#include <string>
#include <string_view>

namespace ptdecode {

/// A file that appears under its name only when committed. "-", a pipe or a device is written directly.
/// Every function throws std::runtime_error, naming the file and the cause, when writing fails. Not thread-safe.
class OutputFile {
 public:
  explicit OutputFile(std::string path);
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  /// Unbuffered: pass large pieces.
  void write(std::string_view bytes);

  /// For writers that seek or that hand the file to a library.
  int descriptor() const { return descriptor_; }

  void commit();

 private:
  [[noreturn]] void fail() const;

  std::string path_;
  std::string temporary_;  ///< empty when writing directly, and once committed
  int descriptor_ = -1;
  bool nameless_ = false;
};

}  // namespace ptdecode
