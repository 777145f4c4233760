#include "analysis/counts/sampled_counter.h"

#include <algorithm>

#include "analysis/common/operations.h"
#include "analysis/common/symbolizer.h"
#include "analysis/counts/resolver.h"
#include "ptdecode/errors.h"
#include "session/session.h"

namespace ptdecode::counts {
namespace {

constexpr u64 kA64Size = 4;
constexpr u64 kLongestStraightCode = 64 << 10;

/// 0 unless it is an instruction that gives a branch record. A system call does not, and execution goes on after it.
u16 branch_flags_at(Bytes code, u64 offset) {
  const BranchKind kind = decode_arm(code, Isa::A64, offset).kind;
  return kind == BranchKind::Syscall || kind == BranchKind::Interrupt ? 0 : flags_of(kind);
}

/// The first branch instruction from `start` on; nothing if the code cannot be had.
std::optional<CodeOffset> next_branch(CodeOffset start) {
  const Bytes code = start.binary->bytes(start.offset);
  for (u64 at = 0; at + kA64Size <= std::min<u64>(code.size(), kLongestStraightCode); at += kA64Size) {
    if (branch_flags_at(code.subspan(at), start.offset + at) != 0) return CodeOffset{start.binary, start.offset + at};
  }
  return std::nullopt;
}

CodeOffset offset_at(const Location& location) {
  return location.binary() != nullptr ? CodeOffset{&location.binary()->original(), location.offset} : CodeOffset{};
}

struct EdgeSamples {
  u64 all = 0;
  u64 mispredicted = 0;
};

using SampledEdges = std::map<std::pair<CodeOffset, CodeOffset>, EdgeSamples>;

SampledEdges collect_edges(Session& session, const DecodeOptions& decode, const Filter& filter) {
  SampledEdges edges;
  Symbolizer symbolizer(session.timeline());
  bool has_branches = false;
  bool has_others = false;
  for_each_operation(session, decode, filter, false, [&](const RawSample& sample, const Operation& operation) {
    const bool branch = operation.kind == Operation::Kind::Branch;
    (branch ? has_branches : has_others) = true;
    const bool speculative = operation.has(Operation::kEvents) && !operation.had(Operation::kRetired);
    if (!branch || speculative) return;
    const CodeOffset from = offset_at(symbolizer.locate(sample.task, operation.pc));
    if (from.binary == nullptr) return;
    EdgeSamples& samples = edges[{from, offset_at(symbolizer.locate(sample.task, successor_of(operation)))}];
    ++samples.all;
    samples.mispredicted += u64{operation.had(Operation::kMispredicted)};
  });
  if (has_others && !has_branches) {
    throw CannotAnswer("none of the sampled operations is a branch; record with branch_filter=1, or with no filter");
  }
  return edges;
}

void warn_of_bias(Session& session) {
  const i32 event = session.traits({}).event;
  if (event < 0) return;
  const perf_event_attr& attr = session.data().events()[event].attr;
  if ((attr.config1 & ~u64{Operation::kRetired}) == 0 && attr.config2 == 0) return;
  session.warn({Trouble::Kind::Guess,
                "only operations with some events or latency were sampled, so the counts are biased",
                "record without event_filter and min_latency"});
}

}  // namespace

std::vector<BinaryCounts> count_sampled_branches(Session& session, const DecodeOptions& decode, const Filter& filter) {
  warn_of_bias(session);
  Resolver resolver;
  u64 misfits = 0;
  for (const auto& [ends, samples] : collect_edges(session, decode, filter)) {
    const auto& [from, to] = ends;
    // The code tells calls from returns, which the records of most cpus do not.
    const Bytes code = from.binary->bytes(from.offset);
    const u16 flags = branch_flags_at(code, from.offset);
    if (flags == 0 && !code.empty()) {
      misfits += samples.all;
      continue;
    }
    resolver.add_branch(from, to, flags, samples.all, samples.mispredicted);
    if (to.binary == nullptr) continue;
    if (const std::optional<CodeOffset> last = next_branch(to)) resolver.add_range(to, *last, false, samples.all);
  }
  if (misfits != 0) {
    session.warn({Trouble::Kind::Guess,
                  std::to_string(misfits) + " sampled branches are left out, because their code has no branch there",
                  "supply the files that ran"});
  }
  return resolver.finish();
}

}  // namespace ptdecode::counts
