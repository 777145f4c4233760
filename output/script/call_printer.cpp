#include "output/script/call_printer.h"

namespace ptdecode::script {
namespace {

constexpr size_t kInitialNames = 4096;
constexpr size_t kUsualIndent = 256;

/// The first `kFirst` are written whatever the count, to spare a branch.
template <size_t kFirst>
char* put_spaces(char* at, size_t count) {
  using Vector [[gnu::vector_size(32), gnu::aligned(1), gnu::may_alias]] = char;
#pragma GCC unroll 8
  for (size_t done = 0; done < kFirst; done += sizeof(Vector)) *reinterpret_cast<Vector*>(at + done) = Vector{} + ' ';
  if (count > kFirst) [[unlikely]] {
    std::memset(at, ' ', count);
  }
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
      samples_(plan.itrace.branch_filter()),
      names_(kInitialNames) {}

[[gnu::noinline]] CallPrinter::Names CallPrinter::learn(Blocks blocks, const Layout& layout, Edge edge) {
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
    if (symbol) scratch_.name(symbol.name);
    return keep();
  };
  if (style_.has(Field::Dso)) {
    code_.put_dso(scratch_, style_, {mapping, mapping->offset_of(layout.branch_address(block))});
    scratch_.put('\t');
  }
  const u32 binary = keep();
  return names_[edge.block_index() & (names_.size() - 1)] = {
             edge.block() | 1, binary, {function_at(layout.address(block)), function_at(layout.branch_address(block))}};
}

void CallPrinter::print(TextBuffer& out, const Batch& batch, const BranchRun& run, const Edge* edges, size_t count) {
  if (pool_.bytes() > budget_ / 2) {
    pool_.clear();
    names_.assign(names_.size(), {});
  }
  prefix_.prepare(run);
  // Where a line goes depends on all before it. Looking all up first keeps those cache misses from waiting in turn.
  run_compiled_for_host([&] {
    std::array<Line, kMostEdgesAtOnce> lines;
    Line* end = lines.data();
    samples_.for_each(edges, edges + count, [&](const Edge* edge) { *end++ = line_of(batch, run, edge); });
    put_lines(out, {lines.data(), end});
  });
}

inline CallPrinter::Line CallPrinter::line_of(const Batch& batch, const BranchRun& run, const Edge* edge) {
  const u32 returns = (flags_of(edge->kind()) & kReturn) != 0 ? 1 : 0;
  const Edge named = edge[1 - returns];
  const Names names = names_of(batch.blocks, *run.layout, named);
  const Block& block = batch.blocks[named];
  return {run.layout->address(block) + (block.last() & -returns), names_of(batch.blocks, *run.layout, *edge).binary,
          names.functions[returns],
          static_cast<u32>(kIndentStep * (batch.depth_after(run, edge) + returns)),  // a return lines up with its call
          edge->kind()};
}

inline void CallPrinter::put_lines(TextBuffer& out, std::span<const Line> lines) {
  const PaddedText prefix = prefix_.text();
  const char* const flags = prefix_.flags(BranchKind::None);
  const char* const texts = pool_.base();
  const size_t flags_width = style_.has(Field::Flags) ? kFlagsWidth : 0;
  const size_t fixed_room = prefix.size + kFlagsWidth + 2 * pool_.longest() + kUsualIndent;
  for (const Line& line : lines) {
    const PaddedText binary = TextPool::at(texts, line.binary);
    const PaddedText function = TextPool::at(texts, line.function);
    const size_t function_size = function.size != 0 ? function.size : kAddressWidth;
    char* at = put_text<96>(out.room(fixed_room + line.indent + column_.width()), prefix);
    at = put_text<32>(at, {flags + static_cast<u8>(line.kind) * (kFlagsWidth + 1), flags_width});
    at = put_spaces<kUsualIndent>(put_text(at, binary), line.indent);
    // Whether it has a name cannot be predicted, so both are written, and the one that is not wanted goes past the end.
    put_text(at, function);
    put_address(at + function.size, line.address);
    at += function_size;
    at = put_spaces<64>(
        at, column_.padding({static_cast<u32>(at - out.data()), static_cast<u32>(line.indent + function_size)}));
    *at = '\n';
    out.set_end(at + 1);
  }
}

}  // namespace ptdecode::script
