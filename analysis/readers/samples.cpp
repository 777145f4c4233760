#include "ptdecode/samples.h"

#include "analysis/common/call_chain.h"
#include "analysis/common/event_list.h"
#include "analysis/common/sample_filter.h"
#include "analysis/readers/seek.h"
#include "auxtrace/samples/operation_samples.h"
#include "session/pipeline/sample_cursor.h"

namespace ptdecode {
namespace {

Sample::Kind public_kind(SampleKind kind) {
  switch (kind) {
    case SampleKind::Branch: return Sample::Kind::Branch;
    case SampleKind::AnyOperation:
    case SampleKind::Instruction: return Sample::Kind::Instruction;
    case SampleKind::Cycle: return Sample::Kind::Cycle;
    case SampleKind::Transaction: return Sample::Kind::Transaction;
    case SampleKind::Ptwrite: return Sample::Kind::Ptwrite;
    case SampleKind::Pebs:
    case SampleKind::Recorded: return Sample::Kind::Recorded;
    case SampleKind::Error: return Sample::Kind::Error;
    default: return Sample::Kind::Other;
  }
}

/// Turns batches into the samples that users see.
class Converter {
 public:
  Converter(Session& session, const Itrace& itrace, const Filter& filter)
      : events_(session, itrace), filter_(session, filter), timeline_(session.timeline()), symbolizer_(timeline_) {}

  /// Valid until the next call.
  std::span<const Sample> convert(const Batch& batch) {
    size_ = 0;
    // With room for all, the samples' views stay valid while more are added.
    samples_.resize(std::max(samples_.size(), batch.samples.size() + batch.run_edges));
    frames_.clear();
    frames_.reserve(batch.words.size() + batch.branches.size() + batch.samples.size());
    branches_.clear();
    operations_.clear();
    if (!batch.words.empty()) operations_.reserve(batch.samples.size());
    for (const BranchEntry& entry : batch.branches) branches_.push_back({entry.from, entry.to, entry.flags});

    batch.visit([&](const RawSample& sample) { add(batch, sample); }, [&](const BranchRun& run) { add(batch, run); });
    return {samples_.data(), size_};
  }

 private:
  Sample blank(const Task& task, i32 cpu, u64 time, std::string_view event) const {
    return {.cpu = cpu,
            .pid = task.pid,
            .tid = task.tid,
            .time = time,
            .period = 1,
            .space = AddressSpace{task.space},
            .comm = task.comm != nullptr ? task.comm : "",
            .event = event,
            .machine_pid = timeline_.machine_pid(task),
            .vcpu = task.vcpu};
  }

  void add(const Batch& batch, const BranchRun& run) {
    const Task& task = run.layout->task();
    const i32 event = events_.index_of(SampleKind::Branch);
    if (event < 0 || (filter_.tests_task() && !filter_.passes_task(task))) return;
    const Sample common = blank(task, run.cpu, run.time, events_.events()[event].name);
    const bool tests_code = filter_.tests_code();
    batch.expand(run, [&](const RawSample& branch) {
      if (tests_code && !filter_.passes(symbolizer_, task, branch.ip)) return;
      Sample& sample = samples_[size_++] = common;
      sample.length = branch.length;
      sample.flags = branch.flags;
      sample.ip = branch.ip;
      sample.target = branch.addr;
    });
  }

  void add(const Batch& batch, const RawSample& raw) {
    const bool error = raw.kind == SampleKind::Error;
    const i32 index = events_.index_of(raw);
    if (!error && (index < 0 || !filter_.passes(symbolizer_, raw.task, raw.ip))) return;
    const char* event = error ? describe(static_cast<ErrorCode>(raw.payload)) : events_.events()[index].name.c_str();
    Sample& sample = samples_[size_++] = blank(raw.task, raw.cpu, raw.time, event);
    sample.kind = public_kind(raw.kind);
    sample.length = raw.length;
    sample.flags = raw.flags;
    sample.ip = raw.ip;
    sample.target = raw.addr;
    sample.period = error ? 0 : raw.period;
    sample.payload = sample.kind == Sample::Kind::Recorded || raw.kind == SampleKind::Event ? 0 : raw.payload;
    sample.ipc_instructions = raw.ipc_cycles != 0 ? raw.ipc_instructions : 0;
    sample.ipc_cycles = raw.ipc_cycles;
    sample.branch_stack = std::span(branches_).subspan(raw.branches.begin, raw.branches.size);
    if (has_operation(raw.kind)) sample.operation = &operations_.emplace_back(operation_of(batch, raw));
    if (error || raw.chain.size == 0) return;
    collect_frames(batch, raw, events_.events()[index].attr, frames_.capacity() - frames_.size(), chain_);
    frames_.insert(frames_.end(), chain_.begin(), chain_.end());
    sample.call_chain = std::span(frames_).last(chain_.size());
  }

  EventList events_;
  SampleFilter filter_;
  const Timeline& timeline_;
  Symbolizer symbolizer_;
  std::vector<Sample> samples_;  ///< the first `size_` count
  size_t size_ = 0;
  std::vector<u64> chain_;
  std::vector<u64> frames_;
  std::vector<StackedBranch> branches_;
  std::vector<Operation> operations_;
};

}  // namespace

struct Samples::Impl {
  Impl(Trace opened, const SampleOptions& chosen)
      : trace(std::move(opened)),
        options{.decode = chosen.decode,
                .itrace = choose_itrace(session_of(trace), chosen.itrace, ItraceDefaults::Script),
                .ipc = chosen.ipc},
        converter(session_of(trace), options.itrace, chosen.filter),
        cursor(std::in_place, session_of(trace), options) {}

  Trace trace;
  SamplingOptions options;
  Converter converter;
  std::optional<SampleCursor> cursor;  ///< none at the end
  Batch batch;
};

Samples::Samples(const Trace& trace, const SampleOptions& options) : impl_(std::make_unique<Impl>(trace, options)) {}
Samples::Samples(Samples&& other) noexcept = default;
Samples& Samples::operator=(Samples&& other) noexcept = default;
Samples::~Samples() = default;

std::span<const Sample> Samples::next_batch() {
  try {
    while (impl_->cursor && impl_->cursor->next(impl_->batch) && !is_cancelled(impl_->options.decode)) {
      if (const auto samples = impl_->converter.convert(impl_->batch); !samples.empty()) return samples;
    }
  } catch (...) {
    impl_->cursor.reset();
    throw;
  }
  impl_->cursor.reset();
  return {};
}

void Samples::seek(std::uint64_t time) {
  Session& session = session_of(impl_->trace);
  SamplingOptions options = impl_->options;
  require_time(session.traits(options.itrace));
  impl_->cursor.reset();
  const std::optional<DecodeOptions> rest = from_time(options.decode, time);
  if (!rest) return;
  options.decode = *rest;
  impl_->cursor.emplace(session, options);
}

}  // namespace ptdecode
