#include <fmt/core.h>

#include <algorithm>

#include "analysis/cursor/divergence.h"
#include "output/cursor/code_table.h"
#include "output/text/json.h"
#include "session/phrases.h"
#include "session/pipeline/flow_cursor.h"

namespace ptdecode {
namespace {

constexpr size_t kFramesAtParting = 24;

// In the order of Parting::Action.
constexpr std::pair<const char*, const char*> kActions[] = {
    {"branched", "branched to:"},
    {"fell_through", "did not branch, and went on to:"},
    {"called", "called:"},
    {"returned", "returned to:"},
    {"went_on", "went on to:"},
    {"exited", "ran no more of the code that is compared."},
    {"stopped", "has no more trace, although the thread did not end by itself."},
    {"lost", "has a gap in its trace, after which nothing can be paired."},
    {"absent", "has no such thread."},
};
constexpr const char* kRunNames[] = {"old", "new"};

std::string side_text(const Parting::Side& side, const char* name, SourceFiles& sources) {
  std::string text = fmt::format("The {} run", name);
  if (side.action != Parting::Action::Absent) {
    const std::string call = side.call_id.empty() ? "" : ", call " + printable(side.call_id);
    text +=
        fmt::format(" (thread {}{}{})", side.thread.tid, call, side.time != 0 ? ", at " + seconds_text(side.time) : "");
  }
  CodeTable lines(sources);
  for (const NamedCode& line : side.lines) lines.add("", line);
  return fmt::format("{} {}\n{}", text, kActions[static_cast<size_t>(side.action)].second, lines.text());
}

std::string divergence_text(const Divergence& found, SourceFiles& sources) {
  const std::string scope = found.function.empty() ? "" : " in calls of " + printable(found.function);
  const std::string total =
      fmt::format("{} instructions of {} are alike{}", found.common, counted(found.threads, "thread"), scope);
  if (found.partings.empty()) return "The runs do not diverge: all " + total + ".\n";

  const Parting& first = found.partings.front();
  const CursorThread& thread = first.sides[first.sides[0].action == Parting::Action::Absent ? 1 : 0].thread;
  std::string text =
      first.is_divergence() ? "" : "No divergence was found, but not all could be compared: " + total + ".\n";
  const std::string what =
      fmt::format("{} {}", thread_in_prose(thread), first.is_divergence() ? "diverges" : "cannot be compared");
  if (first.common == 0) {
    text += fmt::format("{} from its first instruction{}.\n", what, scope);
  } else {
    CodeTable stack(sources);
    stack.add_stack(first.stack, kFramesAtParting);
    text += fmt::format("{} after {} instructions{}. The last in common is at:\n{}", what, first.common, scope,
                        stack.text());
  }
  for (const size_t side : {0, 1}) text += side_text(first.sides[side], kRunNames[side], sources);

  const std::span others = std::span(found.partings).subspan(1);
  const size_t diverging = std::ranges::count_if(others, &Parting::is_divergence);
  if (diverging != 0) text += fmt::format("Other threads that diverge: {}.\n", diverging);
  if (diverging != others.size())
    text += fmt::format("Other threads that cannot be compared to their ends: {}.\n", others.size() - diverging);
  return text;
}

Json code_json(const std::vector<NamedCode>& places) {
  Json all = Json::array();
  for (const NamedCode& code : places) {
    all.push_back({{"function", string_or_null(std::string(code.function))},
                   {"binary", string_or_null(std::string(code.binary))},
                   {"file", string_or_null(std::string(code.file))},
                   {"line", code.line != 0 ? Json(code.line) : Json()},
                   {"inlined", code.inlined}});
  }
  return all;
}

std::string divergence_json(const Divergence& found, Comparison outcome) {
  constexpr const char* kOutcomes[] = {"same", "diverged", "undecided"};
  Json partings = Json::array();
  for (const Parting& parting : found.partings) {
    Json entry{
        {"diverges", parting.is_divergence()}, {"instructions", parting.common}, {"stack", code_json(parting.stack)}};
    for (const size_t index : {0, 1}) {
      const Parting::Side& side = parting.sides[index];
      entry[kRunNames[index]] = {{"action", kActions[static_cast<size_t>(side.action)].first},
                                 {"tid", side.action != Parting::Action::Absent ? Json(side.thread.tid) : Json()},
                                 {"time", side.time != 0 ? Json(side.time) : Json()},
                                 {"call", string_or_null(side.call_id)},
                                 {"lines", code_json(side.lines)}};
    }
    partings.push_back(std::move(entry));
  }
  return json_text({{"version", 1},
                    {"outcome", kOutcomes[static_cast<size_t>(outcome)]},
                    {"function", string_or_null(found.function)},
                    {"instructions", found.common},
                    {"threads", std::move(partings)}}) +
         "\n";
}

}  // namespace

Comparison write_divergence(const Trace& old_run, const Trace& new_run, const DivergenceOptions& options,
                            const TextSink& sink) {
  const Divergence found = find_divergence(old_run, new_run, options);
  if (is_cancelled(options.decode)) return Comparison::Undecided;
  const Comparison outcome = found.partings.empty()              ? Comparison::Same
                             : found.partings[0].is_divergence() ? Comparison::Diverged
                                                                 : Comparison::Undecided;
  SourceFiles sources(options.sources, session_of(new_run).search_paths().symfs);
  sink(options.json ? divergence_json(found, outcome) : divergence_text(found, sources));
  return outcome;
}

}  // namespace ptdecode
