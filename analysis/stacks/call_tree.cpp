#include "analysis/stacks/call_tree.h"

#include <algorithm>
#include <tuple>

namespace ptdecode {

CallTree::NodeId CallTree::add(NodeId parent, FunctionId function, LineId line) {
  nodes_.push_back({parent, function, line});
  link(nodes_.size() - 1);
  return nodes_.size() - 1;
}

void CallTree::clear() {
  nodes_.assign(2, {});
  std::ranges::fill(slots_, 0);
  root_ = 1;
}

void CallTree::link(NodeId id) {
  if (2 * nodes_.size() > slots_.size()) {
    slots_.assign(2 * slots_.size(), 0);
    for (NodeId old = 1; old < nodes_.size(); ++old) {
      if (old != root_) slots_[slot_of(nodes_[old].parent, nodes_[old].function, nodes_[old].line)] = old;
    }
  }
  Node& node = nodes_[id];
  slots_[slot_of(node.parent, node.function, node.line)] = id;
  node.next_sibling = nodes_[node.parent].first_child;
  nodes_[node.parent].first_child = id;
}

void CallTree::add_outermost(FunctionId function) {
  const NodeId old = root_;
  root_ = nodes_.size();
  nodes_.emplace_back();
  nodes_[old].parent = root_;
  nodes_[old].function = function;
  link(old);
}

bool CallTree::merge(const CallTree& other, NodeId parent, size_t limit) {
  bool fits = true;
  size_t cut = 0;  // the frames of the current stack that found no room
  const auto enter = [&](NodeId id) {
    const Node& node = other[id];
    const bool room = size() < limit || parent == root_;
    const NodeId next = cut != 0 ? 0
                        : room   ? child(parent, node.function, node.line)
                                 : find(parent, node.function, node.line);
    if (next != 0) {
      parent = next;
    } else {
      ++cut;
      fits = false;
    }
    nodes_[parent].self += node.self;
    return true;
  };
  const auto leave = [&](NodeId) {
    if (cut != 0) {
      --cut;
    } else {
      parent = nodes_[parent].parent;
    }
  };
  other.walk(enter, leave);
  return fits;
}

CallTree CallTree::truncated(size_t most, FunctionId rest) const {
  CallTree result;
  std::vector<NodeId> path;
  std::vector<NodeId> copies{result.root()};  // of the first `most` nodes of the path
  const auto enter = [&](NodeId id) {
    const Node& node = nodes_[id];
    path.push_back(id);
    NodeId copy = 0;
    if (path.size() <= most) {
      copies.push_back(copy = result.child(copies.back(), node.function, node.line));
    } else if (node.self.instructions != 0 || node.self.time != 0) {
      copy = result.child(result.root(), rest);
      for (const NodeId kept : std::span(path).last(most)) {
        copy = result.child(copy, nodes_[kept].function, nodes_[kept].line);
      }
    }
    if (copy != 0) result[copy].self += node.self;
    return true;
  };
  const auto leave = [&](NodeId) {
    if (path.size() <= most) copies.pop_back();
    path.pop_back();
  };
  walk(enter, leave);
  return result;
}

FunctionId outer_frames(FunctionNames& functions) {
  constexpr auto kName = "[outer frames]";
  return functions.intern("", kName, [&] { return FunctionInfo{kName, "", Role::Unknown}; });
}

void CallTree::sort(const FunctionNames& functions) {
  const auto key = [&](NodeId id) {
    const CodeLine& line = functions.line(nodes_[id].line);
    return std::tuple(functions[nodes_[id].function].order(), line.file, line.number, line.depth, nodes_[id].line != 0);
  };
  std::vector<NodeId> children;
  for (Node& node : nodes_) {
    children.clear();
    for (NodeId id = node.first_child; id != 0; id = nodes_[id].next_sibling) children.push_back(id);
    std::ranges::sort(children, std::greater(), key);
    node.first_child = 0;
    for (const NodeId id : children) {
      nodes_[id].next_sibling = node.first_child;
      node.first_child = id;
    }
  }
}

}  // namespace ptdecode
