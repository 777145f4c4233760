#include "analysis/survey/survey.h"

#include <algorithm>

#include "analysis/calls/function_choice.h"
#include "analysis/stacks/tracker.h"
#include "analysis/stacks/tree_builder.h"

namespace ptdecode {
namespace {

// For all threads together. docs/page.md has these.
constexpr size_t kMostRows = 20'000;
constexpr size_t kMostTopDown = 60'000;
constexpr size_t kMostBottomUp = 30'000;
constexpr size_t kMostEdges = 50'000;
constexpr size_t kMostHotLines = 4'000;
constexpr size_t kMostSlices = 80'000;

/// Each function that is explained costs a decode, so a long trace gets fewer.
constexpr u64 kLeastExplained = 4;
constexpr u64 kMostExplained = 24;
constexpr u64 kExplainedInstructions = 600'000'000;

size_t scaled(size_t most, double room) { return static_cast<size_t>(static_cast<double>(most) * room); }

/// The threads and processes share about as much room again, by their instructions.
double room_of(const ThreadChoice& choice, const ThreadChoice& all) {
  if (choice.kind == ThreadChoice::Kind::All) return 1;
  return 0.01 + 0.25 * static_cast<double>(choice.instructions) / static_cast<double>(all.instructions);
}

/// One decode's tables and trees.
class GroupCosts {
 public:
  GroupCosts(Session& session, Survey& survey, const SurveyOptions& options, bool inlines)
      : survey_(survey), options_(options), tables_(survey.groups), trees_(survey.groups, survey.names) {
    StackTracker tracker(session, survey.names, options.decode, options.filter, {.inlines = inlines});
    tracker.run({&tables_, &trees_});
    survey.health = tracker.health();
    for (u32 group = 0; group < survey.groups.size(); ++group) {
      if (trees_[group].overflowed()) warn_of_full_tree(session);
    }
  }

  CallTable table_of(const ThreadChoice& choice) {
    CallTable table;
    for (const u32 group : choice.groups) table.merge(tables_[group]);
    return table;
  }

  SurveyedCosts of(const ThreadChoice& choice, double room) {
    SurveyedCosts costs;
    add_functions(table_of(choice), scaled(kMostRows, room), costs);
    CallTree merged;
    CallTree& tree = choice.groups.size() == 1 ? trees_[choice.groups.front()].tree() : merged;
    for (size_t index = 0; index < choice.groups.size() && &tree == &merged; ++index) {
      merged.merge(trees_[choice.groups[index]].tree(), merged.root());
    }
    tree.sort(survey_.names);
    costs.top_down = top_down(tree);
    costs.edges = call_edges(costs.top_down);
    costs.edge_count = costs.edges.size();
    costs.edges.resize(std::min(costs.edge_count, scaled(kMostEdges, room)));
    if (options_.max_stack != 0) {
      merged = tree.truncated(options_.max_stack, outer_frames(survey_.names));
      merged.sort(survey_.names);
      costs.top_down = top_down(merged);
    }

    std::vector<bool> listed(survey_.names.size());
    for (const auto& [id, row] : costs.functions) listed[id] = true;
    costs.bottom_up = bottom_up(costs.top_down, scaled(kMostBottomUp, room), listed);
    costs.top_down.keep_widest(scaled(kMostTopDown, room), [&](FunctionId id) -> bool { return listed[id]; });
    return costs;
  }

 private:
  void add_functions(const CallTable& table, size_t most, SurveyedCosts& costs) const {
    costs.sums = table.profile(survey_.names, survey_.timed);
    costs.sums.functions = {};
    for (FunctionId id = kAbsences; id < table.rows().size(); ++id) {
      std::optional<FunctionCalls> row = table.calls_of(survey_.names, id);
      if (!row) continue;
      costs.calls += row->calls;
      costs.functions.emplace_back(id, std::move(*row));
    }
    const Cost all{costs.sums.instructions, costs.sums.duration};
    const auto key = [&](const std::pair<FunctionId, FunctionCalls>& each) {
      const double share = share_of({each.second.total_instructions, each.second.total}, all);
      return std::pair(-share, survey_.names[each.first].order());
    };
    std::ranges::sort(costs.functions, {}, key);
    costs.function_count = costs.functions.size();
    costs.functions.resize(std::min(costs.function_count, most));
  }

