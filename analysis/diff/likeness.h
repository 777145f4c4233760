// What stays the same when code is built again.
#pragma once

#include <span>
#include <string>

#include "analysis/annotate/code_counts.h"
#include "analysis/diff/pairing.h"

namespace ptdecode::diffing {

/// Without what compilers add to the name of a copy, such as `.isra.0`, and without Rust's hash.
std::string_view source_name(std::string_view function);

/// Roughly an instruction's opcode, without its registers, addresses or condition.
u32 opcode_of(const annotating::CodePoint& instruction);

/// A hash of the opcodes of the whole function that the instruction is in.
u64 shape_of_function(const annotating::CodePoint& instruction);

/// A line that ran.
struct LineShape {
  unsigned number = 0;
  u64 opcodes = 0;  ///< a bit for each, by a hash
  u64 runs = 0;

  void add(u32 opcode, u64 its_runs) {
    opcodes |= u64{1} << (opcode * 0x9e3779b97f4a7c15 >> 58);
    runs = std::max(runs, its_runs);
  }
};

/// Pairs the lines of one function in two builds, which must be in order of number. The source is of no use for that,
/// since the old one has usually been edited into the new. So lines whose code is alike are paired in order, and then
/// those that have moved as far as a paired line next to them.
Pairing pair_lines(std::span<const LineShape> before, std::span<const LineShape> after);

}  // namespace ptdecode::diffing
