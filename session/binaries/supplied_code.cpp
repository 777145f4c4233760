#include "session/binaries/supplied_code.h"

#include <algorithm>

#include "session/binaries/file_image.h"

#include "session/binaries/symbol_table.h"

namespace ptdecode {
namespace {

// A piece reaches this far into the next page, so that no block that starts in it is cut short.
constexpr u64 kOverlap = 128;

}  // namespace

std::vector<u8> SuppliedCode::read(const Binary& binary, u64 offset, size_t size) {
  const std::string build_id = binary.build_id();
  std::vector<u8> bytes(std::min<u64>(size, kNever - offset));
  size_t filled = 0;
  while (filled < bytes.size()) {
    const auto room = std::as_writable_bytes(std::span(bytes).subspan(filled));
    const size_t count = reader_({binary.name(), build_id, offset + filled}, room);
    if (count == 0) break;
    filled += std::min(count, room.size());
  }
  bytes.resize(filled);
  return bytes;
}

Bytes SuppliedCode::bytes(const Binary& binary, u64 offset) {
  const std::lock_guard lock(mutex_);
  const u64 page = offset - offset % kPage;
  for (auto piece = pieces_.lower_bound({&binary, page}); piece != pieces_.upper_bound({&binary, offset}); ++piece) {
    const u64 skipped = offset - piece->first.second;
    if (skipped < piece->second.size()) return Bytes(piece->second).subspan(skipped);
  }
  // The reader's code may start in the middle of the page.
  for (const u64 start : {page, offset}) {
    std::vector<u8> piece = read(binary, start, kPage + kOverlap - (start - page));
    if (offset - start >= piece.size()) continue;
    return bytes_from(pieces_.try_emplace({&binary, start}, std::move(piece)).first->second, offset - start);
  }
  return {};
}

}  // namespace ptdecode
