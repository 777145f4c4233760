// Samples, in batches that can be formatted or counted on any thread.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "auxtrace/merge/step.h"

namespace ptdecode {

/// Up to AnyOperation, in the order in which perf lists the events that it synthesizes.
enum class SampleKind : u8 {
  Branch,
  Instruction,
  Cycle,
  Transaction,
  Ptwrite,  ///< `payload`
  Cbr,      ///< `payload` is the packet's
  Psb,      ///< `payload` is the offset
  Mwait,    ///< `payload` is the packet's, as for the next
  Pwre,
  Exstop,
  Pwrx,
  Event,          ///< `words`: type, vector, n, then n pairs of type and value
  InterruptFlag,  ///< `payload` bit 0 is the new flag; bit 1 says that the branch to `addr` changed it
  L1dMiss,        ///< these, up to AnyOperation, are of a sampled operation: see operation_samples.h
  L1dAccess,
  LlcMiss,
  LlcAccess,
  TlbMiss,
  TlbAccess,
  BranchMiss,
  SampledBranch,
  RemoteAccess,
  Memory,
  AnyOperation,
  Pebs,      ///< of recorded event `event`; `words`: pairs of (block type << 8 | item id) and value
  Recorded,  ///< record number `payload`, a sample of event `event`
  Sideband,  ///< record number `payload`, of any other type
  Error,     ///< ErrorCode `payload` at `ip`; `addr` is its offset in the file
};

struct BranchEntry {
  static constexpr u64 kNotTaken = u64{1} << 33;  ///< a flag

  u64 from = 0;
  u64 to = 0;
  u64 flags = 0;  ///< as in perf_branch_entry
};

/// A part of an array, such as one of a batch's.
struct BatchPart {
  u32 begin = 0;
  u32 size = 0;
};

/// All from `begin` on.
template <class T>
BatchPart part_from(size_t begin, const std::vector<T>& all) {
  return {static_cast<u32>(begin), static_cast<u32>(all.size() - begin)};
}

struct RawSample {
  SampleKind kind = SampleKind::Branch;
  bool exact_ip = false;  ///< ptwrite, exstop, evt: the trace gave the address
  u8 length = 0;          ///< of the instruction at `ip`; 0 if unknown
  Isa isa = Isa::X64;     ///< meaningful with a length
  u16 flags = 0;
  u16 event = 0;
  i32 cpu = -1;
  u32 depth = 0;  ///< frames on the thread's call stack, after a branch; set if depths were asked for
  Task task;
  u64 time = 0;  ///< nanoseconds; 0 if the trace has none
  u64 ip = 0;
  u64 addr = 0;
  u64 period = 1;
  u64 payload = 0;
  u64 ipc_instructions = 0;
  u64 ipc_cycles = 0;  ///< 0 if this sample has no IPC
  BatchPart chain;     ///< in `words`: `ip` and then return addresses, with perf's PERF_CONTEXT_* markers
  BatchPart branches;  ///< newest first
  BatchPart words;
};

/// Branch samples in bulk: one for each taken edge in [begin, end) whose flags pass the batch's filter. `*end` can
/// be read: a taken edge goes to the block of the edge after it.
struct BranchRun {
  const Edge* begin = nullptr;
  const Edge* end = nullptr;
  const Layout* layout = nullptr;
  u64 time = 0;  ///< nanoseconds
  i32 cpu = -1;
  u16 ambient = 0;         ///< flags to add to each branch's own
  u32 samples_before = 0;  ///< its place among the batch's `samples`

  // If the batch has depths: the call stack's before the first edge, and where those after each edge start in `depths`.
  u32 depth = 0;
  u32 first_depth = 0;