  Survey& survey_;
  const SurveyOptions& options_;
  PerGroup<CallTable> tables_;
  PerGroup<TreeBuilder> trees_;
};

/// Those that were asked for, and then those that stand out.
std::vector<std::string> functions_to_explain(const Survey& survey, const CallTable& table,
                                              const SurveyOptions& options) {
  const u64 instructions = std::max<u64>(survey.groups.choices().front().instructions, 1);
  const u64 most = std::clamp(kExplainedInstructions / instructions, kLeastExplained, kMostExplained);
  std::vector<std::string_view> all;
  for (FunctionId id = kAbsences; id < survey.names.size(); ++id) all.emplace_back(survey.names[id].name);
  std::ranges::sort(all);
  std::vector<std::string> functions;
  const auto add = [&](std::string_view name) {
    if (std::ranges::count(functions, name) == 0) functions.emplace_back(name);
  };
  for (const std::string& pattern : options.functions) {
    const std::vector<std::string_view> matches = best_matches(pattern, all);
    if (matches.empty()) throw_never_ran(pattern, survey.names);
    std::ranges::for_each(matches, add);
    if (functions.size() > kMostExplained) {
      throw BadOption("the causes of at most " + std::to_string(kMostExplained) + " functions can be asked for");
    }
  }
  std::ranges::for_each(functions_with_slow_calls(table, survey.names, most), add);
  return functions;
}

u64 frames_in(const CallTable& table) {
  u64 count = 0;
  for (const CallTable::Row& row : table.rows()) count += std::reduce(row.arrivals.begin(), row.arrivals.end());
  return count;
}

}  // namespace

Survey::Survey(const Trace& trace, const SurveyOptions& options)
    : names(options.filter),
      groups(session_of(trace), names, options.decode, options.filter),
      timed(session_of(trace).traits({}).timed) {
  Session& session = session_of(trace);
  const ThreadChoice& all = groups.choices().front();
  GroupCosts real(session, *this, options, false);
  std::optional<GroupCosts> inlined(std::in_place, session, *this, options, true);
  const CallTable table = real.table_of(all);
  const CallTable inlined_table = inlined->table_of(all);
  if (frames_in(inlined_table) == frames_in(table)) inlined.reset();

  for (const std::string& function : functions_to_explain(*this, table, options)) {
    const bool was_called = !table.profile(names, timed, function).functions.empty();
    const Histogram durations = (was_called ? table : inlined_table).durations(names, function);
    if (durations.count() == 0) continue;
    slow_calls.push_back(explain_slow_calls(trace, options.decode, options.filter, function, durations));
  }
  std::erase_if(slow_calls, [](const SlowCalls& slow) { return slow.calls.empty(); });

  HotLines lines(session.blocks().blocks(), names, groups);
  const auto timelines = make_timeline_recorder(names, slow_calls, scaled(kMostSlices, options.room));
  StackTracker(session, names, options.decode, options.filter, {.inlines = inlined.has_value(), .every_block = true})
      .run({&lines, timelines.get()});
  lines.locate();

  for (const ThreadChoice& choice : groups.choices()) {
    const double room = options.room * room_of(choice, all);
    SurveyedThreads& surveyed =
        threads.emplace_back(SurveyedThreads{choice, real.of(choice, inlined ? room / 2 : room)});
    if (inlined) surveyed.inlined = inlined->of(choice, room / 2);
    std::tie(surveyed.lines, surveyed.line_count) = lines.hottest(choice, scaled(kMostHotLines, room));
  }
}

}  // namespace ptdecode
