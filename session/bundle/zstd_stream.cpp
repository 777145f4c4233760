#include "session/bundle/zstd_stream.h"

#include <algorithm>
#include <string>

#include "ptdecode/errors.h"

namespace ptdecode {

ZstdWriter::ZstdWriter(std::function<void(std::string_view)> sink) : sink_(std::move(sink)) {
  if (!context_) throw std::bad_alloc();
  ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_checksumFlag, 1);
}

void ZstdWriter::compress(Bytes bytes, ZSTD_EndDirective directive) {
  ZSTD_inBuffer input{bytes.data(), bytes.size(), 0};
  for (bool done = false; !done;) {
    ZSTD_outBuffer output{output_.data(), output_.size(), 0};
    const size_t unwritten = ZSTD_compressStream2(context_.get(), &output, &input, directive);
    if (ZSTD_isError(unwritten) != 0) throw std::bad_alloc();  // nothing else can go wrong
    if (output.pos != 0) sink_({output_.data(), output.pos});
    done = directive == ZSTD_e_end ? unwritten == 0 : input.pos == input.size;
  }
}

ZstdReader::ZstdReader(const ByteSource& source, u64 size) : source_(source), size_(size) {
  if (!context_) throw std::bad_alloc();
}

size_t ZstdReader::read(std::span<u8> into) {
  ZSTD_outBuffer output{into.data(), into.size(), 0};
  while (output.pos < output.size) {
    if (input_.pos == input_.size) {
      const auto piece = std::span(buffer_).first(std::min<u64>(buffer_.size(), size_ - position_));
      source_.read(position_, piece);
      position_ += piece.size();
      input_ = {piece.data(), piece.size(), 0};
      if (piece.empty() && between_frames_) break;
    }
    const size_t filled = output.pos;
    const size_t status = ZSTD_decompressStream(context_.get(), &output, &input_);
    if (ZSTD_isError(status) != 0) throw BadInput(std::string("the bundle is damaged: ") + ZSTD_getErrorName(status));
    between_frames_ = status == 0;
    if (between_frames_) break;
    if (input_.size == 0 && output.pos == filled) throw BadInput("the bundle is cut short");
  }
  return output.pos;
}

}  // namespace ptdecode
