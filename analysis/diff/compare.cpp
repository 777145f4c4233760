#include "analysis/diff/compare.h"

#include <fmt/core.h>

#include "analysis/common/function_name.h"
#include "analysis/diff/source_rows.h"

namespace ptdecode::diffing {
namespace {

MeasuredRuns measure_both(const OldAndNew<Session*>& sessions, const DiffOptions& options, bool inlines) {
  MeasuredRuns runs;
  for (const Side side : kSides) {
    try {
      side_of(runs, side) =
          std::make_unique<MeasuredRun>(*side_of(sessions, side), side_of(options.decode, side), options, inlines);
    } catch (const CannotAnswer& error) {
      throw CannotAnswer(fmt::format("{}: {}", side == kOld ? "old" : "new", error.what()));
    }
  }
  return runs;
}

std::vector<std::string_view> names_in(const MeasuredRuns& runs) {
  std::set<std::string_view> names;
  for (const Side side : kSides) {
    const MeasuredRun& run = *side_of(runs, side);
    for (const FunctionId id : run.functions) names.insert(run.names[id].name);
  }
  return {names.begin(), names.end()};
}

/// Fills a Difference from two measured runs.
class DifferenceMaker {
 public:
  DifferenceMaker(const MeasuredRuns& runs, const DiffOptions& options) : runs_(runs), options_(options), pairs_(runs) {
    difference_.timed = runs.before->timed && runs.after->timed;
    difference_.has_latencies = runs.before->timed == runs.after->timed;
    difference_.order = options.order;
    if (!options.function.empty()) choose(best_matches(options.function, names_in(runs)));
  }

  Difference make() {
    for (const OldAndNew<size_t>& pair : pairs_.functions().all()) add_function(pair);
    if (chosen_ && difference_.functions.empty())
      throw CannotAnswer(fmt::format("'{}' ran, but not where the filters pass", options_.function));
    add_source_rows(runs_, pairs_, chosen_, difference_);
    sort_rows(difference_.functions, &Difference::FunctionRow::self);
    sort_rows(difference_.inlined, &Difference::InlinedRow::time);
    sort_rows(difference_.lines, &Difference::LineRow::time);
    if (options_.stacks) add_frames();
    return std::move(difference_);
  }

 private:
  /// A function is chosen on both sides, also if its name fits on only one.
  void choose(const std::vector<std::string_view>& fitting) {
    const std::set<std::string_view> names(fitting.begin(), fitting.end());
    chosen_.emplace();
    for (const OldAndNew<size_t>& pair : pairs_.functions().all()) {
      const auto name_on = [&](Side side) {
        const size_t function = side_of(pair, side);
        return function != Pairing::kNone ? std::string_view(side_of(runs_, side)->info_of(function).name) : "";
      };
      if (!names.contains(name_on(kOld)) && !names.contains(name_on(kNew))) continue;
      for (const Side side : kSides) {
        if (!name_on(side).empty()) side_of(*chosen_, side).insert(name_on(side));
      }
    }
  }

  bool is_chosen(Side side, const FunctionInfo& info) const {
    return !chosen_ || side_of(*chosen_, side).contains(info.name);
  }

  void add_function(const OldAndNew<size_t>& pair) {
    Difference::FunctionRow row;
    for (const Side side : kSides) {
      if (side_of(pair, side) == Pairing::kNone) continue;
      const FunctionInfo& info = side_of(runs_, side)->info_of(side_of(pair, side));
      if (!info.shown || !is_chosen(side, info)) continue;
      row.function = info.name;
      row.binary = info.binary;
      fill_side(row, side, side_of(pair, side));
      side_of(difference_.instructions, side) += side_of(chosen_ ? row.total_instructions : row.instructions, side);
      side_of(difference_.time, side) += side_of(chosen_ ? row.total : row.self, side);
    }
    if (row.calls != Difference::Change{} || row.total_instructions != Difference::Change{})
      difference_.functions.push_back(std::move(row));
  }

  void fill_side(Difference::FunctionRow& row, Side side, size_t function) const {
    const CallTable::Row& calls = side_of(runs_, side)->row_of(function);
    side_of(row.calls, side) = side_of(runs_, side)->calls_of(function);
    side_of(row.instructions, side) = calls.self.instructions;
    side_of(row.total_instructions, side) = calls.total.instructions;
    side_of(row.whole_calls, side) = calls.durations.count();
    if (difference_.timed) {
      side_of(row.self, side) = calls.self.time;
      side_of(row.total, side) = calls.total.time;
    }
    if (difference_.has_latencies) {
      side_of(row.median, side) = calls.durations.quantile(50);
      side_of(row.p99, side) = calls.durations.quantile(99);
    }
  }

