#include "output/page/page.h"

#include "analysis/calls/resolution.h"
#include "output/page/parts.h"
#include "page_frame.h"

namespace ptdecode {
namespace page {
namespace {

/// RunData. Adds the build ids of the binaries that ran to `builds`, if that is given.
Json run_json(const Trace& trace, const StackOptions& options, const RunSetting& setting,
              std::set<std::string>* builds = nullptr) {
  Session& session = session_of(trace);
  const Survey survey(trace, {options.decode, options.filter, options.max_stack, options.page.functions, setting.room});
  for (FunctionId id = 0; builds != nullptr && id < survey.names.size(); ++id) {
    if (!survey.names[id].build_id.empty()) builds->insert(survey.names[id].build_id);
  }
  NameTable names(survey.names);
  StringTable files;
  Json threads = Json::array();
  for (const SurveyedThreads& each : survey.threads) threads.push_back(threads_json(each, names, files));
  Json slow = Json::array();
  for (const SlowCalls& each : survey.slow_calls) slow.push_back(slow_calls_json(each, names));
  Json sources = sources_json(session, survey, options, setting, names, files);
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
          {"sources", std::move(sources)},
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
  runs.push_back(run_json(trace, options, {}));
  write_data(std::move(runs), nullptr, options, sink);
}

}  // namespace page

Difference write_difference_page(const Trace& before, const Trace& after, const DiffOptions& options,
                                 const PageOptions& page, const TextSink& sink) {
  constexpr double kRoomOfEachRun = 0.35;
  DiffOptions with_stacks = options;
  with_stacks.stacks = true;
  Difference difference = diff(before, after, with_stacks);

  const auto options_for = [&](const Trace& trace, const DecodeOptions& decode) {
    const StackWeight weight = options.order == DiffOrder::Time ? StackWeight::Time : StackWeight::Instructions;
    return StackOptions{decode, options.filter, StackFormat::Html, weight, session_of(trace).path(), options.inlines, 0,
                        page};
  };
  const StackOptions new_options = options_for(after, options.decode.after);
  std::set<std::string> new_builds;
  Json runs = Json::array({nullptr, nullptr});
  runs[1] = page::run_json(after, new_options, {kRoomOfEachRun}, &new_builds);
  runs[0] = page::run_json(before, options_for(before, options.decode.before), {kRoomOfEachRun, &new_builds});
  page::write_data(std::move(runs), page::change_json(difference, options.function, page.source), new_options, sink);
  return difference;
}

}  // namespace ptdecode
