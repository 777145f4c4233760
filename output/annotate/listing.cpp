#include "output/annotate/listing.h"

#include <fmt/core.h>

#include "output/script/disassembler.h"

namespace ptdecode::annotating {
namespace {

/// So much code that never ran is rather a symbol without a size.
constexpr u64 kLongestUnknownCode = 1 << 20;

Listing::Instruction::Kind listed_kind(BranchKind kind) {
  using Kind = Listing::Instruction::Kind;
  switch (kind) {
    case BranchKind::None:
    case BranchKind::Barrier: return Kind::Other;
    case BranchKind::Conditional: return Kind::Conditional;
    case BranchKind::Jump: return Kind::Jump;
    case BranchKind::Call: return Kind::Call;
    case BranchKind::Return: return Kind::Return;
    case BranchKind::IndirectJump: return Kind::IndirectJump;
    case BranchKind::IndirectCall: return Kind::IndirectCall;
    default: return Kind::Far;
  }
}

class Lister {
 public:
  explicit Lister(const std::string& function) { listing_.function = function; }

  /// Returns its row.
  size_t add_known(const CodePoint& point) {
    listing_.binary = point.binary->name();
    if (point.offset >= symbol_end_) {
      fill_until(symbol_end_);
      const Function symbol = point.binary->function(point.offset);
      next_ = {point.binary, std::max(next_.offset, symbol ? symbol.start : point.offset), point.isa};
      symbol_end_ = symbol.end;
    }
    fill_until(point.offset);
    add(point, decode(point));
    return listing_.instructions.size() - 1;
  }

  Listing finish(SourceFiles& sources) {
    fill_until(symbol_end_);
    for (auto& [chain, index] : lines_) {
      index = listing_.lines.size();
      const auto& [file, number, function] = chain.back();
      Listing::Line& line =
          listing_.lines.emplace_back(Listing::Line{std::string(function), std::string(file), number});
      if (chain.size() > 1) line.caller = lines_.at({chain.begin(), chain.end() - 1});
      if (const std::string* text = sources.line(file, number)) line.text = *text;
    }
    for (size_t row = 0; row < line_of_row_.size(); ++row) {
      if (line_of_row_[row] != nullptr) listing_.instructions[row].line = *line_of_row_[row];
    }
    return std::move(listing_);
  }

 private:
  /// File, number and function of the real function's line, and then of those inlined at it.
  using Chain = std::vector<std::tuple<std::string_view, unsigned, std::string_view>>;

  static Instruction decode(const CodePoint& point) {
    return decode_instruction(point.binary->bytes(point.offset), point.isa, point.offset);
  }

  /// Code that never ran may be data, so this gives up where it does not fit.
  void fill_until(u64 end) {
    while (next_.offset < end && end - next_.offset <= kLongestUnknownCode) {
      const Instruction instruction = decode(next_);
      if (instruction.length == 0 || next_.offset + instruction.length > end) return;
      add(CodePoint(next_), instruction);
    }
  }

  void add(const CodePoint& point, const Instruction& instruction) {
    const Binary& binary = *point.binary;
    Listing::Instruction row{binary.link_address(point.offset), instruction.length, listed_kind(instruction.kind)};
    row.text = script::disassemble(binary.bytes(point.offset), point.isa, row.address);
    if (is_direct(instruction.kind)) row.callee = callee_of(point, instruction);
    listing_.instructions.push_back(std::move(row));
    line_of_row_.push_back(add_lines(binary.lines(point.offset)));
    next_ = {&binary, std::max(next_.offset, point.offset + instruction.length), point.isa};
  }

  static std::string callee_of(const CodePoint& point, const Instruction& branch) {
    const u64 target = point.offset + branch.length + branch.displacement;
    const Function callee = point.binary->function(target);
    const bool stays = callee.start <= point.offset && point.offset < callee.end;
    if (!callee || (stays && branch.kind != BranchKind::Call)) return {};
    return target == callee.start ? std::string(callee.name)
                                  : fmt::format("{}+{:#x}", callee.name, target - callee.start);
  }

  /// Returns where the index of the innermost will be, or null.
  const size_t* add_lines(const std::vector<SourceLine>& lines) {
    const size_t* index = nullptr;
    Chain chain;
    for (auto line = lines.rbegin(); line != lines.rend(); ++line) {
      const std::string_view inlined = line->function.empty() ? "[inlined]" : line->function;
      chain.emplace_back(line->file, line->line, chain.empty() ? std::string_view(listing_.function) : inlined);
      index = &lines_[chain];
    }
    return index;
  }

  Listing listing_;
  CodePoint next_;  ///< after all that is listed
  u64 symbol_end_ = 0;
  std::map<Chain, size_t> lines_;
  std::vector<const size_t*> line_of_row_;
};

}  // namespace

ListedCode list_code(std::span<const CodePoint> known, const std::string& function, SourceFiles& sources) {
  Lister lister(function);
  ListedCode code;
  for (const CodePoint& point : known) code.rows.push_back(lister.add_known(point));
  code.listing = lister.finish(sources);
  return code;
}

}  // namespace ptdecode::annotating
