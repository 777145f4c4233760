// A node's excess is the time that a slow call spent at and below it, less the mean of the typical calls. Each slow
// call is followed down the tree for as long as one child has most of the excess. Calls that end at one node are a
// group, and groups that differ only by chance are then joined.
#include "analysis/calls/causes.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

namespace ptdecode {
namespace {

using NodeId = SourceTree::NodeId;
using Level = SourceTree::Level;

/// A child is followed if it has this share of its parent's excess. A library's insides must be more telling.
constexpr double kMostOfParent = 0.5;
constexpr double kMostOfLibrary = 0.7;

/// No cause has less than this share of a call's extra time of its kind. In the program's own code, two children that
/// each have it are both followed.
constexpr double kLeastOfCall = 0.3;

/// A group whose calls have this share of their excess where another group ends has the same cause.
constexpr double kSharedExcess = 0.2;

/// The times of some calls, added up along the paths to the root.
class NodeTotals {
 public:
  explicit NodeTotals(const SourceTree& tree) : tree_(tree), totals_(tree.size()) {}

  double operator[](NodeId node) const { return totals_[node]; }
  const std::vector<NodeId>& nodes() const { return nodes_; }

  void assign(std::span<const LocatedCall> calls) {
    for (const NodeId node : nodes_) totals_[node] = 0;
    nodes_.clear();
    for (const LocatedCall& call : calls) {
      for (const auto& [node, time] : call.times) add(node, time);
    }
    for (size_t index = 0; index < nodes_.size(); ++index) add(tree_[nodes_[index]].parent, 0);
    std::ranges::sort(nodes_, std::greater());  // a child's id is above its parent's
    for (const NodeId node : nodes_) {
      if (node != SourceTree::kRoot) totals_[tree_[node].parent] += totals_[node];
    }
  }

 private:
  void add(NodeId node, double time) {
    constexpr double kListed = 1e-9;
    if (totals_[node] == 0) {
      nodes_.push_back(node);
      totals_[node] = kListed;
    }
    totals_[node] += time;
  }

  const SourceTree& tree_;
  std::vector<double> totals_;
  std::vector<NodeId> nodes_;  ///< those that have a total
};

struct CauseGroup {
  NodeId node = SourceTree::kRoot;
  std::map<size_t, double> extras;            ///< by the index of the slow call
  std::unordered_map<NodeId, double> excess;  ///< summed over the calls, at the nodes where they spent time

  double excess_at(NodeId at) const {
    const auto found = excess.find(at);
    return found != excess.end() ? found->second : 0;
  }

  void absorb(const CauseGroup& other) {
    for (const auto& [call, extra] : other.extras) extras[call] += extra;
    for (const auto& [at, time] : other.excess) excess[at] += time;
  }
};

class CauseFinder {
 public:
  CauseFinder(const SourceTree& tree, std::span<const LocatedCall> slow, std::span<const LocatedCall> typical)
      : tree_(tree), slow_(slow), typical_(tree), current_(tree), weight_(1.0 / std::max<double>(typical.size(), 1)) {
    typical_.assign(typical);
  }

  std::vector<Cause> find(CallsOfCauses* members) {
    for (size_t index = 0; index < slow_.size(); ++index) add_call(index);
    const std::vector<CauseGroup> groups = join_scattered(join_alike());
    std::multimap<u64, std::pair<Cause, const CauseGroup*>, std::greater<>> by_weight;
    for (const CauseGroup& group : groups) {
      const Cause cause = cause_of(group);
      by_weight.insert({cause.calls * cause.extra, {cause, &group}});
    }
    std::vector<Cause> causes;
    for (const auto& [weight, found] : by_weight) {
      causes.push_back(found.first);
      if (members == nullptr) continue;
      members->emplace_back();
      for (const auto& [index, extra] : found.second->extras) members->back().push_back(slow_[index].call);
    }
    return causes;
  }

 private:
  double excess(NodeId node) const { return current_[node] - weight_ * typical_[node]; }

