#pragma once

#include <utility>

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

  struct Counts {
    u64 instructions = 0;
    u64 cycles = 0;
  };

  /// Whether a sample of this kind would get an IPC here.
  bool is_due(SampleKind kind) const {
    return (mode_ != Mode::Exact || exact_) && cycles_ != last_[static_cast<size_t>(kind)].cycles;
  }

  /// The counts since the last sample of this kind that had any, or zeros. `instructions` is the queue's total.
  Counts measure(SampleKind kind, u64 instructions) {
    if (!is_due(kind)) return {};
    ++measurements_;
    const Counts last = std::exchange(last_[static_cast<size_t>(kind)], {instructions, cycles_});
    return {instructions - last.instructions, cycles_ - last.cycles};
  }

  void measure(RawSample& sample, u64 instructions) {
    const Counts counts = measure(sample.kind, instructions);
    sample.ipc_instructions = counts.instructions;
    sample.ipc_cycles = counts.cycles;
  }

  /// For a meter of branches that started in the middle of a queue: whether its state no longer depends on that.
  bool settled() const { return measurements_ >= 2; }

  /// Takes on the state of such a meter, which counted from `base`.
  void go_on_from(const IpcMeter& settled, const Counts& base) {
    const Counts& last = settled.last_[static_cast<size_t>(SampleKind::Branch)];
    last_[static_cast<size_t>(SampleKind::Branch)] = {base.instructions + last.instructions, base.cycles + last.cycles};
    cycles_ = base.cycles + settled.cycles_;
  }

 private:
  Mode mode_;
  bool exact_ = false;
  u64 cycles_ = 0;
  u64 measurements_ = 0;
  Counts last_[3];  ///< for Branch, Instruction and Cycle samples
};

}  // namespace ptdecode
