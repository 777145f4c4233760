#pragma once

#include "decoder/flow/flow_builder.h"
#include "decoder/warm/leg_table.h"

namespace ptdecode::pt {

/// Walks the code of a leg. It does what the Interpreter would, or else refuses: it knows no errors, errata or events.
class LegLearner {
 public:
  /// The context has one task, `task`. Others may use the builder between two legs.
  LegLearner(FlowBuilder& builder, const Context& context, const Task& task);

  /// Null if the leg is one for the interpreter. Valid until the next call.
  const LegPath* learn(const LegKey& key);

 private:
  bool follow(const LegKey& key);
  bool use_outcomes(u64 tnts);
  bool branch_to(u64 target);
  bool leave_to(u64 target);
  bool stop_at(u64 ip);

  template <class Stop>
  const Block* walk(u64 goal, Stop&& stops_at);
  const Block* block();
  void run(u64 target);
  void step(bool taken);

  FlowBuilder& builder_;
  const Context& context_;
  Task task_;
  Flow flow_;  ///< stays empty: the builder finds blocks only while it writes one
  LegPath path_;
  u64 ip_ = 0;
  Isa isa_ = Isa::X64;
  BlockId block_ = 0;    ///< at `ip_`; 0 until it is looked up
  Edge from_{0, false};  ///< whose link leads to `ip_`, if any
  size_t blocks_run_ = 0;
};

}  // namespace ptdecode::pt
