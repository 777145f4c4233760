#include "analysis/counts/range_table.h"

#include <algorithm>
#include <iterator>

namespace ptdecode::counts {
namespace {

using Entry = RangeTable::Entry;

size_t home_of(const Entry& range, unsigned shift) {
  return ((u64{range.last} << 32 | range.first) * 0x9e3779b97f4a7c15 + range.target * 0xc2b2ae3d27d4eb4f) >> shift;
}

bool same(const Entry& a, const Entry& b) {
  return ((a.first ^ b.first) | (a.last ^ b.last) | (a.target ^ b.target)) == 0;
}

}  // namespace

/// The range's slot, or the empty one where it belongs.
size_t RangeTable::probe(const Entry& range) const {
  size_t index = home_of(range, shift_);
  while (slots_[index].first != 0 && !same(slots_[index], range)) index = (index + 1) & (slots_.size() - 1);
  return index;
}

void RangeTable::grow() {
  std::vector<Entry> old(4 * slots_.size());
  old.swap(slots_);
  shift_ -= 2;
  for (const Entry& kept : old) {
    if (kept.first != 0) slots_[probe(kept)] = kept;
  }
}

void RangeTable::add(BlockId first, BlockId last, BlockId target, u32 count) {
  const Entry range{first, last, target, 0};
  if (4 * used_ >= slots_.size()) grow();
  Entry& slot = slots_[probe(range)];
  if (slot.first == 0) {
    slot = range;
    ++used_;
  } else if (slot.count > UINT32_MAX - count) {
    full_.push_back(slot);
    slot.count = 0;
  }
  slot.count += count;
  // The hot loop looks only at a range's home. What is there now can still be found further along.
  std::swap(slot, slots_[home_of(range, shift_)]);
}

const Edge* RangeTable::add_edges(const Edge* edge, const Edge* final, BlockId& first) {
  constexpr size_t kStride = 1024;
  const Edge* taken[kStride];
  BlockId start = first;
  Entry* slots = slots_.data();
  unsigned shift = shift_;
  while (edge != final) {
    // Picking the taken edges without a branch spares us the traced program's own mispredictions.
    size_t count = 0;
    const Edge* const stop = edge + std::min<size_t>(kStride, final - edge);
#pragma GCC unroll 4
    for (; edge != stop; ++edge) {
      taken[count] = edge;
      count += edge->taken() ? 1 : 0;
    }
    for (size_t i = 0; i < count; ++i) {
      const Entry range{start, taken[i][0].block(), taken[i][1].block()};
      Entry& slot = slots[home_of(range, shift)];
      if (same(slot, range) && slot.count != UINT32_MAX) [[likely]] {
        ++slot.count;
      } else if (is_far(blocks_[range.last].kind)) {  // never added with a target, so only a miss can be one
        first = start;
        return taken[i];
      } else {
        add(range.first, range.last, range.target);
        slots = slots_.data();
        shift = shift_;
      }
      start = range.target;
    }
  }
  first = start;
  return final;
}

std::vector<Entry> RangeTable::entries() const {
  std::vector<Entry> all = full_;
  all.reserve(full_.size() + used_);
  std::copy_if(slots_.begin(), slots_.end(), std::back_inserter(all),
               [](const Entry& range) { return range.first != 0; });
  return all;
}

}  // namespace ptdecode::counts
