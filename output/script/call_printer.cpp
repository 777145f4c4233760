#include "output/script/call_printer.h"

namespace ptdecode::script {
namespace {

constexpr size_t kInitialNames = 4096;

/// Writes up to 32 more.
char* put_spaces(char* at, size_t count) {
  constexpr size_t kStride = 32;
  for (size_t done = 0; done <= count; done += kStride) std::memset(at + done, ' ', kStride);
  return at + count;
}

}  // namespace

bool CallPrinter::serves(const Plan& plan) {
  if (!RunPrefix::serves(plan) || plan.itrace.branch_filter() == 0 || plan.filter.tests_code()) return false;
  const Style& style = plan.branch_style();
  return style.has(Field::Callindent) && !style.shows_target && !style.has(kInstructionFields) &&
         !style.has({Field::Ip, Field::Addr, Field::Ipc, Field::Srcline, Field::Srccode});
}

CallPrinter::CallPrinter(const Plan& plan, CodeText& code, HeadPrinter& head, IndentColumn& column, size_t budget)
    : style_(plan.branch_style()),
      code_(code),
      prefix_(plan, head),
      column_(column),
      budget_(budget),
      names_(kInitialNames) {}

CallPrinter::Names CallPrinter::learn(Blocks blocks, const Layout& layout, Edge edge) {
  while (edge.block_index() >= names_.size() && 4 * names_.size() * sizeof(Names) <= budget_) double_table(names_);
  const Block& block = blocks[edge];
  const Mapping* const mapping = layout[block.image].mapping;
  const auto keep = [&] {
    const u32 text = pool_.intern(scratch_.view());
    scratch_.clear();
    return text;
  };
  const auto function_at = [&](u64 address) {
    const Location location{mapping, mapping->offset_of(address)};
    const Symbol symbol = location.binary()->symbol(location.offset);
    if (!symbol) return TextPool::kNone;
    scratch_.name(symbol.name);
    return keep();
  };
  if (style_.has(Field::Dso)) {
    code_.put_dso(scratch_, style_, {mapping, mapping->offset_of(layout.branch_address(block))});
    scratch_.put('\t');
  }
  const u32 binary = keep();
  return names_[edge.block_index() & (names_.size() - 1)] = {
             edge.block() | 1, binary, function_at(layout.address(block)), function_at(layout.branch_address(block))};
}

void CallPrinter::print(TextBuffer& out, const Batch& batch, const Run& run, const Edge* edges, size_t count) {
  const BranchSet samples(batch.branch_filter);
  const Edge* chosen[kMostEdgesAtOnce];
  const Edge** chosen_end = chosen;
  for (const Edge* edge = edges; edge != edges + count; ++edge) {
    *chosen_end = edge;
    chosen_end += samples.contains(*edge);
  }
  if (chosen_end == chosen) return;
  if (pool_.bytes() > budget_ / 2) {
    pool_.clear();
    names_.assign(names_.size(), {});
  }

  prefix_.prepare(run);
  const PaddedText prefix = prefix_.text();
  const Layout& layout = *run.layout;
  const size_t flags_width = style_.has(Field::Flags) ? kFlagsWidth : 0;
  for (const Edge* const edge : std::span(chosen, chosen_end)) {
    const size_t returns = (flags_of(edge->kind()) & kReturn) != 0 ? 1 : 0;
    const Edge named = edge[1 - returns];
    const u32 binary = names_of(batch.blocks, layout, *edge).binary;
    const Names names = names_of(batch.blocks, layout, named);
    const u32 function = returns != 0 ? names.last_function : names.first_function;
    const size_t indent = kIndentStep * (batch.depth_after(run, edge) + returns);  // a return lines up with its call

    char* at = out.room(prefix.size + kFlagsWidth + 2 * pool_.longest() + indent + column_.width() + kOvershoot);
    at = put_text<96>(at, prefix);
    at = put_text<32>(at, {prefix_.flags(edge->kind()), flags_width});
    char* const cell = put_text(at, TextPool::at(pool_.base(), binary));
    at = put_spaces(cell, indent);
    if (function != TextPool::kNone) {
      at = put_text(at, TextPool::at(pool_.base(), function));
    } else {
      const Block& block = batch.blocks[named];
      put_address(at, layout.address(block) + (returns != 0 ? block.last() : 0));
      at += kAddressWidth;
    }
    at = put_spaces(at, column_.padding({static_cast<u32>(at - out.data()), static_cast<u32>(at - cell)}));
    *at = '\n';
    out.set_end(at + 1);
  }
}

}  // namespace ptdecode::script
