// Writing results without leaving half a file, and without costing the user another one.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ptdecode {

/// What a file holds. Only a Result can be made again from the other files, so only that is ever simply replaced.
enum class Content {
  Result,   ///< anything else
  Samples,  ///< a perf.data without a trace, as `inject` writes it
  Trace,    ///< any other perf.data, compressed or not, or a part of one
  Bundle,
  Code,  ///< an ELF file, or what a JIT compiler wrote about its code
};

struct OutputRules {
  std::vector<std::string> inputs;  ///< files that the work reads; "-" is standard input

  /// What will be written. A recording is no more readable by others than the first input is. It may take the place
  /// of one with the same Content, which is then kept as NAME.old, as `perf record` does it.
  Content content = Content::Result;

  /// The output is a new recording, so it may take the place of any other. Only its owner may read it.
  bool is_new_recording = false;
};

/// Throws BadOption if `output` is one of the `inputs`, under whatever name.
void refuse_to_replace(const std::vector<std::string>& inputs, const std::string& output);

/// A file that appears under its name only when committed, with the permissions of the file that it replaces. "-", an
/// open descriptor such as /dev/stdout, a pipe or a device is written directly. Every function throws
/// std::system_error, naming the file and the cause, when writing fails. Not thread-safe.
class OutputFile {
 public:
  /// Throws BadOption if the file at `path` is an input, or has Content that must not be lost.
  explicit OutputFile(std::string path, OutputRules rules = {});
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  /// Unbuffered: pass large pieces.
  void write(std::string_view bytes);

  /// For writers that seek or that hand the file to a library.
  int descriptor() const { return descriptor_; }

  /// Whether the output starts at offset 0, and a writer can go back there. Never so for "-".
  bool is_seekable() const { return seekable_; }

  void commit();

 private:
  void check_target() const;
  void open_temporary();
  [[noreturn]] void fail() const;

  std::string path_;
  OutputRules rules_;
  std::string target_;     ///< where the links from `path_` lead
  std::string temporary_;  ///< empty when writing directly, and once committed
  int descriptor_ = -1;
  bool nameless_ = false;
  bool seekable_ = false;
};

}  // namespace ptdecode
