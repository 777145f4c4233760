#pragma once

#include "decoder/flow/stream.h"
#include "decoder/warm/leg_follower.h"

namespace ptdecode::pt {

/// Tells which branches ran in a buffer of one task's trace, but not in which order. It goes by legs, and leaves each
/// PSB period with anything unusual in it to the Interpreter, so the sum is exactly that of the buffer's flow.
class WarmDecoder {
 public:
  class Consumer {
   public:
    virtual ~Consumer() = default;

    /// It must drain the table.
    virtual void take_legs(LegTable& table) = 0;
    virtual void take_flow(const std::shared_ptr<const Flow>& flow) = 0;
  };

  /// The context must give one task at all times, and no guests. It, the builder and the table must outlive the
  /// decoder.
  WarmDecoder(Config config, const Context& context, FlowBuilder& builder, LegTable& table);

  void decode(Bytes trace, Consumer& consumer);

 private:
  SyncState interpret(Bytes trace, const SyncState& from, u64 trouble, Consumer& consumer);

  Config config_;
  const Context& context_;
  FlowBuilder& builder_;
  LegTable& table_;
  LegLearner learner_;
  LegFollower follower_{table_, learner_};
  std::shared_ptr<Flow> flow_ = std::make_shared<Flow>();
};

}  // namespace ptdecode::pt
