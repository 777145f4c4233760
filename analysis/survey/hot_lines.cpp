#include "analysis/survey/hot_lines.h"

#include <algorithm>

namespace ptdecode {

void HotLines::execute(const Stack& stack, const Layout& layout, Edge edge, unsigned first, unsigned count,
                       u64 /*time*/) {
  if (!stack.running()) return;
  if (edge.block_index() >= first_pieces_.size()) first_pieces_.resize(2 * size_t{edge.block_index()} + 1);
  u32& head = first_pieces_[edge.block_index()];
  u32 piece = head;
  while (piece != 0 && pieces_[piece - 1].first != first) piece = pieces_[piece - 1].next;
  if (piece == 0) {
    const Block& block = blocks_[edge];
    const Mapping* mapping = layout[block.image].mapping;
    if (mapping == nullptr) return;
    pieces_.push_back({edge, static_cast<u8>(first), static_cast<u8>(count), head, stack.real_top().function,
                       &binary_of(*mapping), mapping->offset_of(layout.address(block))});
    piece = head = pieces_.size();
  }
  std::vector<u64>& runs = runs_[groups_.group_of(stack)];
  if (piece > runs.size()) runs.resize(pieces_.size());
  ++runs[piece - 1];
}

void HotLines::locate() {
  std::map<std::tuple<u32, FunctionId, std::string_view>, u32> indexes;
  for (u32 index = 0; index < pieces_.size(); ++index) {
    const Piece& piece = pieces_[index];
    if (!names_[piece.function].shown) continue;
    for (unsigned instruction = piece.first; instruction < piece.first + piece.count; ++instruction) {
      const u64 offset = piece.offset + blocks_[piece.edge].start_of(instruction);
      const SourceLine line = piece.binary->line(offset);
      if (line.file.empty() || line.line == 0) continue;
      const auto [known, added] = indexes.try_emplace({line.line, piece.function, line.file}, lines_.size());
      if (added) lines_.push_back({{line.file, line.line, piece.function}, piece.binary, offset});
      instructions_.emplace_back(index, known->second);
    }
  }
}

std::pair<std::vector<HotLine>, size_t> HotLines::hottest(const ThreadChoice& choice, size_t most) const {
  std::vector<Line> lines = lines_;
  for (const u32 group : choice.groups) {
    for (const auto& [piece, line] : instructions_) {
      if (piece < runs_[group].size()) lines[line].line.instructions += runs_[group][piece];
    }
  }
  std::erase_if(lines, [](const Line& each) { return each.line.instructions == 0; });
  std::ranges::stable_sort(lines, std::greater(), [](const Line& each) { return each.line.instructions; });
  std::vector<HotLine> hot;
  for (const Line& each : std::span(lines).first(std::min(lines.size(), most))) {
    hot.push_back(each.line);
    const std::vector<SourceLine> frames = each.binary->lines(each.offset);
    if (frames.size() > 1) hot.back().inlined = frames.front().function;
  }
  return {std::move(hot), lines.size()};
}

}  // namespace ptdecode
