// The bulk of the page's data. Arrays of numbers are a quarter of the size of objects.
#include "analysis/common/function_name.h"
#include "output/calls/writers.h"
#include "output/page/parts.h"

namespace ptdecode::page {
namespace {

Json graph_json(const FlameGraph<Cost>& graph, NameTable& names) {
  Json frames = Json::array();
  for (const auto& box : graph.boxes) {
    frames.insert(frames.end(), {box.depth, names.index_of(box.function), box.total.instructions, box.total.time});
  }
  return {{"frames", std::move(frames)}, {"left_out", graph.left_out}};
}

Json row_json(i64 name, const FunctionCalls& row) {
  Json numbers{name,       row.calls, row.instructions, row.total_instructions, row.self, row.total, row.whole_calls,
               row.median, row.p99,   row.max};
  if (!row.histogram.empty()) numbers.push_back(row.histogram.front().least);
  for (const DurationBucket& bucket : row.histogram) numbers.push_back(bucket.calls);
  return numbers;
}

Json costs_json(const SurveyedCosts& costs, NameTable& names) {
  Json rows = Json::array();
  for (const auto& [id, row] : costs.functions) rows.push_back(row_json(names.index_of(id), row));
  Json edges = Json::array();
  for (const auto& [caller, callee, total] : costs.edges) {
    edges.insert(edges.end(), {names.index_of(caller), names.index_of(callee), total.instructions, total.time});
  }
  const CallProfile& sums = costs.sums;
  return {{"instructions", sums.instructions},
          {"duration", sums.duration},
          {"untraced", sums.unseen.untraced},
          {"off_cpu", sums.unseen.off_cpu},
          {"lost", sums.unseen.lost},
          {"calls", costs.calls},
          {"function_count", costs.function_count},
          {"rows", std::move(rows)},
          {"top_down", graph_json(costs.top_down, names)},
          {"bottom_up", graph_json(costs.bottom_up, names)},
          {"edge_count", costs.edge_count},
          {"edges", std::move(edges)}};
}

Json listed_call_json(const ListedCall& listed, NameTable& names) {
  Json slices = Json::array();
  for (const TimelineSlice& slice : listed.timeline) {
    slices.insert(slices.end(), {slice.depth, names.index_of(slice.function), slice.start, slice.duration});
  }
  const Call& call = listed.call;
  return {{"id", call.short_id},
          {"pid", call.pid},
          {"tid", call.tid},
          {"duration", call.duration},
          {"instructions", call.instructions},
          {"lost", call.unseen.lost},
          {"causes", listed.causes},
          {"slices", std::move(slices)},
          {"slices_left_out", listed.slices_left_out}};
}

}  // namespace

size_t StringTable::index_of(std::string_view text) {
  const auto [known, added] = indexes_.try_emplace(std::string(text), json_.size());
  if (added) json_.push_back(known->first);
  return known->second;
}

Json name_json(const std::string& function, const std::string& binary) {
  Json name = Json::array({function, binary});
  if (std::string label = short_name(function); label != function) name.push_back(std::move(label));
  return name;
}

NameTable::NameTable(const FunctionNames& names) : names_(names), by_id_(names.size(), -1) {
  for (FunctionId id = 0; id < names.size(); ++id) binaries_[names[id].path] = names[id].binary;
  binaries_[""] = "";
  std::map<std::string, size_t> uses;
  for (const auto& [path, binary] : binaries_) ++uses[binary];
  for (auto& [path, binary] : binaries_) {
    if (uses[binary] > 1) binary = path;
  }
}

i64 NameTable::index_of(FunctionId function) {
  if (function >= kLeftOutFrame) return static_cast<i32>(function);
  i64& index = by_id_[function];
  if (index < 0) index = index_of(names_[function].name, names_[function].path);
  return index;
}

i64 NameTable::index_of(std::string_view function, const std::string& path) {
  const auto [known, added] = indexes_.try_emplace({std::string(function), path}, json_.size());
  if (added) json_.push_back(name_json(known->first.first, binaries_.try_emplace(path, path).first->second));
  return known->second;
}

Json threads_json(const SurveyedThreads& threads, NameTable& names, StringTable& files) {
  const ThreadChoice& choice = threads.choice;
  constexpr std::array kKinds{"all", "process", "thread"};
  Json json{{"kind", kKinds.at(static_cast<size_t>(choice.kind))},
            {"pid", choice.pid},
            {"tid", choice.tid},
            {"name", choice.name},
            {"threads", choice.threads},
            {"real", costs_json(threads.real, names)},
            {"inlined", threads.inlined ? costs_json(*threads.inlined, names) : Json()},
            {"line_count", threads.line_count}};
  Json lines = Json::array();
  for (const HotLine& line : threads.lines) {
    const i64 real = names.index_of(line.function);
    const i64 owner = line.inlined.empty() ? real : names.index_of(line.inlined, names.path_of(line.function));
    lines.push_back({files.index_of(line.file), line.number, real, owner, line.instructions});
  }
  json["lines"] = std::move(lines);
  return json;
}

Json slow_calls_json(const SlowCalls& slow, NameTable& names) {
  const Explanation& explanation = slow.explanation;
  Json causes = Json::array();
  for (size_t index = 0; index < explanation.causes.size(); ++index) {
    const Cause& cause = explanation.causes[index];
    causes.push_back({{"text", cause_text(cause)},
                      {"running", cause.kind == Cause::Kind::Running},
                      {"calls", cause.calls},
                      {"extra", cause.extra},
                      {"histogram", slow.cause_histograms[index]}});
  }
  Json calls = Json::array();
  for (const ListedCall& listed : slow.calls) calls.push_back(listed_call_json(listed, names));
  return {{"function", slow.function},
          {"threshold", explanation.threshold},
          {"slow_calls", explanation.slow_calls},
          {"explained_calls", explanation.explained_calls},
          {"typical_duration", explanation.typical_calls != 0 ? Json(explanation.typical_duration) : Json()},
          {"causes", std::move(causes)},
          {"calls", std::move(calls)},
          {"typical", slow.typical}};
}

}  // namespace ptdecode::page
