#include "analysis/survey/graphs.h"

#include <queue>
#include <span>
#include <unordered_map>

namespace ptdecode {
namespace {

/// Each level of a bottom-up graph costs a pass over its stacks, so a deep recursion would take quadratic time.
constexpr u32 kMostCallers = 64;

bool is_nothing(const Cost& cost) { return cost.instructions == 0 && cost.time == 0; }

/// The whole inverted tree is far larger than the original, so its boxes are made the widest first, until it is full.
class Inverter {
 public:
  explicit Inverter(const FlameGraph<Cost>& whole) : boxes_(whole.boxes), parents_(whole.parents()) {
    std::vector<Cost> callees(boxes_.size());
    for (u32 index = 1; index < boxes_.size(); ++index) callees[parents_[index]] += boxes_[index].total;
    for (u32 index = 1; index < boxes_.size(); ++index) {
      const Cost self = boxes_[index].total - callees[index];
      if (!is_nothing(self)) walks_.push_back({index, boxes_[index].function, self});
    }
    nodes_.push_back({{0, kRootFrame, boxes_[0].total}, walks_, true});
    add_children(0);
  }

  FlameGraph<Cost> invert(size_t most, const std::vector<bool>& listed) {
    for (size_t count = 0; count < most && !widest_.empty(); ++count) {
      const u32 index = -widest_.top().second;
      widest_.pop();
      keep(index);
    }
    for (u32 index = nodes_[0].first_child; index < nodes_[0].end_child; ++index) {
      const FunctionId function = nodes_[index].box.function;
      if (!nodes_[index].kept && function < listed.size() && listed[function]) keep(index);
    }
    return flattened();
  }

 private:
  /// The own cost of one stack, and the box that the walk towards its root has reached.
  struct Walk {
    u32 at;
    FunctionId function;
    Cost cost;
  };
  struct Node {
    FlameGraph<Cost>::Box box;
    std::span<Walk> walks;
    bool kept = false;
    u32 first_child = 0;
    u32 end_child = 0;
  };

  void keep(u32 index) {
    nodes_[index].kept = true;
    for (Walk& walk : nodes_[index].walks) {
      walk.at = parents_[walk.at];
      walk.function = boxes_[walk.at].function;
    }
    add_children(index);
  }

  /// Functions' ids differ from run to run, so the children go by where they first are in the top-down graph.
  void add_children(u32 parent) {
    std::span<Walk> walks = nodes_[parent].walks;
    if (!std::ranges::is_sorted(walks, {}, &Walk::function)) std::ranges::stable_sort(walks, {}, &Walk::function);
    const u32 depth = nodes_[parent].box.depth + 1;
    const u32 first = nodes_.size();
    while (!walks.empty() && walks.front().function != kRootFrame) {
      Node node{{depth, walks.front().function}};
      size_t count = 0;
      for (; count < walks.size() && walks[count].function == node.box.function; ++count) {
        node.box.total += walks[count].cost;
      }
      node.walks = walks.first(count);
      nodes_.push_back(node);
      walks = walks.subspan(count);
    }
    std::ranges::sort(std::span(nodes_).subspan(first), [](const Node& a, const Node& b) {
      return std::tie(b.box.total.instructions, b.box.total.time, a.walks[0].at) <
             std::tie(a.box.total.instructions, a.box.total.time, b.walks[0].at);
    });
    nodes_[parent].first_child = first;
    nodes_[parent].end_child = nodes_.size();
    for (u32 index = first; index < nodes_.size() && depth <= kMostCallers; ++index) {
      widest_.emplace(share_of(nodes_[index].box.total, boxes_[0].total), -i64{index});
    }
  }

  FlameGraph<Cost> flattened() const {
    FlameGraph<Cost> graph;
    graph.boxes.clear();
    append(nodes_[0], graph);
    return graph;
  }

  void append(const Node& node, FlameGraph<Cost>& graph) const {
    graph.boxes.push_back(node.box);
    Cost rest;
    for (u32 index = node.first_child; index < node.end_child; ++index) {
      if (nodes_[index].kept) {
        append(nodes_[index], graph);
      } else {
        rest += nodes_[index].box.total;
        ++graph.left_out;
      }
    }
    if (!is_nothing(rest)) graph.boxes.push_back({node.box.depth + 1, kLeftOutFrame, rest});
  }

  const std::vector<FlameGraph<Cost>::Box>& boxes_;
  std::vector<u32> parents_;
  std::vector<Walk> walks_;
  std::vector<Node> nodes_;
  std::priority_queue<std::pair<double, i64>>
      widest_;  ///< with minus the index, so that of equals the first goes first
};

}  // namespace

FlameGraph<Cost> top_down(const CallTree& tree) {
  FlameGraph<Cost> graph;
  graph.boxes.reserve(tree.size());
  u32 depth = 0;
  const auto enter = [&](CallTree::NodeId id) {
    graph.boxes.push_back({++depth, tree[id].function, tree[id].self});
    return true;
  };
  tree.walk(enter, [&](CallTree::NodeId) { --depth; });
  graph.add_up();
  return graph;
}

FlameGraph<Cost> bottom_up(const FlameGraph<Cost>& whole, size_t most, const std::vector<bool>& listed) {
  return Inverter(whole).invert(most, listed);
}

std::vector<CallEdge> call_edges(const FlameGraph<Cost>& whole) {
  std::vector<CallEdge> edges;
  std::vector<u32> open;  // how often each edge is on the path
  std::unordered_map<u64, u32> indexes;
  std::vector<u32> path;  // its edges, of which the first is from the root
  for (const auto& box : std::span(whole.boxes).subspan(1)) {
    for (; path.size() >= box.depth; path.pop_back()) --open[path.back()];
    const FunctionId caller = path.empty() ? kRootFrame : edges[path.back()].callee;
    const auto [known, added] = indexes.try_emplace(u64{caller} << 32 | box.function, edges.size());
    if (added) {
      edges.push_back({caller, box.function, {}});
      open.push_back(0);
    }
    if (open[known->second]++ == 0) edges[known->second].total += box.total;
    path.push_back(known->second);
  }
  std::erase_if(edges, [](const CallEdge& edge) { return edge.caller == kRootFrame || is_nothing(edge.total); });
  std::ranges::stable_sort(edges, std::greater(),
                           [&](const CallEdge& edge) { return share_of(edge.total, whole.boxes[0].total); });
  return edges;
}

}  // namespace ptdecode
