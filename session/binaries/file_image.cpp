#include "session/binaries/file_image.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "ptdecode/errors.h"
#include "session/bus_errors.h"
#include "session/perfdata/storage.h"
#include "session/text_file.h"

namespace ptdecode {

bool is_file(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
}

std::unique_ptr<FileImage> FileImage::open(const std::string& path, std::string& error) {
  // Paths come from the recording, and opening a device or a pipe could block or have effects.
  if (!is_file(path)) return nullptr;
  auto image = std::make_unique<FileImage>();
  image->path_ = path;
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (file.get() >= 0 && image->load(file.get())) return image;
  error = errno == 0 ? "changed while it was read" : "cannot be read (" + std::generic_category().message(errno) + ")";
  return nullptr;
}

/// On failure errno gives the cause, or is 0 if the file changed meanwhile.
bool FileImage::load(int file) {
  // Small files, as those of `perf inject --jit`, may outnumber the mappings that a process can have. And where a
  // mapped file that shrinks would end the process, a copy is worth more.
  const u64 largest_copy = bus_errors_are_caught() ? 16 << 10 : 16 << 20;
  struct stat status {};
  if (fstat(file, &status) != 0) return false;
  device_and_inode_ = {status.st_dev, status.st_ino};
  version_ = FileVersion(status);
  if (version_.size > largest_copy) {
    mapping_ = FileMapping::map(file, version_.size);
    if (mapping_) bytes_ = mapping_->bytes();
    if (mapping_ || errno != ENFILE) return mapping_ != nullptr;
  }
  copy_.resize(version_.size);
  bytes_ = copy_;
  if (!read_exactly(file, 0, copy_) || fstat(file, &status) != 0) return false;
  errno = 0;
  return FileVersion(status) == version_ || FileVersion(status).size > version_.size;  // a jitdump file may be growing
}

std::unique_ptr<FileImage> FileImage::copy_of(Bytes bytes) {
  auto image = std::make_unique<FileImage>();
  image->copy_.assign(bytes.begin(), bytes.end());
  image->bytes_ = image->copy_;
  return image;
}

bool FileImage::starts_with(std::string_view magic) const {
  return bytes_.size() >= magic.size() && std::memcmp(bytes_.data(), magic.data(), magic.size()) == 0;
}

bool FileImage::has_changed() const {
  if (!mapping_) return false;
  struct stat status {};
  const bool same_file =
      stat(path_.c_str(), &status) == 0 && device_and_inode_ == std::pair<u64, u64>(status.st_dev, status.st_ino);
  return has_shrunk() || (same_file && FileVersion(status) != version_);
}

void FileImage::require_whole() const {
  if (has_shrunk()) throw BadInput(path_ + " was overwritten or cut short while it was read");
}

std::string read_whole_file(const std::string& path) {
  try {
    return is_file(path) ? read_to_end(path == "-" ? "./-" : path) : "";
  } catch (const BadInput&) {
    return "";
  }
}

}  // namespace ptdecode
