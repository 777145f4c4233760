// Where the time of each open call goes, noted as cheaply as can be: most calls turn out to be of no interest.
#pragma once

#include "analysis/calls/step_observer.h"
#include "analysis/common/id_table.h"
#include "ptdecode/calls.h"

namespace ptdecode {

/// Names a chain of call sites, from the function that is timed down. 0 is the empty chain.
using ChainId = u32;

/// Keeps a stack's trail while an interval is open on it. It knows blocks only: functions, inlined ones too, and lines
/// are looked up later, and only for the calls that are kept.
///
/// A Charge's label is its ChainId, and its kind a Cause::Kind, in which Blocked stands for SystemCall too. One for an
/// absence is on the instruction before, or has no block if nothing has run since the chain's last call.
///
/// Intervals nest. The charges of an inner one start from the empty chain, and stay so in the outer one: recursion is
/// folded.
class ChargeLog {
 public:
  /// The last call of a chain.
  struct CallSite {
    ChainId caller = 0;
    BlockId block = 0;
    bool in_system_call = false;  ///< of a traced kernel
  };

  explicit ChargeLog(Blocks blocks) : blocks_(blocks) {}

  const CallSite& operator[](ChainId chain) const { return sites_[chain]; }
  size_t chain_count() const { return sites_.size(); }

  void open(const Stack& stack);

  /// The charges of the innermost interval, each place once.
  std::vector<Charge> charges(const Stack& stack);
  void close(const Stack& stack);

  // As in StepObserver.
  void enter(const Stack& stack);
  void leave(const Stack& stack);
  void took(const Step& step, const Stack& stack);

 private:
  /// A trail is added up when it has grown by so many charges, and by a multiple of those that it had.
  static constexpr size_t kLeastGrowth = 4096;

  struct Position {
    ChainId chain = 0;
    BlockId block = 0;  ///< that ran last
  };
  struct Caller {
    Position at;
    size_t callee_depth;
  };
  struct Interval {
    Position outer;
    size_t first_charge;
    size_t callers;
    size_t add_up_at;  ///< a size of the trail
  };
  struct StackLog {
    u64 system_call_at = kNever;  ///< the stack's instructions at the last one
    std::vector<Caller> callers;
    std::vector<Interval> intervals;
  };

  static Position move(Trail& trail, const Position& to) {
    return {std::exchange(trail.label, to.chain), std::exchange(trail.last_block, to.block)};
  }
  void add_up(std::vector<Charge>& charges, Interval& interval);
  ChainId extend(const Position& at);

  Blocks blocks_;
  PerStack<StackLog> logs_;
  std::vector<CallSite> sites_{CallSite{}};
  IdTable chains_;          ///< by caller and block
  std::vector<u32> slots_;  ///< the hash table of `add_up`
};

}  // namespace ptdecode
