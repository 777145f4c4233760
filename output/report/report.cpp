// Joins the counters to the pipeline.
#include "ptdecode/report.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/common/aggregation.h"
#include "analysis/report/event_tables.h"
#include "output/report/writers.h"
#include "ptdecode/script.h"
#include "session/pipeline/sample_cursor.h"

namespace ptdecode::report {
namespace {

constexpr double kDefaultThreshold = 0.5;
constexpr size_t kDefaultMaxStack = 127;
constexpr unsigned kMostFrames = 8192;  // more than a record can hold

class CountingSink final : public BatchSink {
 public:
  CountingSink(const Plan& plan, const Timeline& timeline, const EventList& events, SampleFilter filter)
      : plan_(plan), timeline_(timeline), events_(events), filter_(std::move(filter)) {}

  void prepare(unsigned workers, unsigned /*slots*/) override { counters_.resize(workers); }

  void process(const Batch& batch, unsigned worker, unsigned /*slot*/) override {
    if (!counters_[worker]) counters_[worker] = std::make_unique<Counter>(plan_, timeline_, events_, filter_);
    counters_[worker]->count(batch);
  }

  std::vector<const Counter*> counters() const {
    std::vector<const Counter*> used;
    for (const auto& counter : counters_) {
      if (counter) used.push_back(counter.get());
    }
    return used;
  }