  /// Rows that tie stay in order of binary and name.
  template <class Row>
  void sort_rows(std::vector<Row>& rows, Difference::Change Row::*time) const {
    std::ranges::stable_sort(rows, std::greater(), [&](const Row& row) {
      return std::tuple(size_of(column_of(row, options_.order)), size_of(row.instructions), size_of(row.*time));
    });
  }

  /// Gives the functions of both runs ids in `joint`, one for each pair.
  OldAndNew<std::vector<FunctionId>> number_jointly(FunctionNames& joint) const {
    OldAndNew<std::vector<FunctionId>> ids;
    for (const Side side : {kNew, kOld}) {
      const MeasuredRun& run = *side_of(runs_, side);
      side_of(ids, side).resize(run.names.size());
      for (FunctionId id = 0; id < kAbsences; ++id) side_of(ids, side)[id] = id;
      for (size_t function = 0; function < run.functions.size(); ++function) {
        side_of(ids, side)[run.functions[function]] = joint.intern(
            std::to_string(pairs_.functions().number(side, function)), "", [&] { return run.info_of(function); });
      }
    }
    return ids;
  }

  /// With chosen functions, stacks begin at the outermost of those.
  void add_frames() {
    FunctionNames joint({});
    const OldAndNew<std::vector<FunctionId>> ids = number_jointly(joint);
    CallTree tree;
    std::vector<OldAndNew<Cost>> costs;
    for (const Side side : kSides) {
      const MeasuredRun& run = *side_of(runs_, side);
      CallTree::NodeId at = tree.root();
      const auto enter = [&](CallTree::NodeId id) {
        const CallTree::Node& node = run.tree[id];
        if (at == tree.root() && !is_chosen(side, run.names[node.function])) return true;
        at = tree.child(at, side_of(ids, side)[node.function]);
        costs.resize(tree.size());
        side_of(costs[at], side) += {node.self.instructions, difference_.timed ? node.self.time : 0};
        return true;
      };
      run.tree.walk(enter, [&](CallTree::NodeId) { at = at != tree.root() ? tree[at].parent : at; });
    }
    tree.sort(joint);
    for (FunctionId id = 0; id < joint.size(); ++id) {
      difference_.frame_names.push_back(joint[id].name);
      difference_.frame_binaries.push_back(joint[id].binary);
    }
    unsigned depth = 0;
    const auto add = [&](CallTree::NodeId id) {
      const auto& [before, after] = costs[id];
      difference_.frames.push_back(
          {depth++, tree[id].function, {before.instructions, after.instructions}, {before.time, after.time}});
      return true;
    };
    tree.walk(add, [&](CallTree::NodeId) { --depth; });
  }

  const MeasuredRuns& runs_;
  const DiffOptions& options_;
  FunctionPairs pairs_;
  ChosenNames chosen_;
  Difference difference_;
};

void check_order(const OldAndNew<Session*>& sessions, DiffOrder order) {
  const OldAndNew<bool> timed{sessions.before->traits({}).timed, sessions.after->traits({}).timed};
  if (order == DiffOrder::Time && !(timed.before && timed.after))
    throw CannotAnswer("times can be compared only if both traces have timestamps");
  if (timed.before == timed.after) return;
  if (!goes_by_instructions(order))
    throw CannotAnswer("only one of the traces has timestamps, so latencies do not compare");
  (timed.before ? sessions.after : sessions.before)
      ->warn("the trace has no timestamps, so only instructions and calls are compared");
}

}  // namespace

const Difference::Change& column_of(const Difference::FunctionRow& row, DiffOrder order) {
  switch (order) {
    case DiffOrder::Instructions: break;
    case DiffOrder::Time: return row.self;
    case DiffOrder::Calls: return row.calls;
    case DiffOrder::Median: return row.median;
    case DiffOrder::P99: return row.p99;
  }
  return row.instructions;
}

Difference compare(const Trace& before, const Trace& after, const DiffOptions& options) {
  const OldAndNew<Session*> sessions{&session_of(before), &session_of(after)};
  check_order(sessions, options.order);
  MeasuredRuns runs = measure_both(sessions, options, options.inlines);
  const auto is_missing = [&] {
    return !options.function.empty() && best_matches(options.function, names_in(runs)).empty();
  };
  // As in `measure_calls`, inlined functions are the second choice.
  if (!options.inlines && is_missing()) runs = measure_both(sessions, options, true);
  if (is_missing()) {
    throw CannotAnswer(fmt::format("no function named '{}' ran in either recording{}", options.function,
                                   did_you_mean(options.function, names_in(runs))));
  }
  Difference difference = DifferenceMaker(runs, options).make();
  difference.whole = {is_whole(before.troubles()), is_whole(after.troubles())};
  return difference;
}

}  // namespace ptdecode::diffing
