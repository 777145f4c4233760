#include "session/binaries/file_image.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace ptdecode {
namespace {

/// Paths come from the recording, and opening a device or a pipe could block or have effects.
int open_regular(const std::string& path) {
  if (is_file(path)) return ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  errno = ENOENT;
  return -1;
}

}  // namespace

bool is_file(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
}

std::unique_ptr<FileImage> FileImage::open(const std::string& path, std::string& error) {
  const int fd = open_regular(path);
  const off_t size = fd < 0 ? -1 : lseek(fd, 0, SEEK_END);
  void* at = size > 0 ? mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fd, 0) : nullptr;
  const int cause = errno;
  if (fd >= 0) close(fd);
  if (size >= 0 && at != MAP_FAILED) return std::make_unique<FileImage>(std::span(static_cast<u8*>(at), size));
  if (cause != ENOENT) error = "cannot be read (" + std::generic_category().message(cause) + ")";
  return nullptr;
}

std::unique_ptr<FileImage> FileImage::copy_of(Bytes bytes) {
  void* at = mmap(nullptr, bytes.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (at == MAP_FAILED) return std::make_unique<FileImage>(std::span<u8>());
  std::memcpy(at, bytes.data(), bytes.size());
  return std::make_unique<FileImage>(std::span(static_cast<u8*>(at), bytes.size()));
}

FileImage::~FileImage() {
  if (!mapped_.empty()) munmap(mapped_.data(), mapped_.size());
}

bool FileImage::starts_with(std::string_view magic) const {
  return mapped_.size() >= magic.size() && std::memcmp(mapped_.data(), magic.data(), magic.size()) == 0;
}

std::string read_whole_file(const std::string& path) {
  std::string text;
  const int fd = open_regular(path);
  if (fd < 0) return text;
  char buffer[1 << 16];
  for (ssize_t size = 0; (size = read(fd, buffer, sizeof buffer)) > 0;) text.append(buffer, size);
  close(fd);
  return text;
}

}  // namespace ptdecode
