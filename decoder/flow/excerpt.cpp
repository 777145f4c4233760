#include "decoder/flow/excerpt.h"

namespace ptdecode {

std::vector<FileRange> file_ranges(const Stream& stream, u64 begin, u64 end) {
  std::vector<FileRange> ranges;
  for (end = std::min(end, stream.size()); begin < end;) {
    const Extent& extent = stream.extent_at(begin);
    const u64 size = std::min(end, extent.position + extent.size) - begin;
    const u64 offset = stream.file_offset(begin);
    ranges.push_back({offset, offset + size});
    begin += size;
  }
  return ranges;
}

}  // namespace ptdecode
