#include "analysis/counts/resolver.h"

#include "analysis/counts/sums.h"
#include "decoder/code/instruction.h"

namespace ptdecode::counts {
namespace {

BranchCount::Kind kind_of(u16 flags) {
  using Kind = BranchCount::Kind;
  if ((flags & kConditional) != 0) return Kind::Conditional;
  if ((flags & kCall) != 0) return Kind::Call;
  return (flags & kReturn) != 0 ? Kind::Return : Kind::Jump;
}

}  // namespace

void Resolver::add_range(CodeOffset first, CodeOffset last, bool thumb, u64 count) {
  counts_[first.binary].ranges.push_back({first.link_address(), last.link_address(), thumb, count});
}

void Resolver::add_branch(CodeOffset from, CodeOffset to, u16 flags, u64 count, u64 mispredicted) {
  const bool inside = from.binary == to.binary;
  const BranchCount::Kind kind = kind_of(flags);
  counts_[from.binary].branches.push_back(
      {from.link_address(), inside ? to.link_address() : BranchCount::kOutside, kind, count, mispredicted});
  if (inside || to.binary == nullptr) return;
  counts_[to.binary].branches.push_back({BranchCount::kOutside, to.link_address(), kind, count, mispredicted});
}

std::vector<BinaryCounts> Resolver::finish() {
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

}  // namespace ptdecode::counts
