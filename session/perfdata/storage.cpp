#include "session/perfdata/storage.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "ptdecode/errors.h"

namespace ptdecode {
namespace {

[[noreturn]] void fail(const std::string& what) { throw std::system_error(errno, std::generic_category(), what); }

std::string temporary_folder() {
  const char* folder = std::getenv("TMPDIR");
  return folder != nullptr && *folder != '\0' ? folder : "/tmp";
}

Descriptor make_temporary() {
  std::string name = temporary_folder() + "/ptdecode-XXXXXX";
  Descriptor file(mkostemp(name.data(), O_CLOEXEC));
  if (file.get() < 0) fail("cannot make a temporary file in " + temporary_folder());
  unlink(name.c_str());
  return file;
}

FileVersion version_of(const Descriptor& file) {
  struct stat status {};
  fstat(file.get(), &status);
  return FileVersion(status);
}

}  // namespace

bool read_exactly(int file, u64 offset, std::span<u8> into) {
  while (!into.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(pread(file, into.data(), into.size(), static_cast<off_t>(offset)));
    if (count == 0) errno = 0;
    if (count <= 0) return false;
    into = into.subspan(count);
    offset += count;
  }
  return true;
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

std::string Storage::Piece::path() const {
  std::error_code unknown;
  const std::string name = std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(file.get()), unknown);
  return unknown ? "the recording" : name;
}

std::string Storage::Piece::last_bytes() const {
  constexpr u64 kCount = 1024;
  std::string bytes(std::min(size, kCount), '\0');
  return read_exactly(file.get(), size - bytes.size(), {reinterpret_cast<u8*>(bytes.data()), bytes.size()}) ? bytes
                                                                                                            : "";
}

void Storage::Piece::require_unchanged() const {
  if (!version) return;
  const FileVersion now = version_of(file);
  // A longer file is the same one, grown, if it still has our last bytes in their place.
  if (now == *version || (now.size > size && last_bytes() == ending)) return;
  throw BadInput(path() + (now.size < size ? " shrank" : " was overwritten") + " while it was read");
}

perf_file::Section Storage::add_file(Descriptor file, u64 size) {
  const perf_file::Section section = add_piece(std::move(file), size);
  Piece& piece = pieces_.back();
  piece.version = version_of(piece.file);
  piece.ending = piece.last_bytes();
  return section;
}

perf_file::Section Storage::add_piece(Descriptor file, u64 size) {
  pieces_.emplace_back(size_, size, std::move(file));
  size_ += size;
  spooling_ = false;
  return {size_ - size, size};
}

perf_file::Section Storage::add_memory(Bytes bytes) {
  const perf_file::Section section = add_piece(Descriptor(), bytes.size());
  pieces_.back().memory = bytes.data();
  return section;
}

perf_file::Section Storage::spool(Bytes bytes) {
  if (!spooling_) add_piece(make_temporary(), 0);
  spooling_ = true;
  const perf_file::Section section{size_, bytes.size()};
  Piece& piece = pieces_.back();
  while (!bytes.empty()) {
    const ssize_t count = write(piece.file.get(), bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail("cannot write a temporary file in " + temporary_folder());
    bytes = bytes.subspan(count);
    piece.size += count;
    size_ += count;
  }
  return section;
}

void Storage::keep_last() {
  while (pieces_.size() > 1) pieces_.pop_front();
  pieces_.back().start = 0;
  size_ = pieces_.back().size;
  spooling_ = false;
}

const Storage::Piece& Storage::piece_at(u64 offset) const {
  return *std::partition_point(pieces_.begin(), pieces_.end(),
                               [&](const Piece& piece) { return piece.start + piece.size <= offset; });
}

void Storage::read(u64 offset, std::span<u8> into) const {
  while (!into.empty() && offset < size_) {
    const Piece& piece = piece_at(offset);
    const u64 count = std::min<u64>(into.size(), piece.start + piece.size - offset);
    if (piece.memory != nullptr) {
      std::memcpy(into.data(), piece.memory + (offset - piece.start), count);
    } else {
      const bool whole = read_exactly(piece.file.get(), offset - piece.start, into.first(count));
      const int cause = errno != 0 ? errno : ENODATA;
      piece.require_unchanged();
      if (!whole) throw BadInput("cannot read " + piece.path() + ": " + std::generic_category().message(cause));
    }
    into = into.subspan(count);
    offset += count;
  }
  std::fill(into.begin(), into.end(), 0);
}

Bytes Storage::view(perf_file::Section section) const {
  if (section.offset >= size_) return {};
  const Piece& piece = piece_at(section.offset);
  const u8* base = piece.memory;
  if (base == nullptr) {
    piece.require_unchanged();
    std::call_once(piece.mapped, [&] { piece.mapping = FileMapping::map(piece.file.get(), piece.size); });
    if (piece.mapping) base = piece.mapping->bytes().data();
  }
  if (base == nullptr) return {};
  const u64 skip = section.offset - piece.start;
  return {base + skip, std::min(section.size, piece.size - skip)};
}

}  // namespace ptdecode
