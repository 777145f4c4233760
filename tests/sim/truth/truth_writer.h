// What was executed, as noted by the simulated machine. It is never read back from the packets.
#pragma once

#include "tests/sim/settings.h"
#include "tests/sim/truth/branch_kind.h"
#include "tests/sim/truth/call_stack.h"

namespace ptdecode::sim {

// A stretch of one trace unit's output that survives or is overwritten as a whole.
using Segment = uint32_t;

struct Fact {
  enum Type : uint8_t { Run, Branch, Entry, Gap };

  Type type;
  BranchKind kind = BranchKind::Jump;  // Branch; Entry
  int cpu = 0;
  Segment segment = 0;
  StackId stack = 0;
  const Function* function = nullptr;  // Run; Entry
  uint64_t from = 0, to = 0;           // of a Branch; or the start and end of a Run
  uint64_t time = 0;
  std::string sizes{};  // a hex digit for each instruction of a Run
};

class ThreadTruth {
 public:
  explicit ThreadTruth(bool counts_only) : counts_only_(counts_only) {}

  void run(Fact fact, std::span<const Insn> insns);
  void note(const Fact& fact);
  // Something ran that the trace will not show.
  void gap();

  int pid = 0;
  std::string comm;  // the last one

 private:
  friend class TruthWriter;

  bool counts_only_;
  std::vector<Fact> facts_;
  uint64_t instructions_ = 0, branches_ = 0;
};

class TruthWriter {
 public:
  explicit TruthWriter(const Settings& settings) : settings_(settings) {}

  // The idle threads all have tid 0, and are told apart by cpu.
  ThreadTruth& thread(int tid, int idle_cpu = -1) {
    return threads_.try_emplace({tid, idle_cpu}, settings_.counts_only).first->second;
  }

  Segment new_segment() {
    kept_.push_back(!settings_.overwrites() && settings_.etr_size == 0);
    return kept_.size() - 1;
  }
  // Where trace can be overwritten, says that a segment is in the file and can be decoded.
  void keep(Segment segment) { kept_[segment] = true; }

  void write();

  StackTree stacks;
  std::map<std::string, uint64_t> events;  // how many of each kind were simulated

 private:
  struct Tally {
    size_t index;
    uint64_t calls = 0, entries = 0, instructions = 0;
  };

  Tally& tally(const Function* function) {
    return tallies_.try_emplace(function, Tally{tallies_.size()}).first->second;
  }
  bool visible(const Fact& fact) const { return fact.type != Fact::Gap && kept_[fact.segment]; }
  bool target_ran(std::span<const Fact> later) const;
  void write_listings();
  void write_thread(size_t index, ThreadTruth& thread, std::ostream& branches, std::ostream& instructions);
  void write_summary() const;

  const Settings& settings_;
  std::map<std::pair<int, int>, ThreadTruth> threads_;
  std::vector<bool> kept_;
  std::map<const Function*, Tally> tallies_;
};

}  // namespace ptdecode::sim
