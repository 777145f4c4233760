#include "output/output_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <filesystem>
#include <system_error>
#include <utility>

namespace ptdecode {
namespace {

/// A file without a name vanishes however the process ends. Not all file systems have them, and naming one needs /proc.
int open_nameless(const std::filesystem::path& path) {
  if (access("/proc/self/fd", F_OK) != 0) return -1;
  return open(path.has_parent_path() ? path.parent_path().c_str() : ".", O_RDWR | O_TMPFILE | O_CLOEXEC, 0666);
}

}  // namespace

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  struct stat status {};
  const bool exists = path_ != "-" && stat(path_.c_str(), &status) == 0;
  if (path_ == "-") {
    descriptor_ = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
  } else if (exists && !S_ISREG(status.st_mode)) {
    descriptor_ = open(path_.c_str(), O_WRONLY | O_CLOEXEC);
  } else {
    static std::atomic<unsigned> serial;
    if (exists) path_ = std::filesystem::canonical(path_);  // replace what a link points to, not the link
    temporary_ = fmt::format("{}.{}-{}.part", path_, getpid(), serial++);
    descriptor_ = open_nameless(path_);
    nameless_ = descriptor_ >= 0;
    if (!nameless_) descriptor_ = open(temporary_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  }
  if (descriptor_ < 0) fail();
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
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
  if (!temporary_.empty() && rename(temporary_.c_str(), path_.c_str()) != 0) fail();
  temporary_.clear();
}

void OutputFile::fail() const {
  const int cause = errno;
  throw std::system_error(cause, std::generic_category(), "cannot write " + (path_ == "-" ? "the output" : path_));
}

}  // namespace ptdecode
