#pragma once

#include <deque>
#include <map>
#include <mutex>

#include "session/binaries/binary.h"
#include "session/binaries/elf_file.h"

namespace ptdecode {

/// The kernel's memory as an ELF core file: /proc/kcore, or the copy of its code that perf makes. Thread-safe.
class Kcore {
 public:
  /// Both return null if the file cannot be used. /proc/kcore cannot be mapped, so it is read piece by piece.
  static std::unique_ptr<Kcore> open_copy(const std::string& path);
  static std::unique_ptr<Kcore> open_live(const std::string& path);

  Kcore() = default;
  ~Kcore();
  Kcore(const Kcore&) = delete;
  Kcore& operator=(const Kcore&) = delete;

  const std::string& path() const { return path_; }
  bool is_live() const { return copy_ == nullptr; }
  bool has_changed() const { return copy_ && copy_->image().has_changed(); }
  const std::vector<ElfSegment>& segments() const { return segments_; }

  /// As Code::bytes. Empty also where the kernel had put no code yet, or had freed it.
  Bytes code_at(u64 address) const;

  /// Of a live one: a core file with all that has been read so far. It stays valid as long as this object.
  Bytes excerpt() const;

 private:
  Bytes read_live(u64 address) const;

  std::string path_;
  std::vector<ElfSegment> segments_;
  std::unique_ptr<ElfFile> copy_;
  int descriptor_ = -1;
  mutable std::mutex mutex_;
  mutable std::map<u64, std::vector<u8>> pieces_;  ///< by address
  mutable std::deque<std::string> excerpts_;
};

}  // namespace ptdecode
