#pragma once

#include "auxtrace/samples/sample.h"

namespace ptdecode {

/// Instructions and cycles of one queue between its samples.
///
/// A cycle count is exact only at the branch or event that its packet belongs to. So with CYC packets, only samples
/// there get an IPC; a count that belongs to a branch neither taken nor sampled is passed over.
class IpcMeter {
 public:
  enum class Mode : u8 {
    Exact,        ///< from CYC packets
    Estimated,    ///< from time and the bus ratio: any sample after a new count
    Approximate,  ///< `A`: any sample, with the latest count
  };

  explicit IpcMeter(Mode mode) : mode_(mode) {}

  /// The count has become `cycles`; `exact` if it belongs to the samples that come next.
  void update(u64 cycles, bool exact) {
    if (exact || mode_ == Mode::Approximate) cycles_ = std::max(cycles_, cycles);
    exact_ = exact;
  }

  /// Execution has moved on.
  void leave() { exact_ = false; }

  /// Gives the sample the counts since the last of its kind that had any. `instructions` is the queue's total.
  void measure(RawSample& sample, u64 instructions) {
    Totals& last = last_[static_cast<size_t>(sample.kind)];
    if ((mode_ == Mode::Exact && !exact_) || cycles_ == last.cycles) return;
    sample.ipc_instructions = instructions - last.instructions;
    sample.ipc_cycles = cycles_ - last.cycles;
    last = {instructions, cycles_};
  }

 private:
  struct Totals {
    u64 instructions = 0;
    u64 cycles = 0;
  };

  Mode mode_;
  bool exact_ = false;
  u64 cycles_ = 0;
  Totals last_[3];  ///< for Branch, Instruction and Cycle samples
};

}  // namespace ptdecode
