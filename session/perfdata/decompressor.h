#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "decoder/bytes.h"

namespace ptdecode {

/// Expands a stream that arrives in pieces.
class Decompressor {
 public:
  static std::unique_ptr<Decompressor> gzip();
  static std::unique_ptr<Decompressor> zlib();
  static std::unique_ptr<Decompressor> zstd();

  /// The one for a stream that starts with these bytes, or null.
  static std::unique_ptr<Decompressor> detect(Bytes start);

  virtual ~Decompressor() = default;

  /// Passes all that `input` yields to `take`. False if the stream is damaged. Throws std::runtime_error if it
  /// expands beyond the limit.
  bool feed(Bytes input, const std::function<void(Bytes)>& take);

  /// Whether the input so far ends where a stream may.
  bool complete() const { return complete_; }

 protected:
  struct Progress {
    size_t consumed = 0;
    size_t produced = 0;
    bool ok = true;
    bool complete = false;
  };

  virtual Progress step(Bytes input, std::span<u8> output) = 0;

 private:
  std::vector<u8> buffer_ = std::vector<u8>(size_t{1} << 17);
  u64 consumed_ = 0;
  u64 produced_ = 0;
  bool complete_ = false;
};

}  // namespace ptdecode
