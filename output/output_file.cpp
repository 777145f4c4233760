#include "output/output_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <charconv>
#include <filesystem>
#include <optional>
#include <system_error>
#include <utility>

#include "output/file_content.h"
#include "ptdecode/errors.h"

namespace ptdecode {
namespace {

using Path = std::filesystem::path;

/// Nothing if there is no such file. "-" stands for the descriptor `standard`.
std::optional<struct stat> status_of(const std::string& path, int standard = -1) {
  struct stat status {};
  return (path == "-" ? fstat(standard, &status) : stat(path.c_str(), &status)) == 0 ? std::optional(status)
                                                                                     : std::nullopt;
}

Path folder_around(const Path& path) { return path.has_parent_path() ? path.parent_path() : "."; }

/// N, if `path` is /proc/self/fd/N under some name, such as /dev/fd/N.
std::optional<int> descriptor_named_by(const Path& path) {
  std::error_code error;
  if (!std::filesystem::equivalent(folder_around(path), "/proc/self/fd", error)) return std::nullopt;
  const std::string name = path.filename();
  int number = -1;
  std::from_chars(name.data(), name.data() + name.size(), number);
  return number;
}

/// Follows links, also to a file that is not there yet, but stops at a descriptor.
Path follow_links(Path path) {
  constexpr int kMostLinks = 40;
  for (int count = 0; count < kMostLinks && !descriptor_named_by(path); ++count) {
    std::error_code no_link;
    const Path next = std::filesystem::read_symlink(path, no_link);
    if (no_link) break;
    path = folder_around(path) / next;
  }
  return path;
}

/// A file without a name vanishes however the process ends. Not all file systems have them, and naming one needs /proc.
int open_nameless(const Path& folder, mode_t mode) {
  if (access("/proc/self/fd", F_OK) != 0) return -1;
  return open(folder.c_str(), O_RDWR | O_TMPFILE | O_CLOEXEC, mode);
}

/// As far as this process may. Rights that were meant for one group do not go to another.
void take_over_rights(int file, const struct stat& old, mode_t allowed) {
  const bool same_group = fchown(file, old.st_uid, old.st_gid) == 0 || fchown(file, -1, old.st_gid) == 0;
  fchmod(file, old.st_mode & allowed & (same_group ? ACCESSPERMS : S_IRWXU | S_IRWXO));
}

}  // namespace

void refuse_to_replace(const std::vector<std::string>& inputs, const std::string& output) {
  const auto written = status_of(output, STDOUT_FILENO);
  if (!written || !S_ISREG(written->st_mode)) return;
  for (const std::string& input : inputs) {
    const auto read = status_of(input, STDIN_FILENO);
    if (!read || read->st_dev != written->st_dev || read->st_ino != written->st_ino) continue;
    throw BadOption(
        fmt::format("the output would replace the input {}; choose another name", input == "-" ? output : input));
  }
}

OutputFile::OutputFile(std::string path, OutputRules rules) : path_(std::move(path)), rules_(std::move(rules)) {
  refuse_to_replace(rules_.inputs, path_);
  target_ = follow_links(path_);
  const auto old = status_of(target_);
  if (const std::optional<int> open_already = path_ == "-" ? STDOUT_FILENO : descriptor_named_by(target_)) {
    // Opening it again by name would lose its position, and `>>`.
    descriptor_ = fcntl(*open_already, F_DUPFD_CLOEXEC, 0);
    seekable_ = path_ != "-" && old && S_ISREG(old->st_mode) && (fcntl(*open_already, F_GETFL) & O_APPEND) == 0 &&
                lseek(*open_already, 0, SEEK_CUR) == 0;
  } else if (old && !S_ISREG(old->st_mode)) {
    descriptor_ = open(target_.c_str(), O_WRONLY | O_CLOEXEC);
  } else {
    if (old && faccessat(AT_FDCWD, target_.c_str(), W_OK, AT_EACCESS) != 0) fail();
    check_target();
    open_temporary();
    seekable_ = true;
  }
  if (descriptor_ < 0) fail();
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void OutputFile::check_target() const {
  const auto require_replaceable = [&](const std::string& path, const std::string& name) {
    const Content found = content_of(path);
    if (found == Content::Result || found == rules_.content) return found;
    if (rules_.is_new_recording && (found == Content::Samples || found == Content::Trace)) return found;
    throw BadOption(fmt::format("the output would replace {}, which is {}; choose another name, or remove it", name,
                                describe(found)));
  };
  if (require_replaceable(target_, path_) == Content::Result) return;
  const std::string backup = target_ + ".old";
  refuse_to_replace(rules_.inputs, backup);
  require_replaceable(backup, backup);
}

void OutputFile::open_temporary() {
  static std::atomic<unsigned> serial;
  const Path folder = folder_around(target_);
  temporary_ = folder / fmt::format(".ptdecode-{}-{}.part", getpid(), serial++);

  mode_t allowed = rules_.is_new_recording ? S_IRUSR | S_IWUSR : ACCESSPERMS;
  if (rules_.content != Content::Result && !rules_.inputs.empty()) {
    if (const auto source = status_of(rules_.inputs[0], STDIN_FILENO)) allowed = source->st_mode | S_IRWXU;
  }
  const auto old = status_of(target_);
  const mode_t mode = old ? S_IRUSR | S_IWUSR : DEFFILEMODE & allowed;
  descriptor_ = open_nameless(folder, mode);
  nameless_ = descriptor_ >= 0;
  if (!nameless_) descriptor_ = open(temporary_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  if (descriptor_ >= 0 && old && !rules_.is_new_recording) take_over_rights(descriptor_, *old, allowed);
}

void OutputFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail();
    if (written > 0) bytes.remove_prefix(written);
  }
}

void OutputFile::commit() {
  const std::string self = fmt::format("/proc/self/fd/{}", descriptor_);
  if (nameless_ && linkat(AT_FDCWD, self.c_str(), AT_FDCWD, temporary_.c_str(), AT_SYMLINK_FOLLOW) != 0) fail();
  if (close(std::exchange(descriptor_, -1)) != 0) fail();
  if (temporary_.empty()) return;
  check_target();  // a recording may have been made there in the meantime
  if (content_of(target_) != Content::Result && rename(target_.c_str(), (target_ + ".old").c_str()) != 0) fail();
  if (rename(temporary_.c_str(), target_.c_str()) != 0) fail();
  temporary_.clear();
}

void OutputFile::fail() const {
  const int cause = errno;
  throw std::system_error(cause, std::generic_category(), "cannot write " + (path_ == "-" ? "the output" : path_));
}

}  // namespace ptdecode
