#include "analysis/counts/tally.h"

namespace ptdecode::counts {

CodeOffset Tally::start_of(BlockId block) const {
  const Image& image = cache_.image(blocks_[block].image);
  return {&static_cast<const Binary*>(image.code)->original(), image.begin + blocks_[block].offset};
}

CodeOffset Tally::end_of(BlockId block) const {
  const CodeOffset start = start_of(block);
  return {start.binary, start.offset + blocks_[block].last()};
}

CodeOffset Tally::offset_of(SpaceId space, u64 address) const {
  const Mapping* mapping = address != 0 ? timeline_.find(space, address) : nullptr;
  return mapping != nullptr ? CodeOffset{&binary_of(*mapping).original(), mapping->offset_of(address)} : CodeOffset{};
}

void Tally::close(OpenRange& range) {
  if (!range) return;
  ranges_.add(range.first, range.last, 0);
  if (range.taken)
    ++branches_[{end_of(range.last), offset_of(range.space, range.next), flags_of(blocks_[range.last].kind)}];
  range = {};
}

void Tally::add_lone_branch(SpaceId space, u64 from, u64 to, u16 flags) {
  const CodeOffset source = offset_of(space, from);
  ++instructions_[source];
  ++branches_[{source, offset_of(space, to), flags}];
}

void Tally::add(const Tally& other) {
  for (const RangeTable::Entry& range : other.ranges_.entries())
    ranges_.add(range.first, range.last, range.target, range.count);
  for (const auto& [branch, count] : other.branches_) branches_[branch] += count;
  for (const auto& [offset, count] : other.instructions_) instructions_[offset] += count;
}

std::vector<BinaryCounts> Tally::resolve() const {
  Resolver resolver;
  for (const RangeTable::Entry& range : ranges_.entries()) {
    const Block& last = blocks_[range.last];
    const bool thumb = last.isa() == Isa::T32;
    const CodeOffset start = start_of(range.first);
    const CodeOffset end = end_of(range.last);
    if (start.binary == end.binary && start.link_address() <= end.link_address()) {
      resolver.add_range(start, end, thumb, range.count);
    } else {  // it ran off the end of a mapping, or the code was replaced under it
      resolver.add_range(start, end_of(range.first), thumb, range.count);
      resolver.add_range(start_of(range.last), end, thumb, range.count);
    }
    if (range.target != 0) resolver.add_branch(end, start_of(range.target), flags_of(last.kind), range.count);
  }
  for (const auto& [place, count] : instructions_) resolver.add_range(place, place, false, count);
  for (const auto& [branch, count] : branches_) {
    const auto& [from, to, flags] = branch;
    resolver.add_branch(from, to, flags, count);
  }
  return resolver.finish();
}

}  // namespace ptdecode::counts
