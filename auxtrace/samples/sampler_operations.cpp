// The part of the Sampler for operations that the hardware has sampled itself.
#include <linux/perf_event.h>

#include "auxtrace/samples/sampler.h"

namespace ptdecode {
namespace {

static_assert(sizeof(Operation) % sizeof(u64) == 0);

/// Bits 4 and 3 of a branch's subclass. Older cpus leave them 0.
enum class Linkage : u8 { Unknown, Call, Return, Neither };

Linkage linkage_of(const Operation& branch) { return static_cast<Linkage>(branch.subclass >> 3 & 3); }

u16 sample_flags_of(const Operation& branch) {
  return kBranch | (branch.is_conditional_branch() ? kConditional : 0) |
         (linkage_of(branch) == Linkage::Call ? kCall : 0) | (linkage_of(branch) == Linkage::Return ? kReturn : 0) |
         (branch.had(Operation::kTransactional) ? kInTx : 0);
}

u64 entry_type_of(const Operation& branch) {
  if (linkage_of(branch) == Linkage::Return) return PERF_BR_RET;
  if (linkage_of(branch) == Linkage::Call) return branch.is_indirect_branch() ? PERF_BR_IND_CALL : PERF_BR_CALL;
  return branch.is_conditional_branch() ? PERF_BR_COND : branch.is_indirect_branch() ? PERF_BR_IND : PERF_BR_UNCOND;
}

/// The branch itself, and then the one before it, of which only the target is known.
BatchPart append_branch_entries(const Operation& operation, size_t most, std::vector<BranchEntry>& entries) {
  const size_t begin = entries.size();
  if (operation.kind == Operation::Kind::Branch) {
    const u64 flags = (operation.had(Operation::kMispredicted) ? 1 : 2) |
                      u64{operation.had(Operation::kTransactional)} << 2 | u64{operation.total_latency} << 4 |
                      entry_type_of(operation) << 20 |
                      (operation.had(Operation::kNotTaken) ? BranchEntry::kNotTaken : 0);
    entries.push_back({operation.pc, successor_of(operation), flags});
  }
  if (operation.previous_target != 0 && entries.size() - begin < most)
    entries.push_back({0, operation.previous_target});
  return part_from(begin, entries);
}

}  // namespace

void Sampler::add_operations(Batch& batch, const Mark& mark) {
  const RawSample common = sample_of(SampleKind::AnyOperation);
  if (config_.operations_in_runs) {
    if (!shown_) return;
    batch.keep(*step_->flow);
    batch.operation_runs.push_back({(*step_->flow)->operations_of(mark), common.task, common.cpu, asked_kinds_});
    return;
  }
  const u64 period = operation_period(config_.itrace);
  for (const Operation& operation : (*step_->flow)->operations_of(mark)) {
    OperationKinds kinds = kinds_of(operation) & asked_kinds_;
    if (period != 1 && ++queue_->last_sampled % period != 0) kinds &= ~kinds_if(true, SampleKind::AnyOperation);
    for (; to_skip_ != 0 && kinds != 0; --to_skip_) kinds &= kinds - 1;
    if (kinds == 0 || !shown_) continue;

    const auto words = std::bit_cast<std::array<u64, sizeof(Operation) / sizeof(u64)>>(operation);
    for (const u64 word : words) batch.words.push_back(word);
    const BatchPart carried = part_from(batch.words.size() - words.size(), batch.words);
    const BatchPart branches = config_.itrace.branch_stack
                                   ? append_branch_entries(operation, config_.itrace.branch_stack_size, batch.branches)
                                   : BatchPart{};
    for (; kinds != 0; kinds &= kinds - 1) {
      RawSample& added = batch.samples.emplace_back(common);
      added.words = carried;
      added.branches = branches;
      added.ip = operation.pc;
      added.kind = first_kind_of(kinds);
      added.addr = added.kind == SampleKind::BranchMiss ? operation.target : operation.data_address;
      added.period = added.kind == SampleKind::AnyOperation ? period : 1;
      if (added.kind != SampleKind::SampledBranch) continue;
      added.addr = successor_of(operation);
      added.flags = sample_flags_of(operation);
    }
  }
}

}  // namespace ptdecode