  void add_call(size_t index) {
    current_.assign(slow_.subspan(index, 1));
    const double extra = excess(SourceTree::kRoot);
    if (extra < 1) return;
    // The kinds are independent: a long preemption must not hide that the call also ran several times as long.
    const double typical = weight_ * typical_[SourceTree::kRoot];
    const double least = std::min(kLeastOfCall * extra, typical >= 1 ? 2 * typical : extra / 10);
    const std::optional<NodeId> greatest = top_two(SourceTree::kRoot).first;
    for (const NodeId kind : tree_[SourceTree::kRoot].children) {
      if (kind == greatest || excess(kind) >= least) add_kind(index, kind);
    }
  }

  void add_kind(size_t index, NodeId kind) {
    const std::vector<NodeId> ends = descend(kind);
    double at_ends = 0;
    for (const NodeId end : ends) at_ends += excess(end);
    for (const NodeId end : ends) {
      CauseGroup& group = groups_[end];
      group.node = end;
      group.extras[index] = excess(kind) * excess(end) / at_ends;  // the rest is spent on the way to the ends
      for (const NodeId node : current_.nodes()) group.excess[node] += excess(node);
    }
  }

  /// The nodes at which the current call's excess ends or spreads out.
  std::vector<NodeId> descend(NodeId kind) const {
    const double extra = excess(kind);
    std::vector<NodeId> ends;
    for (std::vector<NodeId> pending{kind}; !pending.empty();) {
      const NodeId node = pending.back();
      pending.pop_back();
      const auto [first, second] = top_two(node);
      const bool forks = first && second && !tree_[node].frame->library && excess(*second) >= kLeastOfCall * extra &&
                         !(ends_at_line(*first, extra) && ends_at_line(*second, extra));
      if (second && forks) pending.push_back(*second);
      if (first && (forks || follows(node, *first, extra))) {
        pending.push_back(*first);
      } else {
        ends.push_back(node);
      }
    }
    return ends;
  }

  bool follows(NodeId node, NodeId child, double extra) const {
    const double most = tree_[node].frame->library ? kMostOfLibrary : kMostOfParent;
    return excess(child) >= most * excess(node) && excess(child) >= kLeastOfCall * extra;
  }

  /// Two lines of a function's own code, such as the head and the body of a loop, are one cause.
  bool ends_at_line(NodeId node, double extra) const {
    const std::optional<NodeId> callee = top_two(node).first;
    return tree_[node].level == Level::Line && !(callee && follows(node, *callee, extra));
  }

  /// The children with the most excess, if they have any.
  std::pair<std::optional<NodeId>, std::optional<NodeId>> top_two(NodeId node) const {
    std::optional<NodeId> first;
    std::optional<NodeId> second;
    for (const NodeId child : tree_[node].children) {
      if (excess(child) <= (second ? excess(*second) : 0)) continue;
      second = child;
      if (!first || excess(child) > excess(*first)) std::swap(first, second);
    }
    return {first, second};
  }

  /// The node itself, if it is of that level or there is none.
  NodeId ancestor(NodeId node, Level level) const {
    NodeId at = node;
    while (at != SourceTree::kRoot && tree_[at].level != level) at = tree_[at].parent;
    return at != SourceTree::kRoot ? at : node;
  }

  NodeId common_ancestor(NodeId first, NodeId second) const {
    while (!tree_.holds(first, second)) first = tree_[first].parent;
    return first;
  }

  /// Whether the calls of `wide` have much of their excess where those of `narrow` end: in the same function or below
  /// it, or anywhere in the same library function.
  bool reaches(const CauseGroup& wide, const CauseGroup& narrow) const {
    const NodeId common = ancestor(common_ancestor(wide.node, narrow.node), Level::Function);
    const bool related = common == ancestor(wide.node, Level::Function) || tree_[common].frame->library;
    return related && !tree_.holds(narrow.node, wide.node) &&
           wide.excess_at(narrow.node) >= kSharedExcess * wide.excess_at(common);
  }

  /// A group joins the largest one that has the same cause.
  std::vector<CauseGroup> join_alike() {
    std::vector<CauseGroup> groups;
    groups.reserve(groups_.size());
    for (auto& [node, group] : groups_) groups.push_back(std::move(group));
    std::ranges::stable_sort(groups, std::greater(), [](const CauseGroup& group) { return group.extras.size(); });
    std::vector<CauseGroup> joined;
    for (CauseGroup& group : groups) {
      const auto alike = std::ranges::find_if(joined, [&](const CauseGroup& larger) {
        // Two causes of the same calls were told apart on purpose.
        if (larger.extras.contains(group.extras.begin()->first)) return false;
        return reaches(group, larger) || reaches(larger, group);
      });
      if (alike == joined.end()) {
        joined.push_back(std::move(group));
        continue;
      }
      alike->absorb(group);
      const NodeId common = common_ancestor(alike->node, group.node);
      if (tree_[common].frame->library && alike->excess_at(alike->node) < kMostOfLibrary * alike->excess_at(common)) {
        alike->node = common;
      }
    }
    return joined;
  }

