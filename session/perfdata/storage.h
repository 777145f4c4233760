// The bytes of a recording: its files end to end, and whatever had to be spooled.
#pragma once

#include <deque>
#include <mutex>
#include <optional>
#include <string>

#include "decoder/flow/stream.h"
#include "session/file_mapping.h"
#include "session/perfdata/format.h"

namespace ptdecode {

/// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.number_) { other.number_ = -1; }
  ~Descriptor();

  int get() const { return number_; }

 private:
  int number_;
};

/// Fills all of `into`. On failure errno gives the cause, or is 0 if the file ended.
bool read_exactly(int file, u64 offset, std::span<u8> into);

/// Thread-safe once nothing more is added. Failures throw std::runtime_error: BadInput if a file was changed after it
/// was added. It may grow, as it does while perf still records.
class Storage final : public ByteSource {
 public:
  /// Each of these returns where the addition lies.
  perf_file::Section add_file(Descriptor file, u64 size);
  perf_file::Section add_memory(Bytes bytes);

  /// Copies to an unlinked temporary file. Consecutive calls give consecutive sections.
  perf_file::Section spool(Bytes bytes);

  /// Forgets all but the last piece, which then starts at 0.
  void keep_last();

  u64 size() const { return size_; }
  void read(u64 offset, std::span<u8> into) const override;

  template <class T>
  T read_at(u64 offset) const {
    T value;
    read(offset, {reinterpret_cast<u8*>(&value), sizeof value});
    return value;
  }

  /// The bytes in place, where they become resident only if touched. Empty if the file cannot be mapped.
  Bytes view(perf_file::Section section) const;

  /// Makes the next `spool` start a piece of its own.
  void end_spool() { spooling_ = false; }

 private:
  struct Piece {
    Piece(u64 start, u64 size, Descriptor file) : start(start), size(size), file(std::move(file)) {}

    void require_unchanged() const;
    std::string last_bytes() const;
    std::string path() const;

    u64 start;
    u64 size;
    Descriptor file;
    const u8* memory = nullptr;
    mutable std::once_flag mapped;
    mutable std::unique_ptr<FileMapping> mapping;

    /// As they were when it was added; only for a file that is not ours.
    std::optional<FileVersion> version;
    std::string ending;
  };

  perf_file::Section add_piece(Descriptor file, u64 size);
  const Piece& piece_at(u64 offset) const;

  std::deque<Piece> pieces_;
  u64 size_ = 0;
  bool spooling_ = false;
};

}  // namespace ptdecode