  // Of the first edge, which then is a sample. No other has an IPC.
  u64 ipc_instructions = 0;
  u64 ipc_cycles = 0;
};

/// The samples of operations in bulk, for a consumer that only counts them: one for each of `kinds` that an operation
/// has. They have no time, and no place among the batch's other samples.
struct OperationRun {
  std::span<const Operation> operations;
  Task task;
  i32 cpu = -1;
  u32 kinds = 0;  ///< OperationKinds
};

/// Consecutive samples of the merged stream.
struct Batch {
  std::vector<RawSample> samples;
  std::vector<BranchRun> runs;
  std::vector<OperationRun> operation_runs;  ///< only with SamplerConfig::operations_in_runs
  std::vector<u64> words;
  std::vector<BranchEntry> branches;
  std::vector<u32> depths;  ///< empty, or one for each edge of the runs; set only for calls and returns
  std::vector<std::shared_ptr<const Flow>> flows;  ///< keeps the runs alive
  Blocks blocks;
  u16 branch_filter = 0;  ///< see Itrace::branch_filter
  size_t run_edges = 0;

  std::span<const u64> chain_of(const RawSample& s) const { return {words.data() + s.chain.begin, s.chain.size}; }
  std::span<const u64> words_of(const RawSample& s) const { return {words.data() + s.words.begin, s.words.size}; }
  std::span<const BranchEntry> branches_of(const RawSample& s) const {
    return {branches.data() + s.branches.begin, s.branches.size};
  }

  void keep(const std::shared_ptr<const Flow>& flow) {
    if (!flows.empty() && flows.back() == flow) return;
    if (std::ranges::find(flows, flow) == flows.end()) flows.push_back(flow);
  }

  bool empty() const { return samples.empty() && runs.empty() && operation_runs.empty(); }

  /// Roughly the lines that it prints as.
  size_t weight() const {
    return samples.size() + weight_of(run_edges) + words.size() + branches.size() / 2 + 32 * operation_runs.size();
  }
  size_t weight_of(size_t edges) const { return branch_filter != 0 ? edges / 8 : edges / 2; }

  bool passes(u16 flags) const { return branch_filter == 0 || (flags & branch_filter) != 0; }

  /// For a call or a return.
  u32 depth_after(const BranchRun& run, const Edge* edge) const { return depths[run.first_depth + (edge - run.begin)]; }

  /// Calls `on_sample` and `on_run` in the stream's order.
  template <class OnSample, class OnRun>
  void visit(OnSample&& on_sample, OnRun&& on_run) const {
    size_t next = 0;
    for (const BranchRun& run : runs) {
      for (; next < run.samples_before; ++next) on_sample(samples[next]);
      on_run(run);
    }
    for (; next < samples.size(); ++next) on_sample(samples[next]);
  }

  /// Calls `on_sample` for each branch of a run: the simple way, for consumers with no faster one.
  template <class OnSample>
  void expand(const BranchRun& run, OnSample&& on_sample) const {
    RawSample sample;
    sample.cpu = run.cpu;
    sample.task = run.layout->task();
    sample.time = run.time;
    sample.depth = run.depth;
    sample.ipc_instructions = run.ipc_instructions;
    sample.ipc_cycles = run.ipc_cycles;
    for (const Edge* edge = run.begin; edge != run.end; ++edge) {
      if (!edge->taken()) continue;
      if (!depths.empty() && (flags_of(edge->kind()) & (kCall | kReturn)) != 0) sample.depth = depth_after(run, edge);
      const Block& block = blocks[*edge];
      sample.flags = flags_of(block.kind) | run.ambient;
      if (!passes(sample.flags)) continue;
      sample.ip = run.layout->branch_address(block);
      sample.addr = run.layout->address(blocks[edge[1]]);
      sample.length = block.size - block.last();
      sample.isa = block.isa();
      on_sample(static_cast<const RawSample&>(sample));
      sample.ipc_instructions = sample.ipc_cycles = 0;
    }
  }

  template <class OnSample>
  void for_each(OnSample&& on_sample) const {
    visit(on_sample, [&](const BranchRun& run) { expand(run, on_sample); });
  }

  void clear() {
    samples.clear();
    runs.clear();
    operation_runs.clear();
    words.clear();
    branches.clear();
    depths.clear();
    flows.clear();
    run_edges = 0;
  }
};

}  // namespace ptdecode
