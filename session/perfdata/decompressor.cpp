#include "session/perfdata/decompressor.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include "ptdecode/errors.h"
#include "session/limits.h"

namespace ptdecode {
namespace {

class Deflate final : public Decompressor {
 public:
  static constexpr int kZlibWrapper = 0;
  static constexpr int kGzipWrapper = 16;

  explicit Deflate(int wrapper) {
    if (inflateInit2(&stream_, MAX_WBITS + wrapper) != Z_OK) throw std::bad_alloc();
  }
  ~Deflate() override { inflateEnd(&stream_); }

 private:
  Progress step(Bytes input, std::span<u8> output) override {
    stream_.next_in = input.data();
    stream_.avail_in = input.size();
    stream_.next_out = output.data();
    stream_.avail_out = output.size();
    const int status = inflate(&stream_, Z_NO_FLUSH);
    const Progress progress{input.size() - stream_.avail_in, output.size() - stream_.avail_out,
                            status == Z_OK || status == Z_STREAM_END || status == Z_BUF_ERROR, status == Z_STREAM_END};
    if (progress.complete) inflateReset(&stream_);  // another member may follow
    return progress;
  }

  z_stream stream_{};
};

class Zstd final : public Decompressor {
 public:
  Zstd() {
    if (!stream_) throw std::bad_alloc();
  }

 private:
  Progress step(Bytes input, std::span<u8> output) override {
    ZSTD_inBuffer in{input.data(), input.size(), 0};
    ZSTD_outBuffer out{output.data(), output.size(), 0};
    const size_t status = ZSTD_decompressStream(stream_.get(), &out, &in);
    const bool ok = ZSTD_isError(status) == 0;
    if (!ok) ZSTD_DCtx_reset(stream_.get(), ZSTD_reset_session_only);  // later input may start a new frame
    return {in.pos, out.pos, ok, status == 0};
  }

  std::unique_ptr<ZSTD_DStream, decltype(&ZSTD_freeDStream)> stream_{ZSTD_createDStream(), ZSTD_freeDStream};
};

}  // namespace

std::unique_ptr<Decompressor> Decompressor::gzip() { return std::make_unique<Deflate>(Deflate::kGzipWrapper); }
std::unique_ptr<Decompressor> Decompressor::zlib() { return std::make_unique<Deflate>(Deflate::kZlibWrapper); }
std::unique_ptr<Decompressor> Decompressor::zstd() { return std::make_unique<Zstd>(); }

std::unique_ptr<Decompressor> Decompressor::detect(Bytes start) {
  const auto magic = ByteReader(start).read<u32>();
  if ((magic & 0xffffff) == 0x088b1f) return gzip();
  if (magic == ZSTD_MAGICNUMBER || (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START) return zstd();
  return nullptr;
}

bool Decompressor::feed(Bytes input, const std::function<void(Bytes)>& take) {
  consumed_ += input.size();
  for (;;) {
    const Progress progress = step(input, buffer_);
    input = input.subspan(progress.consumed);
    produced_ += progress.produced;
    if (produced_ > kExpansionAllowance + consumed_ * kMaxExpansion) {
      throw LimitExceeded("compressed data expands more than " + std::to_string(kMaxExpansion) + " times, the limit");
    }
    if (progress.produced != 0) take(Bytes(buffer_).first(progress.produced));
    if (!progress.ok) return false;
    if (progress.consumed == 0 && progress.produced == 0) return true;
    complete_ = progress.complete;
  }
}

}  // namespace ptdecode
