#include "decoder/pt/excerpt.h"

#include <array>

#include "decoder/pt/clock.h"
#include "decoder/pt/lookahead.h"

namespace ptdecode::pt {
namespace {

/// The stream's size if there is none.
u64 psb_from(const Stream& stream, u64 position) {
  std::array<u8, 8192> bytes;
  for (; position < stream.size(); position += bytes.size() - kPsbSize) {
    stream.read(position, bytes);
    if (const std::optional<size_t> found = find_psb(bytes)) return position + *found;
  }
  return stream.size();
}

/// Nothing unless a PSB with a timestamp is at `position`.
std::optional<u64> tick_of_psb(const Stream& stream, u64 position) {
  std::array<u8, 256> bytes;
  stream.read(position, bytes);
  const u64 tsc = find_psb(bytes) == 0 ? read_psb_header(Bytes(bytes).subspan(kPsbSize)).tsc : 0;
  return tsc != 0 ? std::optional(widen_tsc(tsc, stream.extent_at(position).reference)) : std::nullopt;
}

}  // namespace

Excerpt excerpt_of(const Stream& stream, u64 begin, u64 end) {
  const auto find = [](Bytes bytes) { return find_psb(bytes).value_or(bytes.size()); };
  begin = last_sync_point(stream, 0, begin - std::min(begin, kExcerptLeadIn), find);
  end = psb_from(stream, end + kExcerptLeadOut);  // only there is it certain that no packet is cut in two
  return {file_ranges(stream, begin, end), tick_of_psb(stream, begin).value_or(0),
          tick_of_psb(stream, end).value_or(kNever)};
}

}  // namespace ptdecode::pt
