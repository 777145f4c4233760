#include "session/perfdata/storage.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <system_error>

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

void read_file(int file, u64 offset, std::span<u8> into) {
  while (!into.empty()) {
    const ssize_t count = pread(file, into.data(), into.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail("cannot read the recording");
    if (count == 0) break;  // it shrank after it was opened
    into = into.subspan(count);
    offset += count;
  }
  std::fill(into.begin(), into.end(), 0);
}

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

Storage::~Storage() {
  for (const Piece& piece : pieces_) {
    if (piece.mapping != nullptr) munmap(piece.mapping, piece.size);
  }
}

perf_file::Section Storage::add_file(Descriptor file, u64 size) {
  pieces_.emplace_back(size_, size, std::move(file));
  size_ += size;
  spooling_ = false;
  return {size_ - size, size};
}

perf_file::Section Storage::add_memory(Bytes bytes) {
  const perf_file::Section section = add_file(Descriptor(), bytes.size());
  pieces_.back().memory = bytes.data();
  return section;
}

perf_file::Section Storage::spool(Bytes bytes) {
  if (!spooling_) add_file(make_temporary(), 0);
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
      read_file(piece.file.get(), offset - piece.start, into.first(count));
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
    std::call_once(piece.mapped, [&] {
      void* mapping = mmap(nullptr, piece.size, PROT_READ, MAP_PRIVATE, piece.file.get(), 0);
      if (mapping != MAP_FAILED) piece.mapping = mapping;
    });
    base = static_cast<const u8*>(piece.mapping);
  }
  if (base == nullptr) return {};
  const u64 skip = section.offset - piece.start;
  return {base + skip, std::min(section.size, piece.size - skip)};
}

}  // namespace ptdecode
