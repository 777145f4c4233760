#include "analysis/counts/tally.h"

#include "analysis/counts/sums.h"

namespace ptdecode::counts {
namespace {

BranchCount::Kind kind_of(u16 flags) {
  using Kind = BranchCount::Kind;
  if ((flags & kConditional) != 0) return Kind::Conditional;
  if ((flags & kCall) != 0) return Kind::Call;
  return (flags & kReturn) != 0 ? Kind::Return : Kind::Jump;
}

u64 address_of(Place place) { return place.binary->link_address(place.offset); }

class Resolver {
 public:
  void add_range(Place first, Place last, bool thumb, u64 count) {
    counts_[first.binary].ranges.push_back({address_of(first), address_of(last), thumb, count});
  }

  void add_branch(Place from, Place to, u16 flags, u64 count) {
    const bool inside = from.binary == to.binary;
    const BranchCount::Kind kind = kind_of(flags);
    counts_[from.binary].branches.push_back(
        {address_of(from), inside ? address_of(to) : BranchCount::kOutside, kind, count});
    if (inside || to.binary == nullptr) return;
    counts_[to.binary].branches.push_back({BranchCount::kOutside, address_of(to), kind, count});
  }

  std::vector<BinaryCounts> finish() {
    std::vector<BinaryCounts> all;
    for (auto& [binary, counts] : counts_) {
      if (counts.ranges.empty()) continue;  // it was branched to, but is missing or filtered out
      counts.build_id = binary->build_id();
      counts.paths = {binary->name()};
      all.push_back(std::move(counts));
    }
    normalize(all);
    return all;
  }

 private:
  std::map<const Binary*, BinaryCounts> counts_;
};

}  // namespace

Place Tally::start_of(BlockId block) const {
  const Image& image = cache_.image(blocks_[block].image);
  return {&static_cast<const Binary*>(image.code)->original(), image.begin + blocks_[block].offset};
}

Place Tally::end_of(BlockId block) const {
  const Place start = start_of(block);
  return {start.binary, start.offset + blocks_[block].last()};
}

void Tally::add_branch(BlockId block, Place to) { ++branches_[{end_of(block), to, flags_of(blocks_[block].kind)}]; }

void Tally::add_lone_branch(Place from, Place to, u16 flags) {
  ++instructions_[from];
  ++branches_[{from, to, flags}];
}

std::vector<BinaryCounts> Tally::resolve() const {
  Resolver resolver;
  for (const RunTable::Entry& run : runs_.entries()) {
    const Block& last = blocks_[run.last];
    const bool thumb = last.isa() == Isa::T32;
    const Place start = start_of(run.first);
    const Place end = end_of(run.last);
    if (start.binary == end.binary && address_of(start) <= address_of(end)) {
      resolver.add_range(start, end, thumb, run.count);
    } else {  // it ran off the end of a mapping, or the code was replaced under it
      resolver.add_range(start, end_of(run.first), thumb, run.count);
      resolver.add_range(start_of(run.last), end, thumb, run.count);
    }
    if (run.target != 0) resolver.add_branch(end, start_of(run.target), flags_of(last.kind), run.count);
  }
  for (const auto& [place, count] : instructions_) resolver.add_range(place, place, false, count);
  for (const auto& [branch, count] : branches_) {
    const auto& [from, to, flags] = branch;
    resolver.add_branch(from, to, flags, count);
  }
  return resolver.finish();
}

}  // namespace ptdecode::counts
