#include "ptdecode/calls.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "analysis/calls/call_timer.h"
#include "analysis/calls/resolution.h"
#include "analysis/calls/span_timer.h"
#include "analysis/common/aggregation.h"
#include "analysis/common/function_name.h"
#include "analysis/stacks/stack_profile.h"
#include "ptdecode/errors.h"

namespace ptdecode {
namespace {

bool has_span(const CallOptions& options) { return !options.from.empty(); }

std::optional<SlowLimit> checked_limit(const CallOptions& options) {
  if (options.from.empty() != options.to.empty()) throw BadOption("a span needs both of its ends");
  if (has_span(options) && !options.function.empty()) throw BadOption("either a function or a span is timed, not both");
  if (!options.explain) return std::nullopt;
  if (!has_span(options) && options.function.empty()) throw BadOption("only a function or a span can be explained");
  return SlowLimit::parse(options.slower_than);
}

/// Rows that tie stay in order of their totals.
void sort_rows(std::vector<FunctionCalls>& rows, CallOrder order) {
  const auto falling = [&](u64 FunctionCalls::*column) { std::ranges::stable_sort(rows, std::greater(), column); };
  switch (order) {
    case CallOrder::Total: return;
    case CallOrder::Self: return falling(&FunctionCalls::self);
    case CallOrder::Calls: return falling(&FunctionCalls::calls);
    case CallOrder::Instructions: return falling(&FunctionCalls::instructions);
    case CallOrder::Median: return falling(&FunctionCalls::median);
    case CallOrder::P99: return falling(&FunctionCalls::p99);
    case CallOrder::Max: return falling(&FunctionCalls::max);
    case CallOrder::Name: std::ranges::stable_sort(rows, {}, &FunctionCalls::function);
  }
}

/// What some recordings have given.
struct MeasuredCalls {
  void merge(const MeasuredCalls& other) {
    table.merge(other.table);
    if (other.fit > fit) {
      fit = other.fit;
      chosen = other.chosen;
      kept = other.kept;
    } else if (other.fit == fit) {
      chosen.insert(other.chosen.begin(), other.chosen.end());
      kept.merge(other.kept);
    }
    for (const auto sum :
         {&FunctionCalls::calls, &FunctionCalls::instructions, &FunctionCalls::self, &FunctionCalls::total}) {
      spans.*sum += other.spans.*sum;
    }
    if (other.clock.nanoseconds > clock.nanoseconds) clock = other.clock;
  }

  KeptCalls kept;
  bool timed = false;
  CallTable table{};
  FunctionChoice::Fit fit = FunctionChoice::Fit::None;
  std::set<std::string> chosen{};  ///< the names that CallOptions::function fits so well
  FunctionCalls spans{};
  ClockResolution clock{};  ///< the coarsest
};

class CallSum final : public Aggregation {
 public:
  explicit CallSum(const CallOptions& options)
      : options_(options), limit_(checked_limit(options)), names_(options.filter) {}

  Commit measure(const Trace& trace, const DecodeOptions& decode, const std::string& path) override {
    const TimerSetting setting{session_of(trace), names_, options_, limit_, path};
    Part part;
    if (has_span(options_)) {
      measure_spans(setting, decode, part);
    } else if (options_.function.empty()) {
      start(setting, decode, {.inlines = options_.inlines}, part)->run({&part->table});
    } else {
      measure_function(setting, decode, options_.inlines, part);
      // Inlined frames cost time, and take their share from the callers' rows, so they are the second choice.
      if (part->chosen.empty() && !options_.inlines && !is_cancelled(decode))
        measure_function(setting, decode, true, part);
    }
    part->clock = ClockResolution::measure(setting.session, decode);
    return [this, part] { commit(part); };
  }

  /// Timers share `tree_`, and go by all the names so far.
  bool measures_side_by_side() const override {
    return !has_span(options_) && options_.function.empty() && FunctionNames::is_same_in_any_order(options_.filter);
  }

  const KeptCalls& kept() const { return sum_->kept; }
  const SourceTree& tree() const { return tree_; }

  CallProfile profile() const {
    CallProfile profile = sum_->table.profile(names_, sum_->timed);
    std::vector<FunctionCalls>& rows = profile.functions;
    if (has_span(options_)) {
      rows = {span_row()};
    } else if (!options_.function.empty()) {
      std::erase_if(rows, [&](const FunctionCalls& row) { return !sum_->chosen.contains(row.function); });
      if (rows.empty() && !is_cancelled(options_.decode)) throw_not_seen();
    }
    sort_rows(rows, options_.order);
    if (options_.top != 0 && rows.size() > options_.top) rows.resize(options_.top);
    profile.slowest = sum_->kept.slowest();
    profile.typical = sum_->kept.median_call();
    profile.explanation = sum_->kept.explain(tree_);

    u64 shortest = kNever;
    for (const FunctionCalls& row : rows) shortest = std::min(shortest, row.whole_calls != 0 ? row.median : kNever);
    profile.resolution = sum_->clock.nanoseconds;
    profile.clock_note = sum_->clock.note(shortest);
    return profile;
  }

