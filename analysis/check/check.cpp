#include "ptdecode/check.h"

#include <algorithm>

#include "analysis/check/verify.h"
#include "analysis/common/slicer.h"
#include "session/phrases.h"
#include "session/pipeline/flow_cursor.h"

namespace ptdecode {
namespace {

CheckResult::Recording describe_recording(const Session& session) {
  const TraceTraits traits = session.traits({});
  const Features& features = session.data().features();
  CheckResult::Recording recording{std::string(traits.has_trace() ? traits.format->name : ""), "", features.arch,
                                   features.cpuid, features.os_release};
  recording.per_cpu = traits.per_cpu;
  recording.timed = traits.timed;
  if (traits.event >= 0) {
    const Event& event = session.data().events()[traits.event];
    recording.event = event.name;
    recording.user = event.attr.exclude_user == 0;
    recording.kernel = event.attr.exclude_kernel == 0;
  }
  return recording;
}

/// Of the session's troubles, adds those for which the result has no members of their own.
void add_troubles(const Session& session, CheckResult& result) {
  for (const Trouble& trouble : session.troubles()) {
    switch (trouble.kind) {
      case Trouble::Kind::Damage:
      case Trouble::Kind::Undecoded: result.damage.push_back(trouble.line()); break;
      case Trouble::Kind::Guess:
      case Trouble::Kind::Note: result.notes.push_back(trouble.line()); break;
      case Trouble::Kind::Lost:
      case Trouble::Kind::Gap:
      case Trouble::Kind::Binary: break;
    }
  }
}

/// Decodes everything, and adds the counts to `result`.
Health decode(Session& session, const CheckOptions& options, CheckResult& result) {
  // All that counts is in the marks between slices.
  Slicer slicer(Flow::kEdgeLimit);
  FlowCursor cursor(session, {.decode = {.jobs = options.jobs, .progress = options.progress},
                              .queues = {.coarse_times = true},
                              .digester = &slicer,
                              .order = MergeOrder::ByThread});
  result.recording.queues = cursor.queue_count();
  while (const Step* step = cursor.next()) {
    if (step->kind != Step::Kind::Mark || step->mark->kind != MarkKind::End) continue;
    result.instructions += step->mark->instructions;
    result.operations += (*step->flow)->operations.size();
  }
  return cursor.health();
}

std::vector<CheckResult::Error> errors_of(const Health& health) {
  std::map<ErrorCode, CheckResult::Error> by_code;
  for (const auto& [code, count] : health.errors) by_code[code].count = count;
  for (const auto& [cause, bytes] : health.lost_bytes) {
    if (bytes != 0) by_code[cause.first].lost_bytes += bytes;
  }
  std::vector<CheckResult::Error> errors;
  errors.reserve(by_code.size());
  for (const auto& [code, error] : by_code) {
    errors.push_back({static_cast<int>(code), describe(code), error.count, error.lost_bytes});
  }
  return errors;
}

CheckResult::Binary from_problem(const BinaryProblem& problem) {
  return {problem.name,  problem.wanted_build_id, problem.found_build_id, problem.tried, 0,
          problem.cause, problem.remedy};
}

std::string misfit_remedy(const Binary& binary) {
  if (binary.name().starts_with("[guest.")) return "supply a copy of the guest's kcore, beside --guestkallsyms FILE";
  if (binary.path().ends_with("/kcore"))
    return fmt::format("{}, after all its code has been loaded", kRecordKernelCode);
  if (binary.is_kernel()) return fmt::format("a kernel patches itself, so {}", kRecordKernelCode);
  if (binary.short_name().starts_with("jitted-") && binary.path().empty()) {
    return "have the JIT compiler log every change of its code, on the recording's clock";
  }
  return "supply the file that ran with --symfs DIR or --binaries DIR";
}

/// A binary that was found and used, in which decoding still failed.
CheckResult::Binary misfit(const Binary& binary) {
  CheckResult::Binary entry{binary.name(), "", binary.build_id()};
  if (!binary.path().empty()) entry.tried.push_back(binary.path());
  entry.cause = "its code does not fit the trace: it is another build, it changed as it ran, or the trace is damaged";
  entry.remedy = misfit_remedy(binary);
  return entry;
}

std::vector<CheckResult::Binary> binaries_of(Session& session, const Health& health) {
  using Key = std::pair<std::string, std::string>;
  std::map<Key, CheckResult::Binary> found;
  for (const BinaryProblem& problem : session.binaries().problems()) {
    found[{problem.name, problem.wanted_build_id}] = from_problem(problem);
  }
  for (const auto& [cause, bytes] : health.lost_bytes) {
    if (cause.second == nullptr || cause.first == ErrorCode::Guest) continue;
    const Binary& binary = static_cast<const Binary*>(cause.second)->original();
    auto entry = found.find({binary.name(), binary.build_id()});
    if (entry == found.end()) entry = found.find({binary.name(), ""});
    if (entry == found.end()) entry = found.emplace(Key{binary.name(), binary.build_id()}, misfit(binary)).first;
    entry->second.lost_bytes += bytes;
  }
  std::vector<CheckResult::Binary> binaries;
  for (auto& [key, binary] : found) {
    // A binary is also asked for when nothing depends on it, as for BTS's stray returns.
    if (binary.lost_bytes != 0 || health.errors.contains(ErrorCode::NoInstruction)) {
      binaries.push_back(std::move(binary));
    }
  }
  if (const std::optional<Trouble> gap = guest_gap_of(health)) {
    CheckResult::Binary& guest =
        binaries.emplace_back(CheckResult::Binary{.name = gap->binary, .cause = gap->cause, .remedy = gap->remedy});
    for (const auto& [cause, bytes] : health.lost_bytes)
      guest.lost_bytes += cause.first == ErrorCode::Guest ? bytes : 0;
  }
  std::ranges::stable_sort(binaries, std::greater(), &CheckResult::Binary::lost_bytes);
  return binaries;
}

}  // namespace

bool CheckResult::ok() const {
  return trace_bytes != 0 && lost_records == 0 && damage.empty() && errors.empty() && binaries.empty() &&
         !(verification && verification->disagreement);
}

CheckResult check(const Trace& trace, const CheckOptions& options) {
  Session& session = session_of(trace);
  CheckResult result{describe_recording(session)};
  result.lost_records = count_lost_records(session.data());
  const Health health = decode(session, options, result);
  add_troubles(session, result);
  result.trace_bytes = health.trace_bytes;
  result.errors = errors_of(health);
  for (const CheckResult::Error& error : result.errors) result.lost_bytes += error.lost_bytes;
  result.lost_bytes = std::min(result.lost_bytes, result.trace_bytes);
  result.binaries = binaries_of(session, health);
  if (options.verify) result.verification = verify(session, queues_to_verify(session));
  return result;
}

}  // namespace ptdecode
