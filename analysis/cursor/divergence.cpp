#include "analysis/cursor/divergence.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/common/function_name.h"
#include "analysis/cursor/call_ids.h"
#include "analysis/cursor/checkpoints.h"
#include "analysis/cursor/compared_code.h"

namespace ptdecode {
namespace {

constexpr size_t kLinesAfterParting = 4;
constexpr unsigned kMostInstructionsAfterParting = 1000;

/// A thread's number among its parent's children, after those of its ancestors. Unlike its tid, and the order in which
/// threads first run, that does not depend on scheduling.
using Lineage = std::vector<u32>;

std::map<Lineage, const CursorThread*> threads_by_lineage(const Session& session,
                                                          const std::vector<CursorThread>& threads,
                                                          const SampleFilter& filter) {
  std::map<i32, const CursorThread*> traced;
  for (const CursorThread& thread : threads) {
    if (thread.user_end != 0) traced[thread.tid] = &thread;
  }
  std::map<i32, std::pair<i32, u32>> births;  // by tid: its parent, and its number
  std::map<i32, u32> children;
  const PerfData& data = session.data();
  for (size_t number = 0; number < data.record_count(); ++number) {
    if (data.record_type(number) != PERF_RECORD_FORK) continue;
    const auto [pid, parent_pid, tid, parent] = ByteReader(data.record(number).body).read<std::array<i32, 4>>();
    // A thread that has children already is not taken for a child, so that reused tids make no circle.
    if (traced.contains(parent) && parent != tid && !children.contains(tid))
      births.try_emplace(tid, parent, children[parent]++);
  }
  std::map<i32, u32> roots;
  for (const auto& [tid, thread] : traced) {
    if (!births.contains(tid) && filter.passes_task({thread->pid, tid, thread->comm.c_str()}))
      roots.emplace(tid, roots.size());
  }
  std::map<Lineage, const CursorThread*> lineages;
  for (const auto& [tid, thread] : traced) {
    if (!filter.passes_task({thread->pid, tid, thread->comm.c_str()})) continue;
    Lineage lineage;
    i32 ancestor = tid;
    for (; births.contains(ancestor); ancestor = births[ancestor].first) lineage.push_back(births[ancestor].second);
    lineage.push_back(roots.try_emplace(ancestor, roots.size()).first->second);
    lineages[{lineage.rbegin(), lineage.rend()}] = thread;
  }
  return lineages;
}

struct ComparedRun {
  ComparedRun(const Trace& trace, const DivergenceOptions& options, const std::string& function,
              ComparedCode::Units& units)
      : session(session_of(trace)),
        cursor(trace, {options.decode}),
        filter(session,
               {.comms = options.filter.comms, .dsos = options.filter.dsos, .symbols = options.filter.symbols}),
        threads(threads_by_lineage(session, cursor.threads(), filter)),
        code(session, cursor, filter, function, units) {}

