// What the page holds of a difference between two runs.
#include "analysis/diff/compare.h"
#include "output/page/parts.h"

namespace ptdecode::page {
namespace {

// docs/page.md has these.
constexpr size_t kMostChangedFunctions = 5'000;
constexpr size_t kMostChangedLines = 2'000;
constexpr size_t kMostChangedFrames = 30'000;

struct CostChange {
  Cost before;
  Cost after;

  void operator+=(const CostChange& other) {
    before += other.before;
    after += other.after;
  }

  friend double share_of(const CostChange& part, const CostChange& whole) {
    return std::max(share_of(part.before, whole.before), share_of(part.after, whole.after));
  }
};

Json pair_json(const auto& pair) { return Json::array({pair.before, pair.after}); }

class ChangedNames {
 public:
  size_t index_of(const std::string& function, const std::string& binary) {
    const auto [known, added] = indexes_.try_emplace({function, binary}, json_.size());
    if (added) json_.push_back(name_json(function, binary));
    return known->second;
  }

  const Json& json() const { return json_; }

 private:
  std::map<std::pair<std::string, std::string>, size_t> indexes_;
  Json json_ = Json::array();
};

/// The `most` rows with the largest share of all change, in instructions or in time, as the page sorts by either.
template <class Row>
std::vector<const Row*> most_changed(const std::vector<Row>& rows, Difference::Change Row::*time, size_t most) {
  const auto change_of = [&](const Row& row) {
    return Cost{diffing::size_of(row.instructions), diffing::size_of(row.*time)};
  };
  Cost all;
  std::vector<const Row*> chosen;
  for (const Row& row : rows) {
    all += change_of(row);
    chosen.push_back(&row);
  }
  std::ranges::stable_sort(chosen, std::greater(), [&](const Row* row) { return share_of(change_of(*row), all); });
  chosen.resize(std::min(chosen.size(), most));
  return chosen;
}

Json changed_graph_json(const Difference& difference, ChangedNames& names) {
  FlameGraph<CostChange> graph;
  for (const Difference::StackRow& frame : difference.frames) {
    graph.boxes.push_back(
        {frame.depth + 1,
         static_cast<FunctionId>(frame.function),
         {{frame.instructions.before, frame.time.before}, {frame.instructions.after, frame.time.after}}});
  }
  graph.add_up();
  graph.keep_widest(kMostChangedFrames, [](FunctionId /*function*/) { return true; });
  Json frames = Json::array();
  for (const auto& [depth, function, total] : graph.boxes) {
    const i64 name =
        function >= kLeftOutFrame
            ? static_cast<i32>(function)
            : static_cast<i64>(names.index_of(difference.frame_names[function], difference.frame_binaries[function]));
    frames.insert(frames.end(), {depth, name, total.before.instructions, total.after.instructions, total.before.time,
                                 total.after.time});
  }
  return {{"frames", std::move(frames)}, {"left_out", graph.left_out}};
}

}  // namespace

Json change_json(const Difference& difference, const std::string& function, bool with_source) {
  ChangedNames names;
  Json rows = Json::array();
  for (const auto* row : most_changed(difference.functions, &Difference::FunctionRow::self, kMostChangedFunctions)) {
    rows.push_back({{"name", names.index_of(row->function, row->binary)},
                    {"calls", pair_json(row->calls)},
                    {"instructions", pair_json(row->instructions)},
                    {"total_instructions", pair_json(row->total_instructions)},
                    {"self", pair_json(row->self)},
                    {"total", pair_json(row->total)},
                    {"median", pair_json(row->median)},
                    {"p99", pair_json(row->p99)}});
  }
  Json lines = Json::array();
  for (const auto* row : most_changed(difference.lines, &Difference::LineRow::time, kMostChangedLines)) {
    lines.push_back({{"name", names.index_of(row->function, row->binary)},
                     {"file", row->file},
                     {"line", pair_json(row->line)},
                     {"instructions", pair_json(row->instructions)},
                     {"time", pair_json(row->time)},
                     {"text", with_source && row->text ? Json(*row->text) : Json()}});
  }
  Json inlined = Json::array();
  for (const auto* row : most_changed(difference.inlined, &Difference::InlinedRow::time, kMostChangedLines)) {
    inlined.push_back({{"name", names.index_of(row->function, row->binary)},
                       {"host", names.index_of(row->host, row->binary)},
                       {"instructions", pair_json(row->instructions)},
                       {"time", pair_json(row->time)}});
  }
  Json graph = changed_graph_json(difference, names);
  return {{"function", function},
          {"timed", difference.timed},
          {"instructions", pair_json(difference.instructions)},
          {"time", pair_json(difference.time)},
          {"names", names.json()},
          {"function_count", difference.functions.size()},
          {"rows", std::move(rows)},
          {"graph", std::move(graph)},
          {"line_count", difference.lines.size()},
          {"lines", std::move(lines)},
          {"inlined_count", difference.inlined.size()},
          {"inlined", std::move(inlined)}};
}

}  // namespace ptdecode::page
