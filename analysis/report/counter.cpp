#include "analysis/report/counter.h"

#include <utility>

#include "analysis/common/call_chain.h"

namespace ptdecode::report {
namespace {

// The shortcuts start few, since a sparse report should not pay for clearing memory.
constexpr size_t kFewestShortcuts = 1 << 10;
constexpr size_t kMostShortcuts = 1 << 16;

// In a perf_branch_entry's flags.
constexpr u64 kPredictionBits = 3;
constexpr u64 kCycleBits = 0xffff0;

}  // namespace

Counter::Counter(const Plan& plan, const Timeline& timeline, const EventList& events, const SampleFilter& filter)
    : plan_(plan),
      timeline_(timeline),
      events_(events),
      filter_(filter),
      symbolizer_(timeline),
      sources_(events.events().size()),
      shortcuts_(kFewestShortcuts) {}

Place Counter::place_of(const Task& task, u64 address, Role role) {
  const bool named = plan_.has(Field::Symbol) || plan_.has_graphs();
  const bool resolved = named || plan_.has(Field::Srcline) || filter_.tests_code();
  const Location location = resolved ? symbolizer_.resolve(task, address) : symbolizer_.locate(task, address);
  const bool nameless = named && !location.symbol;

  Place place;
  place.binary = location.mapping != nullptr ? &location.binary()->original() : nullptr;
  place.symbol = location.symbol;
  place.kernel = address >= timeline_.kernel_start();
  place.guest = task.machine != kHost;
  place.shown = role == Role::BranchEnd || !filter_.tests_code() || filter_.passes_code(address, location);
  // In perf's text, frames and branches without a symbol are told apart by their run-time addresses.
  const bool by_address = nameless && role != Role::Self && plan_.is_text();
  place.named_by_address = by_address && role != Role::BranchEnd;
  if (nameless || plan_.has(Field::Srcline)) place.offset = location.offset;
  if (by_address || plan_.has(Field::Address)) place.address = address;
  return place;
}

/// With inlined functions, a frame is several places, and any other address is in the innermost function.
Counter::Path Counter::extend_slowly(Path path, const Task& task, u64 address, Role role) {
  const Place real = place_of(task, address, role);
  if (!plan_.inlines || !real.symbol) return tally_.extend(path, real);
  const u64 offset = symbolizer_.locate(task, address).offset;
  const std::vector<SourceLine> lines = real.binary->lines(role == Role::Caller ? offset - 1 : offset);
  for (size_t level = 0; level + 1 < lines.size(); ++level) {
    Place inlined = real;
    if (!lines[level].function.empty()) inlined.symbol.name = lines[level].function;
    path = tally_.extend(path, inlined);
    if (role == Role::Self || role == Role::BranchEnd) return path;
  }
  return tally_.extend(path, real);
}

inline Counter::Path Counter::extend(Path path, const Task& task, u64 address, Role role) {
  const u64 hash = mix(0, address + (task.space << 20) + (u64{path} << 29));
  Shortcut& shortcut = shortcuts_[hash >> 40 & (shortcuts_.size() - 1)];
  if (shortcut.address != address || shortcut.space != task.space || shortcut.from != path) [[unlikely]] {
    shortcut = {address, task.space, path, extend_slowly(path, task, address, role)};
    ++misses_;
  }
  return shortcut.to;
}

Counter::Path Counter::start(u32 event, const Task& task, i32 cpu) {
  Source& source = sources_[event];
  if (source.task == task && source.cpu == cpu) return source.path;

  Who who{.event = event, .shown = filter_.passes_task(task)};
  if (who.shown) {
    threads_.emplace(event, task.tid);
    if (plan_.has(Field::Comm)) who.comm = task.comm;
    if (plan_.has(Field::Thread) || (plan_.has(Field::Comm) && task.comm == nullptr)) who.tid = task.tid;
    if (plan_.has(Field::Process)) who.pid = task.pid;
    if (plan_.has(Field::Cpu)) who.cpu = cpu;
  }
  source = {task, cpu, tally_.start(who)};
  return source.path;
}

void Counter::count_branch_stack(const Batch& batch, const RawSample& sample, u32 event, Path start) {
  if (filter_.tests_code() && !filter_.passes_code(sample.ip, symbolizer_.resolve(sample.task, sample.ip))) {
    tally_[tally_.start({.event = event, .shown = false})] += {sample.branches.size, sample.branches.size};
    return;
  }
  const u64 wanted = (plan_.has(Field::Cycles) ? kCycleBits : 0) | (plan_.has(Field::Mispredict) ? kPredictionBits : 0);
  for (const BranchEntry& branch : batch.branches_of(sample)) {
    Path path = extend(start, sample.task, branch.from, Role::BranchEnd);
    path = extend(path, sample.task, branch.to, Role::BranchEnd);
    if ((branch.flags & wanted) != 0) path = tally_.extend(path, {.address = branch.flags & wanted});
    tally_[path] += {1, 1};
  }
}

/// A key of data leaves out the operations that have no value for it.
void Counter::count_operation(const RawSample& sample, const Operation& operation, u32 event) {
  std::optional<DataPlace> data;
  for (const Key& key : plan_.keys) {
    if (!is_of_operation(key.field)) continue;
    if (data_mask_of(key.field) != 0 && !operation.has(Operation::kDataAddress)) return;
    if (key.field == Field::Source && operation.kind != Operation::Kind::Load) return;
    if (!data) data.emplace();
    data->address |= operation.data_address & data_mask_of(key.field);
    if (key.field == Field::Source) data->source = operation.source;
    if (key.field == Field::OperationKind) data->kind = operation.kind;
  }
  Path path = extend(start(event, sample.task, sample.cpu), sample.task, sample.ip, Role::Self);
  if (data) path = tally_.extend(path, data->pack());
  tally_[path] += {1, operation.total_latency};
  tally_.figures(path).add(operation);
}

void Counter::count_sample(const Batch& batch, const RawSample& sample) {
  const i32 event = events_.index_of(sample);
  if (event < 0) return;
  Path path = start(event, sample.task, sample.cpu);
  if (plan_.branches) return count_branch_stack(batch, sample, event, path);

  path = extend(path, sample.task, sample.ip, Role::Self);
  if (sample.chain.size != 0 && plan_.uses_chains()) {
    collect_frames(batch, sample, events_.events()[event].attr, plan_.max_stack, frames_);
    for (size_t index = 0; index < frames_.size(); ++index) {
      path = extend(path, sample.task, frames_[index], index == 0 ? Role::Frame : Role::Caller);
    }
  }
  tally_[path] += {1, sample.period};
}

/// Moves the counts of blocks into the tally. They all ran in the same setting as `run`.
void Counter::credit_blocks(const Batch& batch, const BranchRun& run) {
  const Task& task = run.layout->task();
  const Path path = start(events_.index_of(SampleKind::Branch), task, run.cpu);
  for (const Edge edge : taken_) {
    const u64 times = std::exchange(times_taken_[edge.block_index()], 0);
    const Block& block = batch.blocks[edge];
    if (!batch.passes(flags_of(block.kind) | run.ambient)) continue;
    tally_[extend(path, task, run.layout->branch_address(block), Role::Self)] += {times, times};
  }
  taken_.clear();
}

void Counter::count_runs(const Batch& batch) {
  for (auto run = batch.runs.begin(); run != batch.runs.end(); ++run) {
    for (const Edge edge : std::span(run->begin, run->end)) {
      const u32 index = edge.block_index();
      if (index >= times_taken_.size()) [[unlikely]] {
        times_taken_.resize(2 * size_t{index} + 1);
      }
      // Whether a branch is taken cannot be predicted, so only the rare first time is tested for.
      const u32 before = times_taken_[index];
      const u32 taken = edge.taken() ? 1 : 0;
      times_taken_[index] = before + taken;
      if (before < taken) [[unlikely]] {
        taken_.push_back(edge);
      }
    }
    const auto next = run + 1;
    const bool same_setting = next != batch.runs.end() && next->layout == run->layout && next->cpu == run->cpu &&
                              next->ambient == run->ambient;
    if (!same_setting) credit_blocks(batch, *run);
  }
}

void Counter::count_operation_run(const OperationRun& run) {
  std::array<Path, std::numeric_limits<OperationKinds>::digits> starts{};
  OperationKinds started = 0;
  for (const Operation& operation : run.operations) {
    for (OperationKinds kinds = kinds_of(operation) & run.kinds; kinds != 0; kinds &= kinds - 1) {
      const int bit = std::countr_zero(kinds);
      if ((started >> bit & 1) == 0) {
        started |= OperationKinds{1} << bit;
        starts[bit] = start(events_.index_of(first_kind_of(kinds)), run.task, run.cpu);
      }
      tally_[extend(starts[bit], run.task, operation.pc, Role::Self)] += {1, 1};
    }
  }
}

void Counter::count(const Batch& batch) {
  if (plan_.operations) {
    for (const RawSample& sample : batch.samples) {
      if (has_operation(sample.kind)) count_operation(sample, operation_of(batch, sample), events_.index_of(sample));
    }
  } else {
    for (const RawSample& sample : batch.samples) count_sample(batch, sample);
  }
  for (const OperationRun& run : batch.operation_runs) count_operation_run(run);
  if (!plan_.branches && events_.index_of(SampleKind::Branch) >= 0) count_runs(batch);
  if (misses_ > 2 * shortcuts_.size() && shortcuts_.size() < kMostShortcuts) {
    shortcuts_.assign(4 * shortcuts_.size(), {});
    misses_ = 0;
  }
}

}  // namespace ptdecode::report
