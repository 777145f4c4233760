// What a slice does to the sampler's state, worked out on the worker that decoded it.
#pragma once

#include "auxtrace/samples/call_stack.h"
#include "auxtrace/samples/sampler_config.h"

namespace ptdecode {

struct SliceSummary {
  BatchPart call_effects;  ///< in the digest's
  u32 calls = 0;
  u32 events = 0;                 ///< marks other than branches that become samples
  std::optional<u8> last_length;  ///< of the instruction of its last Branch mark that has one
  bool complete = true;           ///< if not, its steps must be taken one by one
};

struct SampleDigest final : Digest {
  std::vector<SliceSummary> slices;
  std::vector<CallEffect> call_effects;
  std::vector<IpcMeter> meters;  ///< at the end of each slice, if branches have an IPC; they count from the flow's base
};

class SampleDigester final : public Digester {
 public:
  SampleDigester(const SamplerConfig& config, Blocks blocks) : config_(config), blocks_(blocks) {}

  void digest(const std::shared_ptr<SlicedFlow>& flow, const QueueView& queue, unsigned worker) override;

 private:
  SliceSummary summarize_marks(const Flow& flow, const FlowSlice& slice) const;

  SamplerConfig config_;
  Blocks blocks_;
};

}  // namespace ptdecode
