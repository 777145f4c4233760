#include "auxtrace/queues/pt_stream.h"

#include "decoder/pt/overlap.h"

namespace ptdecode {
namespace {

constexpr u64 kAlignment = 8;

void drop_padding(std::vector<Extent>& extents, Extent& next, u64 padding) {
  padding = std::min(padding, extents.back().size);
  extents.back().size -= padding;
  next.padding_before += padding;
}

}  // namespace

std::map<u32, std::vector<AuxBuffer>> group_by_queue(std::span<const AuxBuffer> buffers) {
  std::map<u32, std::vector<AuxBuffer>> queues;
  for (const AuxBuffer& buffer : buffers) {
    if (buffer.size != 0) queues[buffer.queue].push_back(buffer);
  }
  return queues;
}

Stream assemble_pt_stream(const ByteSource& source, std::span<const AuxBuffer> buffers, bool overlapping,
                          const std::function<Extent(const AuxBuffer&)>& describe) {
  std::vector<Extent> extents;
  std::vector<u8> earlier;
  std::vector<u8> later;
  u64 ring_end = 0;
  for (const AuxBuffer& buffer : buffers) {
    Extent extent = describe(buffer);
    extent.file_offset = buffer.file_offset;
    extent.size = buffer.size;
    extent.padding_before = extents.empty() ? 0 : extents.back().padding_before;
    if (overlapping) {
      later.resize(buffer.size);
      source.read(buffer.file_offset, later);
      if (!extents.empty()) {
        const pt::Overlap overlap = pt::find_overlap(earlier, later);
        if (overlap.new_from == later.size()) continue;
        extent.file_offset += overlap.new_from;
        extent.size -= overlap.new_from;
        extent.fresh = !overlap.continues;
        drop_padding(extents, extent, overlap.padding);
      }
      earlier.swap(later);
    } else if (!extents.empty()) {
      // The next buffer's place in the ring tells this one's true size, and whether any is missing.
      if (ring_end - buffer.offset < kAlignment) drop_padding(extents, extent, ring_end - buffer.offset);
      extent.fresh = extent.after_loss = buffer.offset > ring_end;
    }
    ring_end = buffer.offset + buffer.size;
    extents.push_back(extent);
  }

  Stream stream(source);
  for (const Extent& extent : extents) stream.append(extent);
  return stream;
}

}  // namespace ptdecode