  Session& session;
  Cursor cursor;
  SampleFilter filter;
  std::map<Lineage, const CursorThread*> threads;
  ComparedCode code;
};

using ComparedRuns = std::array<ComparedRun*, 2>;

/// The functions that ran.
std::vector<const FunctionInfo*> functions_of(const ComparedRun& run) {
  const std::shared_ptr<Checkpoints> checkpoints = Checkpoints::of(run.session);
  const std::shared_ptr<const ThreadLogs> logs = checkpoints->final_logs();
  std::vector<const FunctionInfo*> functions;
  for (FunctionId id = kAbsences; logs && id < logs->functions; ++id) functions.push_back(&checkpoints->names()[id]);
  return functions;
}

std::string choose_function(const ComparedRuns& runs, const std::string& pattern) {
  std::set<std::string_view> distinct;
  for (const ComparedRun* run : runs) {
    for (const FunctionInfo* function : functions_of(*run)) distinct.insert(function->name);
  }
  const std::vector<std::string_view> names(distinct.begin(), distinct.end());
  const std::vector<std::string_view> chosen = best_matches(pattern, names);
  if (chosen.empty())
    throw CannotAnswer(
        fmt::format("no function named '{}' ran, unless it was inlined{}", pattern, did_you_mean(pattern, names)));
  if (chosen.size() == 1) return std::string(chosen[0]);
  throw CannotAnswer(fmt::format("'{}' names {} functions, such as {} and {}; choose one", pattern, chosen.size(),
                                 chosen[0], chosen[1]));
}

/// Two places that differ only because their binary was built anew are no divergence.
void require_same_build(const ComparedRuns& runs) {
  std::array<const Binary*, 2> binaries{};
  for (const size_t side : {0, 1}) {
    const ComparedCode& code = runs[side]->code;
    const Mapping* const mapping =
        runs[side]->session.timeline().find(static_cast<SpaceId>(code.space()), code.address());
    if (code.state() != ComparedCode::State::Running || mapping == nullptr) return;
    binaries[side] = &binary_of(*mapping);
  }
  if (binaries[0]->short_name() == binaries[1]->short_name() && binaries[0]->build_id() != binaries[1]->build_id()) {
    throw CannotAnswer(fmt::format("the runs have different builds of {}, so their instructions cannot be paired",
                                   binaries[0]->short_name()));
  }
}

Parting::Action action_of(const CursorPlace& last, u64 next) {
  using enum Parting::Action;
  const BasicBlock& block = last.block;
  if (last.address != last_address(block) || last.next != next) return WentOn;
  if (!block.taken) return (block.flags & kConditional) != 0 ? FellThrough : WentOn;
  return (block.flags & kCall) != 0 ? Called : (block.flags & kReturn) != 0 ? Returned : Branched;
}

/// The run's code stands at its first instruction that the other does not have. Its cursor ends on the one before.
Parting::Side describe_side(ComparedRun& run, const CursorThread& thread, bool has_common) {
  ComparedCode& code = run.code;
  Parting::Side side{thread, Parting::Action::WentOn, has_common ? code.last_position() : 0};
  const ComparedCode::State state = code.state();
  const u64 next = code.address();
  for (unsigned count = 0; code.state() == ComparedCode::State::Running && count < kMostInstructionsAfterParting;
       ++count) {
    const NamedCode line = name_code(run.session, code.space(), code.address()).front();
    const auto is_same = [&](const NamedCode& seen) {
      return seen.function == line.function && seen.line == line.line;
    };
    if (std::ranges::none_of(side.lines, is_same)) side.lines.push_back(line);
    if (side.lines.size() == kLinesAfterParting) break;
    code.skip(1);
  }
  run.cursor.seek(thread.id, side.position);
  side.time = run.cursor.place().time;
  if (state == ComparedCode::State::Lost) {
    side.action = Parting::Action::Lost;
  } else if (state == ComparedCode::State::Ended) {
    // How far a thread came before another ended the process is a matter of scheduling.
    const bool ended_itself = thread.end != CursorThread::End::Unknown && thread.end != CursorThread::End::WithProcess;
    side.action = ended_itself ? Parting::Action::Exited : Parting::Action::Stopped;
  } else if (has_common) {
    side.action = action_of(run.cursor.place(), next);
  }
  return side;
}

/// Either thread may be null.
void compare_threads(const ComparedRuns& runs, const std::array<const CursorThread*, 2>& threads, Divergence& result) {
  using enum ComparedCode::State;
  ComparedCode& old_code = runs[0]->code;
  ComparedCode& new_code = runs[1]->code;
  for (const size_t side : {0, 1})
    runs[side]->code.start(threads[side] != nullptr ? *threads[side] : CursorThread{.id = -1});
  Parting parting;
  while (old_code.state() == Running && new_code.state() == Running && old_code.place() == new_code.place()) {
    const unsigned count = std::min(old_code.count(), new_code.count());
    old_code.skip(count);
    new_code.skip(count);
    parting.common += count;
  }
  result.common += parting.common;
  result.threads += parting.common != 0;
  if (old_code.state() == Ended && new_code.state() == Ended) return;
  require_same_build(runs);
  for (const size_t side : {0, 1}) {
    if (threads[side] != nullptr) parting.sides[side] = describe_side(*runs[side], *threads[side], parting.common != 0);
  }
  if (parting.common != 0) parting.stack = name_stack(runs[0]->session, runs[0]->cursor);
  result.partings.push_back(std::move(parting));
}

}  // namespace

Divergence find_divergence(const Trace& old_run, const Trace& new_run, const DivergenceOptions& options) {
  Divergence result;
  ComparedCode::Units units;
  ComparedRun before(old_run, options, result.function, units);
  ComparedRun after(new_run, options, result.function, units);
  const ComparedRuns runs{&before, &after};
  if (is_cancelled(options.decode)) return result;
  if (!options.function.empty()) result.function = choose_function(runs, options.function);

  std::map<Lineage, std::array<const CursorThread*, 2>> pairs;
  for (const size_t side : {0, 1}) {
    for (const auto& [lineage, thread] : runs[side]->threads) pairs[lineage][side] = thread;
  }
  for (const auto& [lineage, threads] : pairs) compare_threads(runs, threads, result);
  if (is_cancelled(options.decode)) return {};
  if (result.common == 0 && result.partings.empty())
    throw CannotAnswer("neither run has an instruction in user space that was chosen");

  // A thread that only one run has was made by one that diverged before.
  std::ranges::stable_sort(result.partings, {}, [](const Parting& parting) {
    return std::tuple(!parting.is_divergence(), parting.common == 0, parting.sides[0].time);
  });
  if (result.partings.empty() || result.partings[0].common == 0) return result;
  for (const size_t index : {0, 1}) {
    Parting::Side& side = result.partings[0].sides[index];
    Cursor& cursor = runs[index]->cursor;
    cursor.seek(side.thread.id, side.position);
    const std::string_view function = result.function.empty() ? cursor.place().function : result.function;
    side.call_id = id_of_call_at(runs[index]->session, options.decode, side.thread.id, side.position, function);
  }
  return result;
}

}  // namespace ptdecode
