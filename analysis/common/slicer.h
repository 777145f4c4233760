#pragma once

#include "auxtrace/merge/sliced_flow.h"

namespace ptdecode {

/// A digester that only cuts slices, for a consumer that skips them or hands them to the workers itself.
class Slicer final : public Digester {
 public:
  explicit Slicer(u32 most_edges) : most_edges_(most_edges) {}

  void digest(const std::shared_ptr<SlicedFlow>& flow, const QueueView& queue, unsigned /*worker*/) override {
    cut_slices(*flow, queue, most_edges_);
  }

 private:
  u32 most_edges_;
};

}  // namespace ptdecode
