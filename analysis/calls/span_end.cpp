#include "analysis/calls/span_end.h"

#include <fmt/core.h>

#include <bit>
#include <charconv>

#include "ptdecode/errors.h"

namespace ptdecode {
namespace {

constexpr std::string_view kPtwritePrefix = "ptwrite:";

u64 parse_payload(std::string_view place) {
  std::string_view digits = place.substr(kPtwritePrefix.size());
  const bool hex = digits.starts_with("0x");
  if (hex) digits.remove_prefix(2);
  u64 payload = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), payload, hex ? 16 : 10);
  if (error == std::errc() && end == digits.end()) return payload;
  throw BadOption(fmt::format("'{}' is no PTWRITE value such as ptwrite:7 or ptwrite:0xfeed", place));
}

/// The bit of the instruction that starts at this byte of the block; 0 if none does.
u64 instruction_bit(const Block& block, u64 byte) {
  return block.has_start(byte) ? u64{1} << std::popcount(block.starts & ((u64{1} << byte) - 1)) : 0;
}

}  // namespace

SpanEnd::SpanEnd(Session& session, const std::string& place) : blocks_(session.blocks()) {
  if (place.starts_with(kPtwritePrefix)) {
    payload_ = parse_payload(place);
    return;
  }
  const CodeMatcher matcher(session, std::span(&place, 1));
  if (!matcher.misses().empty()) throw CannotAnswer(matcher.misses().front());
  const std::vector<CodeRange>& ranges = matcher.ranges();
  if (ranges.empty()) {
    addresses_ = matcher.addresses();
  } else if (ranges[0].kind == CodeRange::Kind::Line) {
    add_statements(ranges);
  } else if (ranges[0].kind == CodeRange::Kind::Instruction) {
    for (const CodeRange& range : ranges) offsets_.emplace(range.binary, range.start);
  } else {
    functions_ = matcher;
    inlined_ = ranges[0].kind == CodeRange::Kind::Inlined;
  }
}

/// A line is reached where a debugger would stop: at its statements, not at the scraps that the optimiser moved about.
void SpanEnd::add_statements(const std::vector<CodeRange>& ranges) {
  std::set<std::tuple<const Binary*, u64, u64>> pieces;
  std::set<const Binary*> binaries;
  for (const CodeRange& range : ranges) {
    pieces.emplace(range.binary, range.start, range.end);
    binaries.insert(range.binary);
  }
  for (const Binary* binary : binaries) {
    for (const LineRow& row : binary->line_table()) {
      if (row.is_statement && pieces.contains({binary, row.start, row.end})) offsets_.emplace(binary, row.start);
    }
  }
  if (!offsets_.empty()) return;
  for (const CodeRange& range : ranges) offsets_.emplace(range.binary, range.start);
}

bool SpanEnd::is_entry_of(const FunctionNames& names, FunctionId function) {
  if (!functions_) return false;
  while (entries_.size() <= function) entries_.push_back(functions_->matches_name(names[entries_.size()].name));
  return entries_[function];
}

void SpanEnd::look_at(Edge edge) {
  const u32 index = edge.block_index();
  if (index >= known_.size()) {
    known_.resize(index + index / 2 + 1);
    masks_.resize(known_.size());
  }
  known_[index] = true;
  const Block& block = blocks_.blocks()[edge];
  const Image& image = blocks_.image(block.image);
  const Binary* binary = &static_cast<const Binary&>(*image.code).original();
  const u64 start = image.begin + block.offset;
  const auto end = offsets_.lower_bound({binary, start + block.size});
  for (auto at = offsets_.lower_bound({binary, start}); at != end; ++at) {
    masks_[index] |= instruction_bit(block, at->second - start);
  }
}

u64 SpanEnd::at_addresses(const Layout& layout, Edge edge) const {
  const Block& block = blocks_.blocks()[edge];
  u64 mask = 0;
  for (const u64 address : addresses_) mask |= instruction_bit(block, address - layout.address(block));
  return mask;
}

}  // namespace ptdecode
