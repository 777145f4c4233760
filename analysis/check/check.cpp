#include "ptdecode/check.h"

#include <algorithm>

#include "analysis/check/verify.h"
#include "session/pipeline/flow_cursor.h"

namespace ptdecode {
namespace {

CheckResult::Recording describe_recording(const Session& session) {
  static constexpr const char* kFormats[] = {"", "intel_pt", "intel_bts", "cs_etm"};
  const TraceTraits traits = session.traits({});
  const Features& features = session.data().features();
  CheckResult::Recording recording{kFormats[static_cast<size_t>(traits.kind)], "", features.arch, features.cpuid,
                                   features.os_release};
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

std::vector<std::string> damage_of(const Session& session) {
  const PerfData& data = session.data();
  std::vector<std::string> lines = data.warnings();
  if (session.format() != nullptr) {
    for (std::string& line : session.format()->warnings()) lines.push_back(std::move(line));
  } else if (data.aux_info()) {
    lines.push_back("the trace is of type " + std::to_string(data.aux_info()->type) +
                    ", and ptdecode decodes only Intel PT, Intel BTS and CoreSight");
  } else if (!data.aux_buffers().empty()) {
    lines.emplace_back("the trace cannot be decoded: its AUXTRACE_INFO record is missing");
  }
  return lines;
}

u64 count_lost_records(const PerfData& data) {
  u64 lost = 0;
  for (size_t number = 0; number < data.record_count(); ++number) {
    if (data.record_type(number) != PERF_RECORD_LOST) continue;
    ByteReader fields(data.record(number).body);
    fields.skip(sizeof(u64));
    lost += std::min(fields.read<u64>(), kNever - lost);
  }
  return lost;
}

/// Decodes everything, and adds the counts to `result`.
Health decode(Session& session, const CheckOptions& options, CheckResult& result) {
  FlowCursor cursor(session, {.decode = {.jobs = options.jobs, .progress = options.progress}});
  result.recording.queues = cursor.queue_count();
  // BTS records the returns from a kernel that it does not trace. Not finding their code costs nothing.
  const bool stray_returns = cursor.traits().kind == FormatKind::IntelBts && !result.recording.kernel;
  u64 harmless = 0;
  while (const Step* step = cursor.next()) {
    if (step->kind != Step::Kind::Mark) continue;
    const Mark& mark = *step->mark;
    if (mark.kind == MarkKind::End) result.instructions += mark.instructions;
    if (stray_returns && mark.kind == MarkKind::Error && mark.ip >= session.timeline().kernel_start() &&
        static_cast<ErrorCode>(mark.payload) == ErrorCode::NoInstruction) {
      ++harmless;
    }
  }
  Health health = cursor.health();
  if (harmless != 0 && (health.errors[ErrorCode::NoInstruction] -= harmless) == 0) {
    health.errors.erase(ErrorCode::NoInstruction);
  }
  return health;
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

/// A problem's message is "NAME: CAUSE; REMEDY".
CheckResult::Binary from_problem(const BinaryProblem& problem) {
  std::string text = problem.message;
  if (text.starts_with(problem.name + ": ")) text.erase(0, problem.name.size() + 2);
  const size_t split = text.rfind("; ");
  CheckResult::Binary binary{problem.name, problem.wanted_build_id, problem.found_build_id, problem.tried};
  binary.cause = text.substr(0, split);
  if (split != std::string::npos) binary.remedy = text.substr(split + 2);
  return binary;
}

/// A binary that was found and used, in which decoding still failed.
CheckResult::Binary misfit(const Binary& binary) {
  CheckResult::Binary entry{binary.name(), "", binary.build_id()};
  if (!binary.path().empty()) entry.tried.push_back(binary.path());
  entry.cause = "its code does not fit the trace: it is another build, it changed as it ran, or the trace is damaged";
  entry.remedy = binary.is_kernel() ? "a kernel patches itself, so record with perf record --kcore"
                                    : "supply the file that ran with --symfs DIR or --binaries DIR";
  return entry;
}

std::vector<CheckResult::Binary> binaries_of(Session& session, const Health& health) {
  using Key = std::pair<std::string, std::string>;
  std::map<Key, CheckResult::Binary> found;
  for (const BinaryProblem& problem : session.binaries().problems()) {
    found[{problem.name, problem.wanted_build_id}] = from_problem(problem);
  }
  for (const auto& [cause, bytes] : health.lost_bytes) {
    if (cause.second == nullptr) continue;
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
  result.damage = damage_of(session);
  result.lost_records = count_lost_records(session.data());
  const Health health = decode(session, options, result);
  result.trace_bytes = health.trace_bytes;
  result.errors = errors_of(health);
  for (const CheckResult::Error& error : result.errors) result.lost_bytes += error.lost_bytes;
  result.lost_bytes = std::min(result.lost_bytes, result.trace_bytes);
  result.binaries = binaries_of(session, health);
  if (options.verify) result.verification = verify(session, queues_to_verify(session));
  return result;
}

}  // namespace ptdecode
