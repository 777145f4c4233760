#include "session/formats/aux_fragments.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace ptdecode {
namespace {

constexpr u64 kRecordPadding = 8;

/// One of the kernel's AUX rings: a cpu's, or else a thread's.
struct Ring {
  std::vector<const AuxBuffer*> buffers;  ///< by their ends
  std::vector<AuxFragment> fragments;
  u64 head = 0;  ///< where the last fragment ended
  bool overwrites = false;
};

using Rings = std::map<std::pair<i32, i32>, Ring>;

u64 end_of(const AuxBuffer* buffer) { return buffer->offset + buffer->size; }

Ring* ring_of(Rings& rings, const Record& record) {
  auto found = rings.find({record.cpu, -1});
  if (found == rings.end()) found = rings.find({-1, record.tid});
  if (found == rings.end() && rings.size() == 1 && rings.begin()->first.first == -1) found = rings.begin();
  return found == rings.end() ? nullptr : &found->second;
}

/// Adds the part of a snapshot that ends at ring offset `end`.
void add_overwritten(Ring& ring, AuxFragment fragment, u64 end) {
  ring.overwrites = true;
  const auto found = std::ranges::lower_bound(ring.buffers, end, {}, end_of);
  if (found == ring.buffers.end()) return;
  const AuxBuffer& buffer = **found;
  fragment.size = std::min({fragment.size, buffer.size, end});
  const u64 begin = end - fragment.size;
  if (begin < buffer.offset) return;
  fragment.buffer = &buffer;
  fragment.file_offset = buffer.file_offset + (begin - buffer.offset);
  fragment.after_gap = !ring.fragments.empty() && begin != ring.head;
  ring.head = end;
  ring.fragments.push_back(fragment);
}

/// Adds what the file has of the trace from ring offset `begin` on, and returns its size.
u64 add_drained(Ring& ring, AuxFragment fragment, u64 begin) {
  // The last buffer that starts early enough, since the one before it can reach further by its padding.
  const auto found = std::ranges::upper_bound(ring.buffers, begin, {}, &AuxBuffer::offset);
  if (found == ring.buffers.begin()) return 0;
  const AuxBuffer& buffer = *found[-1];
  const u64 skipped = begin - buffer.offset;
  if (skipped >= buffer.size) return 0;
  fragment.buffer = &buffer;
  fragment.file_offset = buffer.file_offset + skipped;
  fragment.size = std::min(fragment.size, buffer.size - skipped);
  ring.fragments.push_back(fragment);
  return fragment.size;
}

/// Appends the ring's fragments without overlaps, and with the stretches between them.
void append_covering(Ring& ring, AuxFragment like, std::vector<AuxFragment>& all) {
  std::ranges::stable_sort(ring.fragments, {}, &AuxFragment::file_offset);
  std::ranges::sort(ring.buffers, {}, &AuxBuffer::file_offset);
  auto next = ring.fragments.begin();
  for (const AuxBuffer* buffer : ring.buffers) {
    u64 covered = buffer->file_offset;
    const auto fill_up_to = [&](u64 end) {
      if (end < covered + kRecordPadding) return;
      if (next != ring.fragments.end()) like = *next;
      all.push_back({buffer, covered, end - covered, like.moment, like.time, like.flags});
    };
    for (; next != ring.fragments.end() && next->buffer == buffer; like = *next++) {
      if (next->file_offset < covered) continue;
      fill_up_to(next->file_offset);
      all.push_back(*next);
      covered = next->file_offset + next->size;
    }
    fill_up_to(buffer->file_offset + buffer->size);
  }
}

}  // namespace

AuxFragments cut_at_aux_records(const PerfData& data, u64 default_flags) {
  Rings rings;
  for (const AuxBuffer& buffer : data.aux_buffers()) {
    if (buffer.record == kNever) rings[{buffer.cpu, buffer.cpu == -1 ? buffer.tid : -1}].buffers.push_back(&buffer);
  }
  for (auto& [key, ring] : rings) std::ranges::stable_sort(ring.buffers, {}, end_of);

  AuxFragments result;
  for (size_t number = 0; number < data.record_count(); ++number) {
    if (data.record_type(number) != PERF_RECORD_AUX) continue;
    const Record record = data.record(number);
    ByteReader body(record.body);
    const auto offset = body.read<u64>();
    const auto size = body.read<u64>();
    const auto flags = body.read<u64>();
    if (!body.ok() || size == 0) continue;
    const AuxFragment fragment{nullptr, 0, size, number, record.time, flags, record.pid, record.tid, record.cpu};
    Ring* ring = ring_of(rings, record);
    if ((flags & PERF_AUX_FLAG_OVERWRITE) == 0) {
      result.missing_bytes += size - (ring != nullptr ? add_drained(*ring, fragment, offset) : 0);
    } else if (ring != nullptr) {
      add_overwritten(*ring, fragment, offset);
    }
  }

  for (auto& [key, ring] : rings) {
    if (ring.overwrites) {
      result.fragments.insert(result.fragments.end(), ring.fragments.begin(), ring.fragments.end());
    } else {
      append_covering(ring, {.moment = data.record_count(), .flags = default_flags}, result.fragments);
    }
  }
  std::ranges::sort(result.fragments, {}, [](const AuxFragment& f) { return std::tie(f.moment, f.file_offset); });
  return result;
}

}  // namespace ptdecode
