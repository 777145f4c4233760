#pragma once

#include "auxtrace/merge/merge.h"
#include "session/pipeline/flow_supply.h"

namespace ptdecode {

/// Takes steps from a merge whose queues began at a checkpoint's origins. It passes over those that came before the
/// checkpoint or lie outside its window, and keeps track of how far each queue has come.
class FlowResumer {
 public:
  FlowResumer(const FlowCheckpoint& from, size_t queues);

  /// Null at the end.
  const Step* next(Merge& merge, const FlowSupply& supply);

  /// But for its records and errors.
  const FlowCheckpoint& reached() const { return reached_; }

 private:
  bool is_in_window(const Step& step) const;

  FlowCheckpoint reached_;
  std::vector<u32> repeats_;  ///< by queue: the steps that are still to be passed over
};

}  // namespace ptdecode
