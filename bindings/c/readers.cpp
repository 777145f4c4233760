#include "bindings/c/blocks.h"
#include "bindings/c/boundary.h"
#include "ptdecode/samples.h"

using namespace ptdecode;
using namespace ptdecode::c;

namespace {

static_assert(sizeof(ptdecode_stacked_branch) == sizeof(StackedBranch));
static_assert(PTDECODE_SAMPLE_ERROR == static_cast<int>(Sample::Kind::Error));
static_assert(PTDECODE_SOURCE_MISSED == static_cast<int>(Operation::Source::Missed));

using c::to_c;

ptdecode_sample to_c(const Sample& s) {
  return {static_cast<uint8_t>(s.kind),
          s.length,
          s.flags,
          s.cpu,
          s.pid,
          s.tid,
          s.time,
          s.ip,
          s.target,
          s.period,
          s.payload,
          s.ipc_instructions,
          s.ipc_cycles,
          static_cast<uint64_t>(s.space),
          s.comm.data(),
          s.event.data(),
          s.call_chain.data(),
          reinterpret_cast<const ptdecode_stacked_branch*>(s.branch_stack.data()),
          static_cast<uint32_t>(s.call_chain.size()),
          static_cast<uint32_t>(s.branch_stack.size())};
}

ptdecode_operation to_c(const Operation& o) {
  return {o.pc,
          o.target,
          o.previous_target,
          o.data_address,
          o.physical_address,
          o.events,
          o.timestamp,
          o.context,
          o.source_code,
          o.total_latency,
          o.issue_latency,
          o.translation_latency,
          o.parts,
          static_cast<uint8_t>(o.kind),
          o.subclass,
          static_cast<uint8_t>(o.source),
          o.exception_level,
          o.tag,
          o.non_secure};
}

/// Copies, so that the C++ types can grow while these stay as they are.
template <class From, class To>
const To* convert(std::span<const From> from, std::vector<To>& to) {
  if (to.size() < from.size()) to.resize(from.size());
  std::transform(from.begin(), from.end(), to.begin(), [](const From& element) { return to_c(element); });
  return to.data();
}

template <class Handle, class Element>
ptrdiff_t next(Handle* handle, const Element** batch, ptdecode_error* error) {
  return guarded<ptrdiff_t>(error, -1, [&] {
    required(batch, "batch");
    required(handle, "the reader")->latest = {};
    handle->latest = handle->reader.next_batch();
    *batch = convert(handle->latest, handle->batch);
    return std::ssize(handle->latest);
  });
}

template <class Handle>
int seek(Handle* handle, uint64_t time, ptdecode_error* error) {
  return guarded(error, -1, [&] {
    required(handle, "the reader")->latest = {};
    handle->reader.seek(time);
    return 0;
  });
}

template <class Handle>
int get_guest(const Handle* handle, size_t index, ptdecode_guest* guest, ptdecode_error* error) {
  return guarded(error, -1, [&] {
    if (index >= required(handle, "the reader")->latest.size())
      throw std::invalid_argument("the batch is not that long");
    *required(guest, "guest") = {handle->latest[index].machine_pid, handle->latest[index].vcpu};
    return 0;
  });
}

}  // namespace

struct ptdecode_samples {
  ptdecode_samples(const Trace& trace, const char* itrace, const ptdecode_decode_options& options)
      : reader(trace, {.itrace = itrace != nullptr ? std::optional<std::string>(itrace) : std::nullopt,
                       .decode = decode_options(options, cancel),
                       .ipc = options.ipc != 0}) {}

  std::atomic<bool> cancel = false;
  Samples reader;
  std::span<const Sample> latest;
  std::vector<ptdecode_sample> batch;
};

struct ptdecode_flow {
  ptdecode_flow(const Trace& trace, const ptdecode_decode_options& options)
      : reader(trace, decode_options(options, cancel)) {}

  std::atomic<bool> cancel = false;
  ControlFlow reader;
  std::span<const BlockRun> latest;
  std::vector<ptdecode_run> batch;
  std::vector<ptdecode_block> blocks;
};

ptdecode_samples* ptdecode_samples_new(const ptdecode_trace* trace, const char* itrace,
                                       const ptdecode_decode_options* options, ptdecode_error* error) {
  return guarded<ptdecode_samples*>(error, nullptr, [&] {
    return new ptdecode_samples(required(trace, "trace")->trace, itrace, read_options(options));
  });
}

ptrdiff_t ptdecode_samples_next(ptdecode_samples* samples, const ptdecode_sample** batch, ptdecode_error* error) {
  return next(samples, batch, error);
}

int ptdecode_samples_seek(ptdecode_samples* samples, uint64_t time, ptdecode_error* error) {
  return seek(samples, time, error);
}

int ptdecode_samples_operation(const ptdecode_samples* samples, size_t sample, ptdecode_operation* operation,
                               ptdecode_error* error) {
  return guarded(error, -1, [&] {
    required(operation, "operation");
    if (sample >= required(samples, "the reader")->latest.size()) {
      throw std::invalid_argument("the latest batch has no such sample");
    }
    const Operation* const found = samples->latest[sample].operation;
    if (found != nullptr) *operation = to_c(*found);
    return found != nullptr ? 1 : 0;
  });
}

int ptdecode_samples_guest(const ptdecode_samples* samples, size_t sample, ptdecode_guest* guest,
                           ptdecode_error* error) {
  return get_guest(samples, sample, guest, error);
}

void ptdecode_samples_cancel(ptdecode_samples* samples) {
  if (samples != nullptr) samples->cancel = true;
}

void ptdecode_samples_free(ptdecode_samples* samples) { delete samples; }

ptdecode_flow* ptdecode_flow_new(const ptdecode_trace* trace, const ptdecode_decode_options* options,
                                 ptdecode_error* error) {
  return guarded<ptdecode_flow*>(
      error, nullptr, [&] { return new ptdecode_flow(required(trace, "trace")->trace, read_options(options)); });
}

ptrdiff_t ptdecode_flow_next(ptdecode_flow* flow, const ptdecode_run** batch, ptdecode_error* error) {
  return next(flow, batch, error);
}

int ptdecode_flow_seek(ptdecode_flow* flow, uint64_t time, ptdecode_error* error) { return seek(flow, time, error); }

int ptdecode_flow_guest(const ptdecode_flow* flow, size_t run, ptdecode_guest* guest, ptdecode_error* error) {
  return get_guest(flow, run, guest, error);
}

void ptdecode_flow_cancel(ptdecode_flow* flow) {
  if (flow != nullptr) flow->cancel = true;
}

void ptdecode_flow_free(ptdecode_flow* flow) { delete flow; }

const ptdecode_block* ptdecode_flow_blocks(ptdecode_flow* flow, size_t run, ptdecode_error* error) {
  return guarded<const ptdecode_block*>(error, nullptr, [&] {
    if (run >= required(flow, "flow")->latest.size()) throw std::invalid_argument("the latest batch has no such run");
    return convert(flow->reader.blocks(flow->latest[run]), flow->blocks);
  });
}
