#include "session/pipeline/sample_stream.h"

#include <algorithm>

#include "session/pipeline/itrace_choice.h"

namespace ptdecode {
namespace {

// About the lines whose text fits a core's second-level cache.
constexpr size_t kBatchWeight = 2048;

// A batch keeps its flows alive, however few samples it has from them.
constexpr size_t kBatchFlows = 8;

SamplingOptions fitted(Session& session, SamplingOptions options) {
  if (options.decode_trace) options.itrace = fit_itrace(session, options.itrace);
  return options;
}

FlowOptions with_chunks(FlowOptions options, const Selection* chunks) {
  options.chunks = chunks;
  return options;
}

SamplerConfig sampler_config(const Session& session, const SamplingOptions& options, const TraceTraits& traits) {
  SamplerConfig config{options.itrace, traits.conversion, traits.timed, session.timeline().kernel_start()};
  config.depths = options.depths;
  if ((options.ipc || options.itrace.cycles) && traits.cycle_counts) {
    config.ipc = options.itrace.approximate_ipc ? IpcMeter::Mode::Approximate
                 : traits.cycle_accurate        ? IpcMeter::Mode::Exact
                                                : IpcMeter::Mode::Estimated;
  }
  return config;
}

}  // namespace

FlowOptions SampleStream::flow_options(const SamplingOptions& options) {
  const Itrace& itrace = options.itrace;
  FlowOptions flow;
  flow.decode = options.decode;
  flow.queues = {itrace, options.ipc || itrace.cycles, options.chunk_bytes, options.reference};
  flow.decode_trace = options.decode_trace;
  flow.record_types =
      options.sideband_types | 1 << PERF_RECORD_SAMPLE | 1 << PERF_RECORD_AUX | 1 << PERF_RECORD_AUX_OUTPUT_HW_ID;
  flow.needs_all_cpus = itrace.call_chain || itrace.add_call_chain || itrace.branch_stack || itrace.add_branch_stack ||
                        options.depths || itrace.skip != 0;
  const bool has_phase =
      itrace.instructions && itrace.quick == 0 && itrace.period > (itrace.unit == PeriodUnit::Instructions ? 1 : 0);
  flow.needs_history = flow.needs_all_cpus || flow.queues.count_cycles || has_phase;
  return flow;
}

SampleStream::SampleStream(Session& session, const SamplingOptions& options, const Selection* chunks)
    : session_(session),
      options_(fitted(session, options)),
      flow_(session, with_chunks(flow_options(options_), chunks)),
      sampler_(sampler_config(session, options_, flow_.traits()), session.blocks().blocks(), flow_.queue_count()),
      recorded_(session, options_, flow_.traits()) {}

bool SampleStream::next(Batch& batch) {
  batch.clear();
  batch.blocks = session_.blocks().blocks();
  batch.branch_filter = options_.itrace.branch_filter();
  const TraceTraits& traits = flow_.traits();
  if (draining_) draining_ = !sampler_.drain(batch, kBatchWeight);
  while (!draining_ && batch.weight() < kBatchWeight && batch.flows.size() < kBatchFlows) {
    const Step* step = flow_.next();
    if (step == nullptr) return !batch.empty();
    if (step->kind == Step::Kind::Record) {
      const Record record = session_.data().record(step->record);
      const bool selected =
          !step->outside_call && selects_cpu(options_.decode, record.cpu) && selects_time(options_.decode, record.time);
      recorded_.take(step->record, record, selected, sampler_, batch);
      continue;
    }
    sampler_.take(*step, selects(options_.decode, traits, *step));
    const size_t before = batch.samples.size();
    draining_ = !sampler_.drain(batch, kBatchWeight);
    if (batch.samples.size() != before && batch.samples.back().kind == SampleKind::Pebs)
      recorded_.attribute_pebs(batch);
  }
  return true;
}

}  // namespace ptdecode
