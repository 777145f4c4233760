#include "analysis/counts/run_table.h"

#include <algorithm>
#include <iterator>

namespace ptdecode::counts {
namespace {

using Entry = RunTable::Entry;

size_t home_of(const Entry& run, unsigned shift) {
  return ((u64{run.last} << 32 | run.first) * 0x9e3779b97f4a7c15 + run.target * 0xc2b2ae3d27d4eb4f) >> shift;
}

bool same(const Entry& a, const Entry& b) {
  return ((a.first ^ b.first) | (a.last ^ b.last) | (a.target ^ b.target)) == 0;
}

}  // namespace

/// The run's slot, or the empty one where it belongs.
size_t RunTable::probe(const Entry& run) const {
  size_t index = home_of(run, shift_);
  while (slots_[index].first != 0 && !same(slots_[index], run)) index = (index + 1) & (slots_.size() - 1);
  return index;
}

void RunTable::grow() {
  std::vector<Entry> old(4 * slots_.size());
  old.swap(slots_);
  shift_ -= 2;
  for (const Entry& kept : old) {
    if (kept.first != 0) slots_[probe(kept)] = kept;
  }
}

void RunTable::add(BlockId first, BlockId last, BlockId target) {
  const Entry run{first, last, target, 0};
  if (4 * used_ >= slots_.size()) grow();
  Entry& slot = slots_[probe(run)];
  if (slot.first == 0) {
    slot = run;
    ++used_;
  } else if (slot.count == UINT32_MAX) {
    full_.push_back(slot);
    slot.count = 0;
  }
  ++slot.count;
  // The hot loop looks only at a run's home. What is there now can still be found further along.
  std::swap(slot, slots_[home_of(run, shift_)]);
}

const Edge* RunTable::add_edges(const Edge* edge, const Edge* final, BlockId& first) {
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
      const Entry run{start, taken[i][0].block(), taken[i][1].block()};
      Entry& slot = slots[home_of(run, shift)];
      if (same(slot, run) && slot.count != UINT32_MAX) [[likely]] {
        ++slot.count;
      } else if (is_far(blocks_[run.last].kind)) {  // never added with a target, so only a miss can be one
        first = start;
        return taken[i];
      } else {
        add(run.first, run.last, run.target);
        slots = slots_.data();
        shift = shift_;
      }
      start = run.target;
    }
  }
  first = start;
  return final;
}

std::vector<Entry> RunTable::entries() const {
  std::vector<Entry> all = full_;
  all.reserve(full_.size() + used_);
  std::copy_if(slots_.begin(), slots_.end(), std::back_inserter(all), [](const Entry& run) { return run.first != 0; });
  return all;
}

}  // namespace ptdecode::counts
