#include "analysis/stacks/functions.h"

#include <algorithm>
#include <utility>

#include "analysis/stacks/habits.h"

namespace ptdecode {
namespace {

constexpr std::string_view kUnknown = "[unknown]";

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

Transfer transfer_of(const Block& block, const Mapping* mapping, u64 address) {
  if (block.kind == BranchKind::IndirectJump) return Transfer::IndirectJump;
  if (block.kind != BranchKind::Call || block.isa() >= Isa::A64 || mapping == nullptr) {
    return ptdecode::transfer_of(flags_of(block.kind));
  }
  const auto code_at = [&](u64 place) {
    return place >= mapping->start && place < mapping->end ? mapping->bytes(mapping->offset_of(place)) : Bytes{};
  };
  const u64 next = address + block.size;
  return transfer_of_x86_call(code_at(next), block.displacement, code_at(next + block.displacement));
}

/// A binary keeps each name once, so it is enough to compare addresses.
bool is_same_line(const SourceLine& a, const SourceLine& b) {
  return a.line == b.line && a.file.data() == b.file.data() && a.function.data() == b.function.data();
}

}  // namespace

Transfer transfer_of(u16 flags) {
  const bool far = (flags & (kSyscallRet | kInterrupt | kVmEntry)) != 0;
  if ((flags & kCall) != 0) return far ? Transfer::Trap : Transfer::Call;
  if ((flags & kReturn) != 0) return far ? Transfer::TrapReturn : Transfer::Return;
  return (flags & kTxAbort) != 0 ? Transfer::IndirectJump : Transfer::Jump;
}

Functions::Functions(FunctionNames& names, const Timeline& timeline, Blocks blocks, SampleFilter filter,
                     StackDetail detail)
    : names_(names),
      timeline_(timeline),
      blocks_(blocks),
      filter_(std::move(filter)),
      detail_(detail),
      recent_(size_t{1} << kRecentBits) {}

Site Functions::add_site(Edge edge, const Layout& layout) {
  const u32 index = edge.block_index();
  if (index >= sites_.size()) {
    sites_.resize(index + index / 2 + 1);
    first_parts_.resize(sites_.size());
  }
  const Block& block = blocks_[edge];
  const Mapping* mapping = layout[block.image].mapping;
  const u64 address = layout.address(block);
  const Target start = target_in(mapping, address);
  Site site{scope_of(start.function, start.line), block.count, transfer_of(block, mapping, address)};
  site.role = start.role;
  site.entry = start.entry;
  site.has_parts = detail_.needs_lines() || detail_.every_block ||
                   target_in(mapping, address + block.last()).function != start.function;
  first_parts_[index] = parts_.size();
  const bool changes_scope = site.has_parts && add_parts(block, mapping, address, site.transfer);

  site.may_return = site.transfer == Transfer::IndirectJump && block.isa() > Isa::A64;
  site.stops = changes_scope || detail_.every_block ? 3 : site.transfer >= Transfer::Call || site.may_return ? 2 : 0;
  return sites_[index] = site;
}

/// Returns whether the scope changes within the block.
bool Functions::add_parts(const Block& block, const Mapping* mapping, u64 address, Transfer transfer) {
  const bool calls = transfer == Transfer::Call || transfer == Transfer::Trap;
  bool changes_scope = false;
  u32 scope = 0;
  for (u8 index = 0; index < block.count; ++index) {
    const u8 byte = block.start_of(index);
    const Target at = target_in(mapping, address + byte);
    if (index != 0 && at.function == parts_.back().function && at.line == parts_.back().line) continue;
    const u32 before = std::exchange(scope, scope_of(at.function, at.line));
    changes_scope |= index != 0 && scope != before;
    if (index == 0 || scope != before || (calls && index + 1 == block.count)) {
      parts_.push_back({at.function, at.line, index, byte, at.role, at.entry, false});
    }
  }
  parts_.back().last = true;
  return changes_scope;
}

u32 Functions::scope_of(FunctionId function, LineId line) {
  if (!detail_.needs_lines()) return function;
  if (detail_.lines) return line;
  return names_.intern_line(names_.line(line).function, names_.line(line).caller, "", 0);
}

Target Functions::target(SpaceId space, u64 address) {
  Recent& recent = recent_[(address + (space << 20)) * 0x9e3779b97f4a7c15 >> (64 - kRecentBits)];
  if (recent.space != space || recent.target.address != address) {
    recent = {space, target_in(timeline_.find(space, address), address)};
  }
  return recent.target;
}

Target Functions::target_in(const Mapping* mapping, u64 address) {
  if (mapping == nullptr) {
    const FunctionId unknown = intern(nullptr, {0, 0, kUnknown});
    return {address, unknown, line_at(nullptr, 0, unknown), Role::Unknown};
  }
  const u64 offset = mapping->offset_of(address);
  if (extent_.binary != &binary_of(*mapping) || offset < extent_.start || offset >= extent_.end) {
    extent_ = find_extent(*mapping, offset);
    last_lines_.clear();
  }
  return {address, extent_.id, line_at(mapping, offset, extent_.id), names_[extent_.id].role,
          extent_.has_entry && offset == extent_.start};
}

/// The real function keeps the name of its symbol, as it has without debug information.
LineId Functions::line_at(const Mapping* mapping, u64 offset, FunctionId function) {
  if (!detail_.needs_lines()) return 0;
  const std::vector<SourceLine> lines =
      mapping != nullptr ? binary_of(*mapping).lines(offset) : std::vector<SourceLine>{};
  if (lines.empty()) return names_.intern_line(function, 0, "", 0);

  LineId id = 0;
  for (size_t depth = 0; depth < (detail_.inlines ? lines.size() : 1); ++depth) {
    const SourceLine& line = lines[lines.size() - 1 - depth];
    if (depth == last_lines_.size() || !is_same_line(last_lines_[depth].first, line)) {
      const std::string_view name = line.function.empty() ? "[inlined]" : line.function;
      const FunctionId own = depth == 0 ? function : intern(mapping, {offset, offset + 1, name});
      last_lines_.resize(depth);
      last_lines_.emplace_back(line, names_.intern_line(own, id, line.file, line.line));
    }
    id = last_lines_[depth].second;
  }
  return id;
}

Functions::Extent Functions::find_extent(const Mapping& mapping, u64 offset) {
  const Binary& binary = binary_of(mapping);
  const Function found = binary.function(offset);
  if (!found) return {&binary, offset, offset + 1, intern(&mapping, {0, 0, kUnknown})};
  const std::string_view name = hot_part(found.name);
  return {&binary, found.start, found.end, intern(&mapping, {found.start, found.end, name}), name == found.name};
}

FunctionId Functions::intern(const Mapping* mapping, const Function& function) {
  if (mapping == nullptr) {
    return names_.intern("", kUnknown, [&] {
      return FunctionInfo{std::string(kUnknown), std::string(kUnknown), Role::Unknown, !filter_.tests_code()};
    });
  }
  const Binary& binary = binary_of(*mapping);
  return names_.intern(binary.name(), function.name, [&] {
    const Role role = function.name == kUnknown ? Role::Unknown : role_of(function.name, binary.short_name());
    const bool shown = !filter_.tests_code() || filter_.passes_function(*mapping, function);
    return FunctionInfo{std::string(function.name), binary.short_name(), role, shown, binary.name(), binary.build_id()};
  });
}

}  // namespace ptdecode