 private:
  using Part = std::shared_ptr<MeasuredCalls>;

  void commit(const Part& part) {
    if (!sum_) {
      sum_ = part;
      return;
    }
    if (sum_->timed != part->timed) {
      throw CannotAnswer("only some of the traces have timestamps, so their durations do not add up");
    }
    sum_->merge(*part);
  }

  /// Begins a new part.
  std::unique_ptr<StackTracker> start(const TimerSetting& setting, const DecodeOptions& decode,
                                      const StackDetail& detail, Part& part) {
    auto tracker = std::make_unique<StackTracker>(setting.session, names_, decode, options_.filter, detail);
    if (limit_) limit_->check_unit(tracker->timed());
    if (!tracker->timed())
      setting.session.warn("the trace has no timestamps, so durations are counted in instructions");
    part = std::make_shared<MeasuredCalls>(MeasuredCalls{setting.no_calls(), tracker->timed()});
    return tracker;
  }

  template <class Timer>
  void run(StackTracker& tracker, Timer& timer, const Part& part) {
    tracker.watch({&part->table, &timer});
    while (advance(tracker, timer)) continue;
    timer.locate(tree_);
  }

  void measure_function(const TimerSetting& setting, const DecodeOptions& decode, bool inlines, Part& part) {
    CallTimer timer(setting);
    run(*start(setting, decode, {.inlines = inlines, .trails = limit_.has_value()}, part), timer, part);
    timer.assign_ids(decode);
    part->kept = std::move(timer.kept());
    part->fit = timer.choice().best();
    for (std::string& name : timer.choice().chosen_names()) part->chosen.insert(std::move(name));
  }

  void measure_spans(const TimerSetting& setting, const DecodeOptions& decode, Part& part) {
    SpanTimer timer(setting);
    run(*start(setting, decode, {.inlines = timer.needs_inlines(), .every_block = true}, part), timer, part);
    part->kept = std::move(timer.kept());
    part->spans = timer.sums();
  }

  FunctionCalls span_row() const {
    FunctionCalls row = sum_->spans;
    if (row.calls == 0 && !is_cancelled(options_.decode)) {
      throw CannotAnswer(fmt::format("no span began, because '{}' was never reached", options_.from));
    }
    const Histogram& durations = sum_->kept.durations();
    row.function = options_.from + ".." + options_.to;
    row.total_instructions = row.instructions;
    row.whole_calls = durations.count();
    if (row.whole_calls == 0) return row;
    row.median = durations.quantile(50);
    row.p99 = durations.quantile(99);
    row.max = durations.max();
    row.histogram = durations.coarse();
    return row;
  }

  [[noreturn]] void throw_not_seen() const {
    if (sum_->chosen.empty()) throw_never_ran(options_.function, names_);
    throw CannotAnswer(fmt::format("{} ran, but not where the filters pass", short_name(*sum_->chosen.begin())));
  }

  const CallOptions& options_;
  std::optional<SlowLimit> limit_;
  FunctionNames names_;
  SourceTree tree_;
  Part sum_;
};

}  // namespace

CallProfile measure_calls(const StackProfile& profile, const CallOptions& options) {
  if (options.explain || has_span(options))
    throw CannotAnswer("saved stacks hold no single calls to explain or divide");
  FunctionNames names({});
  profile.data().describe_all(names);
  CallProfile calls = profile.data().table.profile(names, profile.data().timed);
  std::vector<FunctionCalls>& rows = calls.functions;
  if (!options.function.empty()) {
    std::vector<std::string_view> all;
    for (FunctionId id = kAbsences; id < names.size(); ++id) all.emplace_back(names[id].name);
    const std::vector<std::string_view> chosen = best_matches(options.function, all);
    std::erase_if(rows, [&](const FunctionCalls& row) { return std::ranges::count(chosen, row.function) == 0; });
    if (rows.empty()) throw_never_ran(options.function, names);
  }
  sort_rows(rows, options.order);
  if (options.top != 0 && rows.size() > options.top) rows.resize(options.top);
  return calls;
}

CallProfile measure_calls(const Trace& trace, const CallOptions& options) {
  CallSum sum(options);
  sum.add(trace, options.decode);
  return sum.profile();
}

void keep_calls(const Trace& trace, const CallOptions& options,
                const std::function<void(const KeptCalls&, const SourceTree&)>& use) {
  CallSum sum(options);
  sum.add(trace, options.decode);
  use(sum.kept(), sum.tree());
}

CallProfile measure_calls(const RecordingSet& recordings, const CallOptions& options) {
  CallSum sum(options);
  sum.add(recordings, options.decode);
  return sum.profile();
}

}  // namespace ptdecode
