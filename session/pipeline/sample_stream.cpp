#include "session/pipeline/sample_stream.h"

#include <algorithm>

#include "session/pipeline/itrace_choice.h"
#include "session/pipeline/workers.h"

namespace ptdecode {
namespace {

// About the lines whose text fits a core's second-level cache.
constexpr size_t kBatchWeight = 2048;

// A batch keeps its flows alive, however few samples it has from them.
constexpr size_t kBatchFlows = 4;

// A heavier slice is spread over several batches, and so is sampled step by step.
constexpr size_t kHeaviestSlice = 2 * kBatchWeight;

SamplingOptions fitted(Session& session, SamplingOptions options) {
  if (options.decode_trace) options.itrace = fit_itrace(session, options.itrace);
  return options;
}

bool has_recorded_samples(const PerfData& data) {
  for (size_t record = 0; record < data.record_count(); ++record) {
    if (data.record_type(record) == PERF_RECORD_SAMPLE) return true;
  }
  return false;
}

/// Whether the time of each step matters, for the samples that are made or for which of them are shown.
bool needs_times(const Session& session, const SamplingOptions& options) {
  const Itrace& itrace = options.itrace;
  const bool adds_to_records = itrace.add_call_chain || itrace.add_branch_stack || itrace.aux_output;
  return !options.unordered || !options.decode.times.empty() || options.decode.call || options.last != 0 ||
         itrace.skip != 0 || (adds_to_records && has_recorded_samples(session.data()));
}

SamplerConfig sampler_config(const Session& session, const SamplingOptions& options) {
  const TraceTraits traits = session.traits(options.itrace);
  SamplerConfig config{options.itrace, traits.conversion, traits.timed, session.timeline().kernel_start()};
  config.depths = options.depths;
  config.operations_in_runs = options.takes_operation_runs && operation_period(options.itrace) == 1 &&
                              options.itrace.skip == 0 && !options.itrace.branch_stack;
  config.flushes_branches = traits.has_trace() && traits.format->flushes_branches && options.itrace.instructions &&
                            options.itrace.branch_stack;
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

FlowOptions SampleStream::cursor_options(const Selection* chunks, Sampling sampling) {
  const Itrace& itrace = options_.itrace;
  FlowOptions flow = flow_options(options_);
  flow.chunks = chunks;
  flow.queues.period_ticks = config_.samples_instructions() ? config_.period().ticks() : 0;
  flow.queues.counts_operations = options_.takes_operation_runs;
  flow.queues.coarse_times = !needs_times(session_, options_);
  flow.order = flow.queues.coarse_times ? MergeOrder::ByThread : MergeOrder::ByTime;

  // Summing slices up pays if workers then sample them, or if most have no sample to show and so are passed over.
  const bool sparse = !itrace.branches && (!config_.follows_calls() || cpus_for(options_.decode.jobs) > 1);
  const bool pays = sampling == Sampling::Deferred || sparse || !options_.decode.times.empty();
  const bool possible = !itrace.branch_stack && !itrace.add_branch_stack && !options_.decode.call;
  if (pays && possible) flow.digester = &digester_;
  return flow;
}

SampleStream::SampleStream(Session& session, const SamplingOptions& options, const Selection* chunks, Sampling sampling)
    : session_(session),
      options_(fitted(session, options)),
      config_(sampler_config(session, options_)),
      digester_(config_, session.blocks().blocks()),
      flow_(session, cursor_options(chunks, sampling)),
      sampler_(config_, session.blocks().blocks(), flow_.queue_count()),
      recorded_(session, options_, flow_.traits()) {}

std::unique_ptr<Sampler> SampleStream::make_sampler() const {
  return std::make_unique<Sampler>(config_, session_.blocks().blocks(), 1);
}

/// False if the slice's steps must be taken instead.
bool SampleStream::take_slice(const Step& step, Batch& batch, DeferredSamples* deferred) {
  const DecodeOptions& decode = options_.decode;
  bool shown = decode.cpus.empty() || selects_cpu(decode, step.cpu);
  if (shown && !decode.times.empty() && config_.timed) {
    const u64 first = std::max<u64>(config_.conversion.to_ns(step.slice->least_tick), 1);
    const u64 last = config_.conversion.to_ns(step.slice->last_tick);
    if (step.slice->least_tick == 0 || first > last) return false;
    shown = std::ranges::any_of(decode.times,
                                [&](const TimeRange& range) { return range.first <= last && first <= range.last; });
    const auto covers = [&](const TimeRange& range) { return range.first <= first && last <= range.last; };
    if (shown && std::ranges::none_of(decode.times, covers)) return false;
  }
  return sampler_.take_slice(step, shown, batch, deferred, kHeaviestSlice);
}

bool SampleStream::next(Batch& batch, DeferredSamples* deferred) {
  batch.clear();
  const auto weight = [&] { return batch.weight() + (deferred != nullptr ? deferred->weight : 0); };
  batch.blocks = session_.blocks().blocks();
  batch.branch_filter = options_.itrace.branch_filter();
  const TraceTraits& traits = flow_.traits();
  if (draining_) draining_ = !sampler_.drain(batch, kBatchWeight);
  while (!draining_ && weight() < kBatchWeight && batch.flows.size() < kBatchFlows) {
    const Step* step = flow_.next();
    if (step == nullptr) return !batch.empty() || (deferred != nullptr && !deferred->slices.empty());
    if (step->kind == Step::Kind::Slice) {
      if (!take_slice(*step, batch, deferred)) flow_.enter_slice();
      continue;
    }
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
