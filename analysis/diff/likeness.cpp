#include "analysis/diff/likeness.h"

#include <bit>

namespace ptdecode::diffing {
namespace {

constexpr u64 kLongestShape = 1 << 16;         // in bytes
constexpr size_t kMostComparisons = 16 << 20;  // of lines; each takes a byte

u32 x86_opcode(Bytes code, Isa isa) {
  constexpr std::string_view kPrefixes = "\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3";
  const auto byte = [&](size_t at) -> u32 { return at < code.size() ? code[at] : 0; };
  size_t at = 0;
  while (at < 14 && kPrefixes.find(static_cast<char>(byte(at))) != std::string_view::npos) ++at;
  if (isa == Isa::X64 && (byte(at) & 0xf0) == 0x40) ++at;
  const u32 first = byte(at);
  if (first == 0x0f) return (byte(at + 1) & 0xf0) == 0x80 ? 0x70 : 0x100 | byte(at + 1);  // a long jcc as a short one
  if (first == 0xc5 || first == 0xc4 || first == 0x62)
    return 0x100 | byte(at + (first == 0xc5 ? 2 : first == 0xc4 ? 3 : 4));
  if ((first & 0xf0) == 0x70) return 0x70;
  if (first == 0xeb) return 0xe9;
  if ((first & 0xf0) == 0x50 || (first & 0xf0) == 0xb0) return first & 0xf8;  // these hold a register
  const bool is_group = (first & 0xfc) == 0x80 || first == 0xc1 || first == 0xd1 || first == 0xf7 || first == 0xff;
  return is_group ? first | (byte(at + 1) & 0x38) << 8 : first;
}

/// 0 if the lines are too unlike to be one.
u32 likeness_of(const LineShape& before, const LineShape& after) {
  const u32 shared = std::popcount(before.opcodes & after.opcodes);
  const u32 all = std::popcount(before.opcodes | after.opcodes);
  if (all == 0 || 2 * shared <= all) return 0;
  return 100 * shared / all + (before.runs == after.runs ? 20 : 0) + (before.number == after.number ? 2 : 0);
}

/// The common subsequence with the most likeness.
void pair_alike_lines(std::span<const LineShape> before, std::span<const LineShape> after, Pairing& pairing) {
  enum class Way : u8 { SkipOld, SkipNew, Pair };
  std::vector<Way> ways(before.size() * after.size());
  std::vector<u32> above(after.size() + 1);
  std::vector<u32> row(after.size() + 1);
  for (size_t old_line = 0; old_line < before.size(); ++old_line, above.swap(row)) {
    for (size_t new_line = 0; new_line < after.size(); ++new_line) {
      const u32 likeness = likeness_of(before[old_line], after[new_line]);
      const u32 skipped = std::max(above[new_line + 1], row[new_line]);
      const bool pairs = likeness != 0 && above[new_line] + likeness >= skipped;
      row[new_line + 1] = pairs ? above[new_line] + likeness : skipped;
      ways[old_line * after.size() + new_line] = pairs                      ? Way::Pair
                                                 : skipped == row[new_line] ? Way::SkipNew
                                                                            : Way::SkipOld;
    }
  }
  for (size_t old_end = before.size(), new_end = after.size(); old_end != 0 && new_end != 0;) {
    const Way way = ways[(old_end - 1) * after.size() + new_end - 1];
    if (way == Way::Pair) pairing.pair(old_end - 1, new_end - 1);
    if (way != Way::SkipNew) --old_end;
    if (way != Way::SkipOld) --new_end;
  }
}

}  // namespace

std::string_view source_name(std::string_view function) {
  for (const std::string_view mark : {" [clone ", ".isra", ".constprop", ".part.", ".lto_priv", ".llvm.", ".__uniq.",
                                      ".localalias", ".specialized."}) {
    if (const size_t at = function.find(mark); at != 0) function = function.substr(0, at);
  }
  constexpr size_t kRustHash = 16;
  const size_t hash = function.rfind("::h");
  const bool has_hash = hash != std::string_view::npos && function.size() == hash + 3 + kRustHash &&
                        function.find_first_not_of("0123456789abcdef", hash + 3) == std::string_view::npos;
  return has_hash ? function.substr(0, hash) : function;
}

u32 opcode_of(const annotating::CodePoint& instruction) {
  const Bytes code = instruction.binary->bytes(instruction.offset);
  if (instruction.isa < Isa::A64) return x86_opcode(code, instruction.isa);
  const Instruction decoded = decode_arm(code, instruction.isa, instruction.offset);
  if (decoded.length == 0 || decoded.kind != BranchKind::None) return 0x1000 | static_cast<u32>(decoded.kind);
  if (instruction.isa == Isa::T32) return code[1] >> 3;
  if (instruction.isa == Isa::A32) return (code[3] & 0xf) << 4 | code[2] >> 4;
  return (code[3] & 0x1f) == 0x10 ? 0x10 : code[3];  // ADR and ADRP have bits of their address there
}

u64 shape_of_function(const annotating::CodePoint& instruction) {
  const Function function = instruction.binary->function(instruction.offset);
  u64 hash = 0;
  annotating::CodePoint at{instruction.binary, function.start, instruction.isa};
  while (at.offset < function.end && at.offset - function.start < kLongestShape) {
    const u8 length = decode_instruction(at.binary->bytes(at.offset), at.isa, at.offset).length;
    if (length == 0) break;
    hash = (std::rotl(hash, 5) ^ (opcode_of(at) + 1)) * 0x9e3779b97f4a7c15;
    at.offset += length;
  }
  return hash;
}

Pairing pair_lines(std::span<const LineShape> before, std::span<const LineShape> after) {
  Pairing pairing(before.size(), after.size());
  if (before.empty() || after.empty()) return pairing;
  if (before.size() * after.size() <= kMostComparisons) pair_alike_lines(before, after, pairing);

  // Between two pairs, an edited line has usually moved as far as one of them.
  const auto shift_of = [&](size_t old_line, size_t new_line) {
    return after[new_line].number - before[old_line].number;
  };
  size_t new_begin = 0;
  std::optional<unsigned> shift_above;
  for (size_t old_line = 0, next = 0; old_line < before.size(); ++old_line) {
    for (next = std::max(next, old_line); next < before.size() && pairing.partner(kOld, next) == Pairing::kNone;)
      ++next;
    std::optional<unsigned> shift_below;
    if (next < before.size()) shift_below = shift_of(next, pairing.partner(kOld, next));
    if (!shift_above && !shift_below) shift_below = before.size() == after.size() ? shift_of(0, 0) : 0;
    const size_t new_end = next < before.size() ? pairing.partner(kOld, next) : after.size();
    for (const std::optional<unsigned>& shift : {shift_above, shift_below}) {
      if (!shift || pairing.partner(kOld, old_line) != Pairing::kNone) continue;
      const auto free = after.subspan(new_begin, new_end - new_begin);
      const unsigned number = before[old_line].number + *shift;
      const auto found = std::ranges::lower_bound(free, number, {}, &LineShape::number);
      if (found != free.end() && found->number == number) pairing.pair(old_line, new_begin + (found - free.begin()));
    }
    if (const size_t partner = pairing.partner(kOld, old_line); partner != Pairing::kNone) {
      new_begin = partner + 1;
      shift_above = shift_of(old_line, partner);
    }
  }
  return pairing;
}

}  // namespace ptdecode::diffing
