#include "decoder/flow/stream.h"

#include <algorithm>

namespace ptdecode {

void MemorySource::read(u64 offset, std::span<u8> into) const {
  const Bytes rest = bytes_.subspan(std::min<u64>(offset, bytes_.size()));
  const auto filled = std::copy_n(rest.begin(), std::min(rest.size(), into.size()), into.begin());
  std::fill(filled, into.end(), 0);
}

void Stream::append(Extent extent) {
  if (extent.size == 0) return;
  extent.position = size_;
  extent.fresh |= extents_.empty();
  if (extent.fresh) breaks_.push_back(size_);
  extents_.push_back(extent);
  size_ += extent.size;
}

const Extent& Stream::extent_at(u64 position) const {
  return std::upper_bound(extents_.begin(), extents_.end(), position,
                          [](u64 wanted, const Extent& extent) { return wanted < extent.position; })[-1];
}

u64 Stream::file_offset(u64 position) const {
  const Extent& extent = extent_at(position);
  return extent.file_offset + (position - extent.position);
}

u64 Stream::next_break(u64 position) const {
  const auto found = std::upper_bound(breaks_.begin(), breaks_.end(), position);
  return found == breaks_.end() ? size_ : *found;
}

void Stream::read(u64 position, std::span<u8> into) const {
  while (!into.empty() && position < size_) {
    const Extent& extent = extent_at(position);
    const u64 skipped = position - extent.position;
    const size_t size = std::min<u64>(into.size(), extent.size - skipped);
    source_->read(extent.file_offset + skipped, into.first(size));
    into = into.subspan(size);
    position += size;
  }
  std::fill(into.begin(), into.end(), 0);
}

}  // namespace ptdecode
