#include "auxtrace/samples/slice_summary.h"

#include "auxtrace/merge/flow_reader.h"
#include "auxtrace/samples/sampler.h"

namespace ptdecode {
namespace {

// Each slice costs the merging thread a few cache misses. But a batch holds whole slices, and for a call chain a slice
// is walked up to its sample, so those make them shorter.
constexpr u32 kSliceEdges = 2048;
constexpr u32 kSparseSliceEdges = 8192;

// Nearly always, two of so many stamps give a branch an IPC.
constexpr u32 kStampsToSettle = 16;

/// The slice from one of its last stamps on, if it has many.
FlowSlice tail_of(const Flow& flow, const FlowSlice& slice) {
  const bool many = slice.end.stamp - slice.begin.stamp > kStampsToSettle;
  return many ? part_from_stamp(flow, slice, slice.end.stamp - kStampsToSettle) : slice;
}

}  // namespace

SliceSummary SampleDigester::summarize_marks(const Flow& flow, const FlowSlice& slice) const {
  SliceSummary summary;
  for (const Mark& mark : std::span(flow.marks).first(slice.end.mark).subspan(slice.begin.mark)) {
    if (mark.kind == MarkKind::Branch) {
      if (mark.ip != 0) summary.last_length = mark.length;
    } else if (mark.kind == MarkKind::Visit || mark.kind == MarkKind::Pebs) {
      summary.complete = false;  // the one moves the period on, and the other's event depends on records
    } else if (mark.kind == MarkKind::Operations) {
      summary.events += 4 * flow.operations_of(mark).size();  // each gives a few samples, and its words
      summary.complete &= operation_period(config_.itrace) == 1;
    } else if (config_.event_kind(mark.kind)) {
      ++summary.events;
    }
  }
  // An exact count belongs to one sample. Any other stays in force, and only a meter of branches tells which is last.
  if (config_.ipc && config_.ipc != IpcMeter::Mode::Exact && !config_.itrace.branches) summary.complete = false;
  return summary;
}

void SampleDigester::digest(const std::shared_ptr<SlicedFlow>& flow, const QueueView& queue, unsigned /*worker*/) {
  const bool sparse = !config_.itrace.branches && !config_.follows_calls() && config_.period().ticks() != 0;
  cut_slices(*flow, queue, sparse ? kSparseSliceEdges : kSliceEdges);
  if (!flow->digest) flow->digest = std::make_unique<SampleDigest>();
  auto& digest = static_cast<SampleDigest&>(*flow->digest);
  digest.slices.clear();
  digest.call_effects.clear();
  digest.meters.clear();

  std::optional<Sampler> meter_reader;
  if (config_.ipc && config_.itrace.branches) {
    SamplerConfig config{.timed = config_.timed, .ipc = config_.ipc};
    config.itrace.branches = true;
    config.itrace.calls = config_.itrace.calls;
    config.itrace.returns = config_.itrace.returns;
    meter_reader.emplace(config, blocks_, 1);
  }

  CallStack calls = CallStack::make_open();
  for (const FlowSlice& slice : flow->slices) {
    SliceSummary& summary = digest.slices.emplace_back(summarize_marks(*flow, slice));
    if (config_.follows_calls()) {
      const size_t first = digest.call_effects.size();
      calls.clear();
      for_each_step(flow, slice, blocks_, queue, [&](const Step& step) {
        if (step.kind == Step::Kind::Edges) {
          calls.follow_edges(blocks_, step.stretch, step.stretch.begin, step.stretch.end, nullptr);
        } else if (const Mark& mark = *step.mark; mark.kind == MarkKind::Branch) {
          calls.follow_branch(mark.flags, mark.ip, mark.length, mark.addr);
        }
      });
      digest.call_effects.insert(digest.call_effects.end(), calls.effects().begin(), calls.effects().end());
      summary.call_effects = part_from(first, digest.call_effects);
      summary.calls = calls.most_calls();
    }
    if (meter_reader) {
      IpcMeter& meter = digest.meters.emplace_back(meter_reader->meter_after(flow, tail_of(*flow, slice)));
      if (!meter.settled()) meter = meter_reader->meter_after(flow, slice);
      summary.complete &= meter.settled();
    }
  }
}

}  // namespace ptdecode
