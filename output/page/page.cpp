// The data of the HTML page, as JSON inside it.
#include <map>

#include "analysis/common/function_name.h"
#include "analysis/stacks/call_table.h"
#include "output/calls/writers.h"
#include "output/text/json.h"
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

  Json hottest() const {
    using Key = std::tuple<std::string_view, u32, FunctionId>;
    std::map<Key, u64> counts;
    for (const auto& [edge, binary, offset] : seen_) {
      const FunctionId function = functions_.function_of(edge);
      if (!functions_.names()[function].shown) continue;
      for (unsigned index = 0; index < blocks_[edge].count; ++index) {
        const SourceLine line = binary->line(offset + blocks_[edge].start_of(index));
        if (!line.file.empty()) counts[{line.file, line.line, function}] += runs_[edge.block_index()];
      }
    }
    std::vector<std::pair<Key, u64>> sorted(counts.begin(), counts.end());
    std::ranges::stable_sort(sorted, [](const auto& a, const auto& b) { return a.second > b.second; });
    sorted.resize(std::min(sorted.size(), kMostLines));
    Json lines = Json::array();
    for (const auto& [key, count] : sorted) {
      const auto& [file, number, function] = key;
      lines.push_back({file, number, function, count});
    }
    return lines;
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
Json frames_json(const CallTree& tree) {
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
  Json frames{0, -1, all.instructions, all.time};
  size_t depth = 0;
  const auto enter = [&](CallTree::NodeId id) {
    if (width(totals[id]) <= too_narrow) return false;
    frames.insert(frames.end(), {++depth, tree[id].function, totals[id].instructions, totals[id].time});
    return true;
  };
  tree.walk(enter, [&](CallTree::NodeId) { --depth; });
  return frames;
}

Json health_json(Session& session, const StackTracker& tracker) {
  const Health& health = tracker.health();
  u64 lost = 0;
  for (const auto& [cause, bytes] : health.lost_bytes) lost += bytes;
  Json errors = Json::array();
  for (const auto& [code, count] : health.errors) errors.push_back(Json::array({describe(code), count}));
  return {{"format", session.traits({}).format->title},
          {"threads", tracker.thread_count()},
          {"bytes", health.trace_bytes},
          {"lost_bytes", lost},
          {"errors", errors},
          {"warnings", session.warnings()}};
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

  Json names = Json::array();
  for (FunctionId id = 0; id < functions.size(); ++id) {
    const std::string& name = functions[id].name;
    names.push_back(Json::array({name, functions[id].binary}));
    if (std::string label = short_name(name); label != name) names.back().push_back(std::move(label));
  }
  const bool by_time = tracker.timed() && options.weight == StackWeight::Time;
  const Json data{{"title", options.title},
                  {"weight", by_time ? "time" : "instructions"},
                  {"names", std::move(names)},
                  {"frames", frames_json(tree)},
                  {"lines", lines.hottest()},
                  {"health", health_json(session, tracker)},
                  {"calls", calls_json(table.profile(functions, tracker.timed()))}};
  sink(kPageBeforeData);
  sink(json_text(data));
  sink(kPageAfterData);
}

}  // namespace ptdecode::viewers
