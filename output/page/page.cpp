#include "output/page/page.h"

#include "analysis/calls/resolution.h"
#include "output/page/parts.h"
#include "page_frame.h"

namespace ptdecode::page {
namespace {

/// RunData. `room` is its share of the page's size.
Json run_json(const Trace& trace, const StackOptions& options, double room) {
  Session& session = session_of(trace);
  const Survey survey(trace, {options.decode, options.filter, options.max_stack, options.page.functions, room});
  NameTable names(survey.names);
  StringTable files;
  Json threads = Json::array();
  for (const SurveyedThreads& each : survey.threads) threads.push_back(threads_json(each, names, files));
  Json slow = Json::array();
  for (const SlowCalls& each : survey.slow_calls) slow.push_back(slow_calls_json(each, names));
  const ClockResolution clock = ClockResolution::measure(session, options.decode);
  return {{"title", options.title.empty() ? "Trace" : options.title},
          {"path", session.path().empty() || session.path() == "-" ? "perf.data" : session.path()},
          {"format", session.traits({}).format->title},
          {"timed", survey.timed},
          {"input", input_json(session)},
          {"scope", scope_json(options)},
          {"max_stack", options.max_stack},
          {"notices", notices_json(session, survey.health)},
          {"resolution", clock.nanoseconds},
          {"clock_note", clock.note(0)},
          {"threads", std::move(threads)},
          {"threads_left_out", survey.groups.threads_left_out()},
          {"stacks_move", survey.groups.stacks_move()},
          {"slow", std::move(slow)},
          {"with_source", options.page.source},
          {"sources", Json::array()},
          {"names", names.json()},
          {"files", files.json()}};
}

/// PageData.
void write_data(Json runs, Json change, const StackOptions& options, const TextSink& sink) {
  const Json data{{"weight", options.weight == StackWeight::Time ? "time" : "instructions"},
                  {"inlines", options.inlines},
                  {"runs", std::move(runs)},
                  {"change", std::move(change)}};
  sink(kPageBeforeData);
  sink(json_text(data));
  sink(kPageAfterData);
}

}  // namespace

void write(const Trace& trace, const StackOptions& options, const TextSink& sink) {
  Session& session = session_of(trace);
  if (options.weight == StackWeight::Time && !session.traits({}).timed) {
    session.warn("the trace has no timestamps, so stacks are weighted by instructions");
  }
  Json runs = Json::array();
  runs.push_back(run_json(trace, options, 1));
  write_data(std::move(runs), nullptr, options, sink);
}

}  // namespace ptdecode::page