  /// The share of a typical call's time that it runs in this node's function, by whatever path.
  double typical_share(NodeId node) const {
    const std::string& name = tree_[node].frame->function;
    double time = 0;
    for (const NodeId other : typical_.nodes()) {
      const SourceTree::Node& at = tree_[other];
      if (at.level == Level::Function && at.kind == Cause::Kind::Running && at.frame->function == name)
        time += typical_[other];
    }
    return time / std::max(typical_[SourceTree::kRoot], 1.0);
  }

  /// An interrupt strikes anywhere, and most often where most time is spent. Its place means something only if many
  /// more share it than that explains, as with page faults.
  std::vector<CauseGroup> join_scattered(std::vector<CauseGroup> groups) const {
    std::map<Cause::Kind, size_t> calls;
    for (const CauseGroup& group : groups) calls[tree_[group.node].kind] += group.extras.size();
    std::vector<CauseGroup> kept;
    std::map<Cause::Kind, CauseGroup> scattered;
    for (CauseGroup& group : groups) {
      const Cause::Kind kind = tree_[group.node].kind;
      const size_t size = group.extras.size();
      const double share = static_cast<double>(size) / static_cast<double>(calls[kind]);
      if (kind == Cause::Kind::Running || kind == Cause::Kind::Blocked ||
          (size >= 3 && share >= kLeastOfCall && share >= 3 * typical_share(group.node))) {
        kept.push_back(std::move(group));
        continue;
      }
      CauseGroup& rest = scattered.try_emplace(kind, CauseGroup{group.node}).first->second;
      rest.absorb(group);
      rest.node = common_ancestor(rest.node, group.node);
    }
    for (auto& [kind, group] : scattered) kept.push_back(std::move(group));
    return kept;
  }

  Cause cause_of(const CauseGroup& group) const {
    double extra = 0;
    double off_cpu = 0;
    for (const auto& [index, time] : group.extras) {
      extra += time;
      off_cpu += static_cast<double>(slow_[index].call->unseen.off_cpu);
    }
    Cause cause{tree_[group.node].kind, path_to(group), group.extras.size()};
    if (cause.kind == Cause::Kind::Blocked && off_cpu < kLeastOfCall * extra) cause.kind = Cause::Kind::SystemCall;
    cause.extra = std::llround(extra / static_cast<double>(cause.calls));
    cause.slowest = *slow_[group.extras.begin()->first].call;
    cause.slowest.callees.clear();
    return cause;
  }

  std::vector<Cause::Frame> path_to(const CauseGroup& group) const {
    NodeId node = group.node;
    const bool has_place = tree_[node].kind == Cause::Kind::Running || tree_[node].kind == Cause::Kind::Blocked;
    if (tree_[node].level == Level::Function && has_place) {
      node = std::ranges::max(tree_[node].children, {}, [&](NodeId line) { return group.excess_at(line); });
    }
    std::vector<Cause::Frame> path;
    for (const NodeId last = node; node != SourceTree::kRoot; node = tree_[node].parent) {
      const Level level = tree_[node].level;
      if (level == Level::Line || (level == Level::Function && node == last)) path.push_back(*tree_[node].frame);
    }
    std::ranges::reverse(path);
    return path;
  }

  const SourceTree& tree_;
  std::span<const LocatedCall> slow_;
  NodeTotals typical_;
  NodeTotals current_;
  double weight_;  ///< of each typical call
  std::map<NodeId, CauseGroup> groups_;
};

}  // namespace

std::vector<Cause> find_causes(const SourceTree& tree, std::span<const LocatedCall> slow,
                               std::span<const LocatedCall> typical, CallsOfCauses* members) {
  return CauseFinder(tree, slow, typical).find(members);
}

}  // namespace ptdecode
