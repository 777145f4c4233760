// Where the time of each open call goes, noted as cheaply as can be: most calls turn out to be of no interest.
#pragma once

#include <unordered_map>

#include "analysis/calls/step_observer.h"
#include "ptdecode/calls.h"

namespace ptdecode {

/// Names a chain of call sites, from the function that is timed down. 0 is the empty chain.
using ChainId = u32;

/// Time spent in instructions [first, first + count) of a block or, if the thread was absent, after them.
struct Charge {
  ChainId chain = 0;
  BlockId block = 0;  ///< 0 if nothing has run since the chain's last call
  u8 first = 0;
  u8 count = 0;
  Cause::Kind kind = Cause::Kind::Running;  ///< Blocked stands for SystemCall too, until causes are grouped
  u64 time = 0;

  bool is_at(const Charge& other) const {
    return chain == other.chain && block == other.block && first == other.first && count == other.count &&
           kind == other.kind;
  }
};

/// Logs the Charges of each stack while an interval is open on it. It knows blocks only: functions, inlined ones too,
/// and lines are looked up later, and only for the calls that are kept.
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

  void open(const Stack& stack);

  /// The charges of the innermost interval, each place once.
  std::vector<Charge> charges(const Stack& stack);
  void close(const Stack& stack);

  // As in StepObserver.
  void enter(const Stack& stack);
  void leave(const Stack& stack);
  void took(const Step& step, const Stack& stack);
  void execute(const Stack& stack, Edge edge, unsigned first, unsigned count, u64 time) {
    StackLog& log = logs_[stack];
    if (log.intervals.empty()) return;
    log.at.block = edge.block();
    log.in_system_call = false;
    if (time == 0) return;
    add(log, {log.at.chain, edge.block(), static_cast<u8>(first), static_cast<u8>(count), Cause::Kind::Running, time});
  }

 private:
  /// A log is added up when it has grown by so many charges, and by as many as it had.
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
  };
  struct StackLog {
    Position at;
    bool in_system_call = false;
    size_t add_up_at = kLeastGrowth;
    std::vector<Charge> charges;
    std::vector<Caller> callers;
    std::vector<Interval> intervals;
  };

  void add(StackLog& log, const Charge& charge) {
    log.charges.push_back(charge);
    if (log.charges.size() >= log.add_up_at) [[unlikely]] {
      add_up(log);
    }
  }
  void add_up(StackLog& log);
  ChainId extend(const Position& at);

  Blocks blocks_;
  PerStack<StackLog> logs_;
  std::vector<CallSite> sites_{CallSite{}};
  std::unordered_map<u64, ChainId> chains_;  ///< by caller and block
  std::vector<u32> slots_;                   ///< the hash table of `add_up`
};

}  // namespace ptdecode
