// The data of the HTML page, as JSON inside it.
#include <fmt/core.h>

#include <map>

#include "analysis/stacks/call_table.h"
#include "output/calls_text.h"
#include "output/text/escape.h"
#include "output/viewers/writers.h"
#include "page_frame.h"

namespace ptdecode::viewers {
namespace {

constexpr size_t kMostFrames = 100'000;
constexpr size_t kMostLines = 100;

/// Counts instructions by line of source.
class HotLines {
 public:
  HotLines(Blocks blocks, const Functions& functions) : blocks_(blocks), functions_(functions) {}

  void count(const Stretch& stretch) {
    for (const Edge* edge = stretch.begin; edge != stretch.end; ++edge) {
      if (edge->block_index() >= runs_.size()) runs_.resize(2 * edge->block_index() + 1);
      if (runs_[edge->block_index()]++ != 0) continue;
      const Block& block = blocks_[*edge];
      const Mapping& mapping = *(*stretch.layout)[block.image].mapping;
      seen_.push_back({*edge, &binary_of(mapping), mapping.offset_of(stretch.layout->address(block))});
    }
  }

  std::string json() const {
    using Key = std::tuple<std::string_view, u32, FunctionId>;
    std::map<Key, u64> counts;
    std::map<const Binary*, std::vector<LineRow>> tables;
    for (const auto& [edge, binary, offset] : seen_) {
      const FunctionId function = functions_.function_of(edge);
      if (!functions_.names()[function].shown) continue;
      const auto [entry, added] = tables.try_emplace(binary);
      if (added) {
        entry->second = binary->line_table();
        std::erase_if(entry->second, [](const LineRow& row) { return row.start == row.end; });
      }
      const std::vector<LineRow>& rows = entry->second;
      for (unsigned index = 0; index < blocks_[edge].count; ++index) {
        const u64 at = offset + blocks_[edge].start_of(index);
        const auto after = std::ranges::upper_bound(rows, at, {}, &LineRow::start);
        if (after == rows.begin() || at >= after[-1].end) continue;
        counts[{after[-1].file, after[-1].line, function}] += runs_[edge.block_index()];
      }
    }
    std::vector<std::pair<Key, u64>> hottest(counts.begin(), counts.end());
    std::ranges::stable_sort(hottest, [](const auto& a, const auto& b) { return a.second > b.second; });
    hottest.resize(std::min(hottest.size(), kMostLines));
    return json_array(hottest, [](const std::pair<Key, u64>& line) {
      const auto& [file, number, function] = line.first;
      return fmt::format("[{},{},{},{}]", json_string(file), number, function, line.second);
    });
  }

 private:
  struct Seen {
    Edge edge;
    const Binary* binary;
    u64 offset;
  };

  Blocks blocks_;
  const Functions& functions_;
  std::vector<u64> runs_;  ///< by block index
  std::vector<Seen> seen_;
};

/// Depth, function, instructions and time of the widest frames, each before its callees.
std::string frames_json(const CallTree& tree) {
  std::vector<Cost> totals(tree.size());
  const auto sum = [&](CallTree::NodeId id) { totals[tree[id].parent] += totals[id] += tree[id].self; };
  tree.walk([](CallTree::NodeId) { return true; }, sum);
  const Cost all = totals[tree.root()];
  const auto share = [](u64 part, u64 whole) { return static_cast<double>(part) / std::max<u64>(whole, 1); };
  const auto width = [&](const Cost& cost) {
    return std::max(share(cost.instructions, all.instructions), share(cost.time, all.time));
  };
  double too_narrow = 0;
  if (totals.size() > kMostFrames) {
    std::vector<double> widths(totals.size());
    std::ranges::transform(totals, widths.begin(), width);
    std::nth_element(widths.begin(), widths.begin() + kMostFrames, widths.end(), std::greater());
    too_narrow = widths[kMostFrames];
  }
  std::string text = fmt::format("[0,-1,{},{}", all.instructions, all.time);
  size_t depth = 0;
  const auto enter = [&](CallTree::NodeId id) {
    if (width(totals[id]) <= too_narrow) return false;
    text += fmt::format(",{},{},{},{}", ++depth, tree[id].function, totals[id].instructions, totals[id].time);
    return true;
  };
  tree.walk(enter, [&](CallTree::NodeId) { --depth; });
  return text + "]";
}

std::string health_json(Session& session, const StackTracker& tracker) {
  const Health& health = tracker.health();
  u64 lost = 0;
  for (const auto& [cause, bytes] : health.lost_bytes) lost += bytes;
  const auto error_json = [](const auto& error) {
    return fmt::format("[{},{}]", json_string(describe(error.first)), error.second);
  };
  const std::string_view format = session.traits({}).format->title;
  return fmt::format(R"({{"format":"{}","threads":{},"bytes":{},"lost_bytes":{},"errors":{},"warnings":{}}})", format,
                     tracker.thread_count(), health.trace_bytes, lost, json_array(health.errors, error_json),
                     json_array(session.warnings(), json_string));
}

}  // namespace

void write_page(Session& session, const StackOptions& options, const TextSink& sink) {
  FunctionNames functions(options.filter);
  StackTracker tracker(session, functions, options.decode, options.filter, {.inlines = options.inlines});
  CallTable table;
  HotLines lines(session.blocks().blocks(), tracker.functions());
  CallTree tree =
      grow_tree(session, tracker, options.weight, {&table}, [&](const Stretch& stretch) { lines.count(stretch); });
  prepare_for_writing(tree, functions, options);

  std::string names;
  for (FunctionId id = 0; id < functions.size(); ++id) {
    names += fmt::format("{}[{},{}]", id == 0 ? "" : ",", json_string(functions[id].name),
                         json_string(functions[id].binary));
  }
  const bool by_time = tracker.timed() && options.weight == StackWeight::Time;
  sink(kPageBeforeData);
  sink(fmt::format(R"({{"title":{},"weight":"{}","names":[{}],"frames":{},"lines":{},"health":{},"calls":{}}})",
                   json_string(options.title), by_time ? "time" : "instructions", names, frames_json(tree),
                   lines.json(), health_json(session, tracker), calls_json(table.profile(functions, tracker.timed()))));
  sink(kPageAfterData);
}

}  // namespace ptdecode::viewers
