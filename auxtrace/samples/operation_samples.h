// Which samples a sampled operation gives, and how they carry it.
#pragma once

#include "auxtrace/itrace.h"
#include "auxtrace/samples/sample.h"

namespace ptdecode {

/// A set of the kinds from L1dMiss to AnyOperation. The lowest bit is the first kind.
using OperationKinds = u32;

constexpr OperationKinds kinds_if(bool wanted, SampleKind kind) {
  return OperationKinds{wanted} << (static_cast<int>(kind) - static_cast<int>(SampleKind::L1dMiss));
}

inline SampleKind first_kind_of(OperationKinds kinds) {
  return static_cast<SampleKind>(static_cast<int>(SampleKind::L1dMiss) + std::countr_zero(kinds));
}

/// With `l`, `b` means every branch, as in perf from 6.15 on. Otherwise it means the mispredicted ones, as in 6.1.
inline OperationKinds asked_kinds(const Itrace& itrace) {
  using enum SampleKind;
  return kinds_if(itrace.l1d, L1dMiss) | kinds_if(itrace.l1d, L1dAccess) | kinds_if(itrace.llc, LlcMiss) |
         kinds_if(itrace.llc, LlcAccess) | kinds_if(itrace.tlb, TlbMiss) | kinds_if(itrace.tlb, TlbAccess) |
         kinds_if(itrace.branches && !itrace.branch_stack, BranchMiss) |
         kinds_if(itrace.branches && itrace.branch_stack, SampledBranch) | kinds_if(itrace.remote, RemoteAccess) |
         kinds_if(itrace.memory, Memory) | kinds_if(itrace.instructions || itrace.cycles, AnyOperation);
}

inline OperationKinds kinds_of(const Operation& operation) {
  using enum SampleKind;
  return kinds_if(operation.had(Operation::kL1dMiss), L1dMiss) |
         kinds_if(operation.had(Operation::kL1dAccess), L1dAccess) |
         kinds_if(operation.had(Operation::kLlcMiss), LlcMiss) |
         kinds_if(operation.had(Operation::kLlcAccess), LlcAccess) |
         kinds_if(operation.had(Operation::kTlbMiss), TlbMiss) |
         kinds_if(operation.had(Operation::kTlbAccess), TlbAccess) |
         kinds_if(operation.had(Operation::kMispredicted), BranchMiss) |
         kinds_if(operation.kind == Operation::Kind::Branch, SampledBranch) |
         kinds_if(operation.had(Operation::kRemoteAccess), RemoteAccess) | kinds_if(operation.is_memory(), Memory) |
         kinds_if(true, AnyOperation);
}

/// Every how many operations `i` gives a sample. Time means nothing to the hardware, so a period of it gives all.
inline u64 operation_period(const Itrace& itrace) {
  return itrace.unit == PeriodUnit::Instructions ? std::max<u64>(itrace.period, 1) : 1;
}

constexpr bool has_operation(SampleKind kind) {
  return kind >= SampleKind::L1dMiss && kind <= SampleKind::AnyOperation;
}

/// The sample must have one.
inline Operation operation_of(const Batch& batch, const RawSample& sample) {
  return load<Operation>(bytes_of(batch.words_of(sample)).data());
}

/// Where a branch went, taken or not; 0 if the record does not tell.
inline u64 successor_of(const Operation& branch) {
  return branch.had(Operation::kNotTaken) ? branch.pc + 4 : branch.target;
}

}  // namespace ptdecode
