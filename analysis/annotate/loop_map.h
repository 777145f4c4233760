// The loops of some functions, found in the graph of the branches that they took.
#pragma once

#include "analysis/annotate/code_counts.h"

namespace ptdecode::annotating {

using LoopId = u32;
inline constexpr LoopId kNoLoop = ~LoopId{0};

/// A loop is a natural one: its head dominates a branch back to it. A cycle with several ways in, such as a threaded
/// interpreter, is none. Immutable and thread-safe once it is filled.
class LoopMap {
 public:
  struct Loop {
    u64 head = 0;  ///< its offset
    LoopId parent = kNoLoop;
    unsigned depth = 1;
  };

  /// What is known of an instruction.
  struct Spot {
    LoopId loop = kNoLoop;  ///< the innermost
    u32 function = 0;       ///< counts the calls of `add`, from 1

    /// 0 if the function's entries lead here. Otherwise execution appeared in the function, as at a landing pad, and
    /// a branch from here to a head of a lower number may as well go on with a visit as start one.
    u32 region = 0;
    bool head = false;
    bool return_site = false;  ///< an indirect jump to it is one of 32-bit Arm's returns
    bool unwinds = false;      ///< the entry of a function that throws, or of `longjmp`
    bool switches = false;     ///< that of one which switches stacks
  };

  /// Adds the loops of a function, which get the next ids, outer ones first. `instructions` are all of it that ran.
  void add(std::span<const InstructionCounts> instructions);

  /// Marks the functions that can leave loops without a branch out of them. Call it last.
  void add_escapes(const CodeCounts& counts);

  const std::vector<Loop>& loops() const { return loops_; }

  /// Whether a function's first instruction is a head, so that a call can start a visit.
  bool has_head_at_entry() const { return has_head_at_entry_; }

  /// Null outside the functions that have loops. `binary` may be any version.
  const Spot* find(const Binary& binary, u64 offset) const;

  /// Whether any of offsets [first, last] has a spot.
  bool has_spots(const Binary& binary, u64 first, u64 last) const;

  /// `spot` may be null.
  bool is_in(const Spot* spot, LoopId loop) const;

 private:
  std::vector<Loop> loops_;
  std::map<counts::CodeOffset, Spot> spots_;
  u32 functions_ = 0;
  bool has_head_at_entry_ = false;
};

}  // namespace ptdecode::annotating
