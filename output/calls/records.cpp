// CSV and JSON, and the choice among the formats.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "output/calls/writers.h"
#include "output/text/escape.h"

namespace ptdecode {
namespace {

constexpr int kJsonVersion = 1;

const char* unit_of(const CallProfile& profile) { return profile.timed ? "ns" : "instructions"; }

std::string functions_csv(const CallProfile& profile) {
  std::string text =
      "function,binary,calls,tail_calls,local_calls,whole_calls,instructions,total_instructions,total,self,median,p99,"
      "max,unit\n";
  for (const FunctionCalls& row : profile.functions) {
    const std::string spread = row.whole_calls != 0 ? fmt::format("{},{},{}", row.median, row.p99, row.max) : ",,";
    text += fmt::format("{},{},{},{},{},{},{},{},{},{},{},{}\n", csv_field(row.function), csv_field(row.binary),
                        row.calls, row.tail_calls, row.local_calls, row.whole_calls, row.instructions,
                        row.total_instructions, row.total, row.self, spread, unit_of(profile));
  }
  return text;
}

std::string comparison_csv(const CallProfile& profile) {
  std::string text = "function,calls,duration,typical_calls,typical_duration,unit\n";
  for (const ComparedPart& part : compared_parts(profile)) {
    text += fmt::format("{},{},{},{},{},{}\n", csv_field(part.name), part.calls[0], part.durations[0], part.calls[1],
                        part.durations[1], unit_of(profile));
  }
  return text;
}

template <class Item>
Json array_of(const std::vector<Item>& items, Json (*to_json)(const Item&)) {
  Json array = Json::array();
  for (const Item& item : items) array.push_back(to_json(item));
  return array;
}

Json callee_json(const Call::Callee& callee) {
  return {{"function", callee.function}, {"calls", callee.calls}, {"duration", callee.duration}};
}

Json call_json(const Call& call) {
  return {{"recording", string_or_null(call.recording)},
          {"pid", call.pid},
          {"tid", call.tid},
          {"start", call.start},
          {"duration", call.duration},
          {"instructions", call.instructions},
          {"self", call.self},
          {"untraced", call.unseen.untraced},
          {"off_cpu", call.unseen.off_cpu},
          {"lost", call.unseen.lost},
          {"callees", array_of(call.callees, callee_json)},
          {"id", string_or_null(call.id)}};
}

Json bucket_json(const DurationBucket& bucket) { return Json::array({bucket.least, bucket.most, bucket.calls}); }

Json function_json(const FunctionCalls& row) {
  const auto of_whole = [&](u64 value) { return row.whole_calls != 0 ? Json(value) : Json(); };
  return {{"function", row.function},
          {"binary", row.binary},
          {"calls", row.calls},
          {"tail_calls", row.tail_calls},
          {"local_calls", row.local_calls},
          {"whole_calls", row.whole_calls},
          {"instructions", row.instructions},
          {"total_instructions", row.total_instructions},
          {"total", row.total},
          {"self", row.self},
          {"median", of_whole(row.median)},
          {"p99", of_whole(row.p99)},
          {"max", of_whole(row.max)},
          {"histogram", array_of(row.histogram, bucket_json)}};
}

Json frame_json(const Cause::Frame& frame) {
  return {{"function", frame.function},         {"binary", frame.binary},
          {"file", string_or_null(frame.file)}, {"line", frame.file.empty() ? Json() : Json(frame.line)},
          {"inlined", frame.inlined},           {"library", frame.library}};
}

Json cause_json(const Cause& cause) {
  constexpr std::array kKinds{"running", "blocked", "system_call", "preempted", "untraced", "lost"};
  Json slowest = call_json(cause.slowest);
  slowest.erase("callees");
  return {{"kind", kKinds.at(static_cast<size_t>(cause.kind))},
          {"calls", cause.calls},
          {"extra", cause.extra},
          {"path", array_of(cause.path, frame_json)},
          {"slowest", std::move(slowest)}};
}

Json explanation_json(const Explanation& explanation) {
  return {{"threshold", explanation.threshold},
          {"slow_calls", explanation.slow_calls},
          {"explained_calls", explanation.explained_calls},
          {"typical_calls", explanation.typical_calls},
          {"typical_duration", explanation.typical_duration},
          {"causes", array_of(explanation.causes, cause_json)}};
}

}  // namespace

std::vector<ComparedPart> compared_parts(const CallProfile& profile) {
  if (profile.slowest.empty() || !profile.typical) return {};
  std::map<std::string, ComparedPart> by_name;
  size_t side = 0;
  for (const Call* call : {&profile.slowest.front(), &*profile.typical}) {
    const auto add = [&](const std::string& name, u64 duration, u64 calls) {
      ComparedPart& part = by_name.try_emplace(name, ComparedPart{name}).first->second;
      part.durations[side] += duration;
      part.calls[side] += calls;
    };
    add("[self]", call->self, 0);
    if (profile.timed) {
      add("[untraced]", call->unseen.untraced, 0);
      add("[off cpu]", call->unseen.off_cpu, 0);
      add("[lost trace]", call->unseen.lost, 0);
    }
    for (const Call::Callee& callee : call->callees) add(callee.function, callee.duration, callee.calls);
    ++side;
  }
  std::vector<ComparedPart> parts;
  parts.reserve(by_name.size());
  for (auto& [name, part] : by_name) parts.push_back(std::move(part));
  std::ranges::stable_sort(parts, std::greater(), &ComparedPart::excess);
  return parts;
}

Json calls_json(const CallProfile& profile) {
  return {{"version", kJsonVersion},
          {"unit", unit_of(profile)},
          {"instructions", profile.instructions},
          {"duration", profile.duration},
          {"untraced", profile.unseen.untraced},
          {"off_cpu", profile.unseen.off_cpu},
          {"lost", profile.unseen.lost},
          {"functions", array_of(profile.functions, function_json)},
          {"slowest", array_of(profile.slowest, call_json)},
          {"typical", profile.typical ? call_json(*profile.typical) : Json()},
          {"explanation", profile.explanation ? explanation_json(*profile.explanation) : Json()},
          {"resolution", profile.resolution != 0 ? Json(profile.resolution) : Json()},
          {"clock_note", string_or_null(profile.clock_note)}};
}

void write_calls(const CallProfile& profile, const CallLayout& layout, const TextSink& sink) {
  switch (layout.format) {
    case CallFormat::Text: return sink(calls_text(profile, layout));
    case CallFormat::Csv: return sink(layout.compare ? comparison_csv(profile) : functions_csv(profile));
    case CallFormat::Json: return sink(json_text(calls_json(profile)) + '\n');
  }
}

void write_calls(const CallProfile& profile, CallFormat format, bool explain, const TextSink& sink) {
  write_calls(profile, CallLayout{format, explain}, sink);
}

}  // namespace ptdecode