 private:
  const Plan& plan_;
  const Timeline& timeline_;
  const EventList& events_;
  SampleFilter filter_;
  std::vector<std::unique_ptr<Counter>> counters_;
};

bool any_event_has(const EventList& events, u64 sample_type) {
  return std::any_of(events.events().begin(), events.events().end(),
                     [&](const Event& event) { return (event.attr.sample_type & sample_type) != 0; });
}

bool counts_branches(const ReportOptions& options, const EventList& events) {
  const bool recorded = any_event_has(events, PERF_SAMPLE_BRANCH_STACK);
  if (options.branch_stack.value_or(false) && !recorded) {
    throw CannotAnswer("--branch-stack: the samples have no branch stacks; add l to --itrace, as in i1usl");
  }
  const auto holds_calls = [](const Event& event) {
    return (event.attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK) != 0;
  };
  return options.branch_stack.value_or(recorded &&
                                       std::none_of(events.events().begin(), events.events().end(), holds_calls));
}

bool counts_operations(const ReportOptions& options) {
  return options.operations || sorts_by_operation(options.layout.sort);
}

Itrace itrace_of(const Session& session, const ReportOptions& options) {
  if (counts_operations(options)) require_operations(session);
  if (counts_operations(options) && !options.itrace) return parse_itrace("i1ie");
  return choose_itrace(session, options.itrace, options.bare_itrace ? ItraceDefaults::Bare : ItraceDefaults::Report);
}

Plan plan_for_operations(const ReportOptions& options) {
  if (options.call_graph || options.children.value_or(false) || options.branch_stack.value_or(false) ||
      !options.decode_trace) {
    throw BadOption("--operations and its sort keys do not go with -g, --children, --branch-stack or --no-itrace");
  }
  ReportLayout layout = options.layout;
  layout.show_samples = true;
  if (layout.sort.empty()) layout.sort = {"dso", "sym"};
  Plan plan(layout, false);
  plan.inlines = options.inlines;
  plan.operations = true;
  return plan;
}

Plan make_plan(const Session& session, const ReportOptions& options, const EventList& events, const Itrace& itrace) {
  if (options.header && options.layout.format != ReportLayout::Format::Text) {
    throw BadOption("--header goes only with --format text");
  }
  if (counts_operations(options)) return plan_for_operations(options);
  Plan plan(options.layout, counts_branches(options, events));
  plan.inlines = options.inlines;
  const GraphStyle graph = parse_graph_style(options.call_graph.value_or(""));
  const bool asks_for_graphs = options.call_graph && graph.shape != GraphStyle::Shape::None;
  const bool csv = options.layout.format == ReportLayout::Format::Csv;
  if (asks_for_graphs && csv) throw BadOption("CSV cannot hold call graphs; use --format json");

  // Without --itrace, perf lays out the report of any trace for call chains.
  const bool presumed =
      plan.is_text() && session.format() != nullptr && options.decode_trace && !options.itrace && !options.bare_itrace;
  const bool has_chains = presumed || any_event_has(events, PERF_SAMPLE_CALLCHAIN);
  if (asks_for_graphs && !has_chains) {
    throw CannotAnswer("-g: the samples have no call chains; add g to --itrace, as in i1usg");
  }
  if (!has_chains || plan.branches) return plan;

  plan.children = options.children.value_or(true);
  if (plan.is_text() || asks_for_graphs) plan.graph = graph;
  plan.callers_first = graph.callers_first.value_or(plan.children);
  const double limit = options.layout.percent_limit;
  plan.threshold = graph.threshold.value_or(limit > 0 ? limit : kDefaultThreshold);
  plan.max_stack = options.max_stack != 0 ? std::min(options.max_stack, kMostFrames)
                                          : std::max<size_t>(kDefaultMaxStack, itrace.call_chain_size);
  return plan;
}

/// Says what perf would report and ptdecode does not.
void own_up(Session& session, const ReportOptions& options, const Plan& plan, const EventList& events) {
  if (plan.uses_chains() && any_event_has(events, PERF_SAMPLE_STACK_USER)) {
    const std::string what = "user stacks recorded with --call-graph dwarf are not unwound";
    if (options.all_or_nothing) throw Unsupported(what);
    session.warn(what);
  }
  if (!options.all_or_nothing) return;
  if (session.timeline().has_guests()) throw Unsupported("virtual machines are not supported");
  if (session.format() == nullptr) throw Unsupported("a recording without a trace that can be decoded is perf's");
}

u64 lost_samples(const PerfData& data) {
  u64 lost = 0;
  for (size_t number = 0; number < data.record_count(); ++number) {
    if (data.record_type(number) == PERF_RECORD_LOST_SAMPLES) lost += ByteReader(data.record(number).body).read<u64>();
  }
  return lost;
}

/// As in "12K".
std::string abbreviated(u64 number) {
  auto value = static_cast<double>(number);
  const char* unit = " KMG";
  for (; value > 1000 && unit[1] != '\0'; ++unit) value /= 1000;
  return fmt::format("{}{}", static_cast<u64>(value), *unit);
}

/// False if the filter for a column was a pattern that selected other names. As in perf, an address counts as a name.
bool rows_are_named(std::span<const Table> tables, size_t column, const std::string& name) {
  const bool is_address = name.find_first_not_of("0123456789abcdefABCDEFx") == std::string::npos &&
                          name.find_first_of("0123456789") != std::string::npos;
  return is_address || std::ranges::all_of(tables, [&](const Table& table) {
           return std::ranges::all_of(table.rows,
                                      [&](const Row& row) { return table.cells[row.cells[column]].name == name; });
         });
}

void write_tables(const Plan& plan, const ReportOptions& options, u64 lost, std::span<const Table> tables,
                  const TextSink& sink) {
  std::string opening;
  if (!options.header) {
    opening = "# To display the perf.data header info, please use --header/--header-only options.\n#\n";
  }
  // A filter that leaves a column one value moves that value to a comment.
  std::vector<Field> omitted;
  for (const Key& key : plan.keys) {
    const std::vector<std::string>* values = key.field == Field::Comm     ? &options.filter.comms
                                             : key.field == Field::Dso    ? &options.filter.dsos
                                             : key.field == Field::Symbol ? &options.filter.symbols
                                                                          : nullptr;
    if (key.side != Side::Own || values == nullptr || values->size() != 1) continue;
    if (!rows_are_named(tables, &key - plan.keys.data(), values->front())) continue;
    omitted.push_back(key.field);
    opening += fmt::format("# {}: {}\n", key.column, printable(values->front()));
  }
  if (omitted.size() == plan.keys.size()) omitted.clear();

  if (!plan.layout.quiet) sink(fmt::format("{}#\n# Total Lost Samples: {}\n#\n", opening, lost));
  for (const Table& table : tables) {
    if (!plan.layout.quiet) {
      sink(fmt::format("# Samples: {} of event '{}'\n# Event count (approx.): {}\n#\n",
                       abbreviated(table.count.samples), printable(table.event), table.count.period));
    }
    write_text(plan, table, omitted, sink);
  }
}

std::string why_no_samples(const Session& session, const SamplingOptions& options) {
  const Itrace& itrace = options.itrace;
  if (!options.decode.times.empty() || !options.decode.cpus.empty()) return "--time or --cpu may leave none";
  if (session.format() == nullptr) return "the recording has neither samples nor a trace that can be decoded";
  if (!options.decode_trace) return "the recording has only a trace, which --no-itrace leaves alone";
  if (session.traits(itrace).has_operations()) return "no sampled operation has what was asked for; try --operations";
  if (itrace.instructions && itrace.period > 1) return "try a shorter period, as in --itrace=i100i";
  if (itrace.instructions || itrace.branches) return "`ptdecode check` tells why a trace does not decode";
  return "the trace has none of these events; try --itrace=i100i or --itrace=b";
}

/// Whether their counts can share a table.
bool go_together(const Plan& a, const Plan& b) {
  return a.branches == b.branches && a.children == b.children && a.graph.shape == b.graph.shape;
}

class ReportSum final : public Aggregation {
 public:
  explicit ReportSum(const ReportOptions& options) : options_(options) {}

