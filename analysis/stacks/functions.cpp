#include "analysis/stacks/functions.h"

#include <algorithm>

namespace ptdecode {
namespace {

using Role = FunctionInfo::Role;

constexpr std::string_view kUnknown = "[unknown]";

Role role_of(std::string_view name, const Binary* binary) {
  if (name == kUnknown) return Role::Unknown;
  if (binary->short_name().starts_with("ld-")) return Role::Loader;
  name.remove_prefix(std::min(name.find_first_not_of('_'), name.size()));
  if (name == "Unwind_Resume") return Role::ResumesUnwinding;
  const bool switches =
      name == "swapcontext" || name == "setcontext" || name == "jump_fcontext" || name == "ontop_fcontext";
  return switches ? Role::SwitchesStacks : Role::Ordinary;
}

/// The function from which a compiler split off `name`, `name.cold` or `name.cold.1`.
std::string_view hot_part(std::string_view name) {
  for (const std::string_view suffix : {" [clone .cold", ".cold"}) {
    const size_t at = name.rfind(suffix);
    if (at != 0 && at != name.npos && name.find_first_not_of(".0123456789]", at + suffix.size()) == name.npos) {
      return name.substr(0, at);
    }
  }
  return name;
}

}  // namespace

Transfer transfer_of(u16 flags) {
  const bool far = (flags & (kSyscallRet | kInterrupt | kVmEntry)) != 0;
  if ((flags & kCall) != 0) return far ? Transfer::Trap : Transfer::Call;
  if ((flags & kReturn) != 0) return far ? Transfer::TrapReturn : Transfer::Return;
  return (flags & kTxAbort) != 0 ? Transfer::IndirectJump : Transfer::Jump;
}

Functions::Functions(FunctionNames& names, const Timeline& timeline, Blocks blocks, SampleFilter filter)
    : names_(names),
      timeline_(timeline),
      blocks_(blocks),
      filter_(std::move(filter)),
      recent_(size_t{1} << kRecentBits) {}

Site Functions::add_site(Edge edge, const Layout& layout) {
  const Block& block = blocks_[edge];
  const Mapping* mapping = layout[block.image].mapping;
  const u64 address = layout.address(block);
  Site site = site_in(mapping, address);
  site.straddles = site_in(mapping, address + block.last()).function != site.function;
  site.count = block.count;
  site.transfer = block.kind == BranchKind::IndirectJump ? Transfer::IndirectJump : transfer_of(flags_of(block.kind));
  // 32-bit Arm has many ways to return, not all of which look like it.
  const bool may_return = site.transfer == Transfer::IndirectJump && block.isa() > Isa::A64;
  site.stops = site.straddles ? 3 : site.transfer >= Transfer::Call || may_return ? 2 : 0;

  const u32 index = edge.block_index();
  if (index >= sites_.size()) sites_.resize(index + index / 2 + 1);
  return sites_[index] = site;
}

Site Functions::site(SpaceId space, u64 address) {
  Recent& recent = recent_[(address + (space << 20)) * 0x9e3779b97f4a7c15 >> (64 - kRecentBits)];
  if (recent.space != space || recent.address != address) {
    recent = {space, address, site_in(timeline_.find(space, address), address)};
  }
  return recent.site;
}

Site Functions::site_in(const Mapping* mapping, u64 address) {
  if (mapping == nullptr) return {intern(nullptr, {0, 0, kUnknown})};
  const u64 offset = mapping->offset_of(address);
  if (extent_.binary != &binary_of(*mapping) || offset < extent_.start || offset >= extent_.end) {
    extent_ = find_extent(*mapping, offset);
  }
  return {extent_.id, extent_.has_entry && offset == extent_.start};
}

Functions::Extent Functions::find_extent(const Mapping& mapping, u64 offset) {
  const Binary& binary = binary_of(mapping);
  const Function found = binary.function(offset);
  if (!found) return {&binary, offset, offset + 1, intern(&mapping, {0, 0, kUnknown})};
  const std::string_view name = hot_part(found.name);
  return {&binary, found.start, found.end, intern(&mapping, {found.start, found.end, name}), name == found.name};
}

FunctionId Functions::intern(const Mapping* mapping, const Function& function) {
  const Binary* binary = mapping != nullptr ? &binary_of(*mapping) : nullptr;
  return names_.intern(binary != nullptr ? binary->name() : "", function.name, [&] {
    return FunctionInfo{std::string(function.name), binary != nullptr ? binary->short_name() : std::string(kUnknown),
                        role_of(function.name, binary),
                        !filter_.tests_code() || (mapping != nullptr && filter_.passes_function(*mapping, function))};
  });
}

}  // namespace ptdecode
