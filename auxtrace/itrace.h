// The value of --itrace.
#pragma once

#include <string_view>

#include "decoder/bytes.h"

namespace ptdecode {

enum class PeriodUnit : u8 { Instructions, Ticks, Nanoseconds };

/// A set of the sub-flags a to z, as in `e-o` or `d+a`.
struct SubFlags {
  u32 plus = 0;
  u32 minus = 0;

  bool added(char letter) const { return (plus >> (letter - 'a') & 1) != 0; }
  bool removed(char letter) const { return (minus >> (letter - 'a') & 1) != 0; }
};

struct Itrace {
  bool instructions = false;       ///< i
  bool cycles = false;             ///< y
  bool branches = false;           ///< b, also set by c and r
  bool calls = false;              ///< c
  bool returns = false;            ///< r
  bool transactions = false;       ///< x
  bool ptwrites = false;           ///< w
  bool power = false;              ///< p
  bool aux_output = false;         ///< o
  bool interrupts = false;         ///< I
  bool errors = false;             ///< e
  bool log = false;                ///< d
  bool call_chain = false;         ///< g
  bool add_call_chain = false;     ///< G
  bool branch_stack = false;       ///< l
  bool add_branch_stack = false;   ///< L
  bool approximate_ipc = false;    ///< A
  bool timeless = false;           ///< Z
  bool kernel_timestamps = false;  ///< T
  bool l1d = false;                ///< f
  bool llc = false;                ///< m
  bool tlb = false;                ///< t
  bool remote = false;             ///< a
  bool memory = false;             ///< M
  u8 quick = 0;                    ///< q

  PeriodUnit unit = PeriodUnit::Nanoseconds;
  u64 period = 100000;  ///< 0 means every instruction
  u32 call_chain_size = 16;
  u32 branch_stack_size = 64;
  u64 skip = 0;
  SubFlags error_flags;
  SubFlags log_flags;

  /// The flags of which a branch sample must have one; 0 lets all pass.
  u16 branch_filter() const;
};

/// Throws std::runtime_error, naming the place, if `text` is not in perf's grammar.
Itrace parse_itrace(std::string_view text);

}  // namespace ptdecode