  Commit measure(const Trace& trace, const DecodeOptions& decode, const std::string& path) override {
    auto part = std::make_shared<Part>(session_of(trace), options_, decode);
    if (part->sampling.itrace.log && !path.empty()) throw Unsupported("the log of --itrace=d is for one recording");
    deliver_samples(session_of(trace), part->sampling, part->counts);
    return [this, &trace, part] { commit(trace, *part); };
  }

  /// There must have been a commit.
  void write(const TextSink& sink) {
    const std::vector<Table> tables = sum_->tables.finish();
    if (options_.header) sink(sum_->headers);
    if (!sum_->plan.is_text()) return write_records(sum_->plan, tables, sink);
    if (!tables.empty()) write_tables(sum_->plan, options_, sum_->lost, tables, sink);
  }

 private:
  /// The counts of one recording, which point into it.
  struct Part {
    Part(Session& session, const ReportOptions& options, const DecodeOptions& decode)
        : sampling{.decode = decode,
                   .itrace = itrace_of(session, options),
                   .decode_trace = options.decode_trace,
                   .unordered = true},
          events(session, sampling.itrace, options.decode_trace),
          plan(make_plan(session, options, events, sampling.itrace)),
          counts(plan, session.timeline(), events, {session, options.filter}) {
      own_up(session, options, plan, events);
      sampling.takes_operation_runs = !plan.operations && !plan.branches;
      // With -g none, perf synthesizes no call chains, and so its Children repeat Self. Here --children undoes that.
      const bool as_perf = plan.is_text() && !plan.has_graphs() && !options.children;
      if (as_perf || !plan.uses_chains()) sampling.itrace.call_chain = false;
    }

    SamplingOptions sampling;
    EventList events;
    Plan plan;
    CountingSink counts;
  };

  struct Sum {
    explicit Sum(Plan first) : plan(std::move(first)) {}

    Plan plan;
    EventTables tables{plan};
    u64 lost = 0;
    std::string headers;
  };

  void commit(const Trace& trace, Part& part) {
    Session& session = session_of(trace);
    if (!sum_) sum_ = std::make_unique<Sum>(part.plan);
    if (!go_together(sum_->plan, part.plan)) {
      throw CannotAnswer(
          "only some of the recordings have call chains or branch stacks; try --no-children -g none --no-branch-stack");
    }
    const auto last_name = [&](i32 tid) {
      return comm_of(session.timeline().scope(-1, tid, session.data().record_count()).task);
    };
    const TableBuilder::Added added = sum_->tables.add(part.counts.counters(), part.events, last_name);
    if (added.samples == 0) {
      session.warn("there are no samples to report: " + why_no_samples(session, part.sampling));
    } else if (!added.shown) {
      session.warn("no sample passes the filters");
    }
    sum_->lost += lost_samples(session.data());
    if (options_.header) write_header(trace, [&](std::string_view text) { sum_->headers += text; });
  }

  const ReportOptions& options_;
  std::unique_ptr<Sum> sum_;
};

}  // namespace
}  // namespace ptdecode::report

void ptdecode::write_report(const Trace& trace, const ReportOptions& options, const TextSink& sink) {
  report::ReportSum sum(options);
  sum.add(trace, options.decode);
  sum.write(sink);
}

void ptdecode::write_report(const RecordingSet& recordings, const ReportOptions& options, const TextSink& sink) {
  report::ReportSum sum(options);
  sum.add(recordings, options.decode);
  sum.write(sink);
}
