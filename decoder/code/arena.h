#pragma once

#include <atomic>

#include "decoder/bytes.h"

namespace ptdecode {

/// Zeroed memory that never moves: address space that is reserved once, and paid for only as it is used.
class Arena {
 public:
  /// Takes less than `size` if the process's address space is limited.
  explicit Arena(size_t size);
  ~Arena();
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;

  u8* base() const { return base_; }
  size_t size() const { return size_; }

  template <class T>
  T& at(size_t offset) const {
    return *reinterpret_cast<T*>(base_ + offset);
  }

  /// An offset, never 0, aligned like all sizes asked for, up to 32. Thread-safe. Throws std::runtime_error when full.
  u32 allocate(size_t bytes);

 private:
  void* mapping_ = nullptr;
  u8* base_ = nullptr;
  size_t size_;
  std::atomic<size_t> used_ = 32;
};

}  // namespace ptdecode
