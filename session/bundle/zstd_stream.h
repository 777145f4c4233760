// A bundle's compression. libarchive could do it, but Debian 12's writes no checksum, and would not read up to one.
#pragma once

#include <zstd.h>

#include <functional>
#include <memory>
#include <vector>

#include "decoder/flow/stream.h"

namespace ptdecode {

/// Writes one frame that ends with a checksum of its contents.
class ZstdWriter {
 public:
  explicit ZstdWriter(std::function<void(std::string_view)> sink);

  void write(Bytes bytes) { compress(bytes, ZSTD_e_continue); }
  void finish() { compress({}, ZSTD_e_end); }

 private:
  void compress(Bytes bytes, ZSTD_EndDirective directive);

  std::function<void(std::string_view)> sink_;
  std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context_{ZSTD_createCCtx(), ZSTD_freeCCtx};
  std::vector<char> output_ = std::vector<char>(ZSTD_CStreamOutSize());
};

class ZstdReader {
 public:
  ZstdReader(const ByteSource& source, u64 size);

  /// Returns how much of `into` it filled: less than all only at the end of a frame or of the input. Throws BadInput
  /// if the input is damaged or cut short.
  size_t read(std::span<u8> into);

  /// Whether all that was read has passed its frame's checksum, if the frame has one.
  bool is_between_frames() const { return between_frames_; }

 private:
  const ByteSource& source_;
  u64 size_;
  u64 position_ = 0;
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
  std::vector<u8> buffer_ = std::vector<u8>(ZSTD_DStreamInSize());
  ZSTD_inBuffer input_{};
  bool between_frames_ = true;
};

}  // namespace ptdecode
