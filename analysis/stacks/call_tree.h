// Every distinct stack, with what it cost.
#pragma once

#include "analysis/stacks/stack.h"

namespace ptdecode {

class CallTree {
 public:
  /// 0 is no node.
  using NodeId = u32;

  struct Node {
    NodeId parent = 0;
    FunctionId function = 0;
    LineId line = 0;  ///< where its callees are called and its own cost is spent; 0 in a tree without lines
    NodeId first_child = 0;
    NodeId next_sibling = 0;
    Cost self;
  };

  /// It stands for no function, and has no cost.
  NodeId root() const { return root_; }
  size_t size() const { return nodes_.size(); }
  Node& operator[](NodeId id) { return nodes_[id]; }
  const Node& operator[](NodeId id) const { return nodes_[id]; }

  NodeId find(NodeId parent, FunctionId function, LineId line = 0) const {
    return slots_[slot_of(parent, function, line)];
  }

  NodeId child(NodeId parent, FunctionId function, LineId line = 0) {
    const NodeId found = find(parent, function, line);
    return found != 0 ? found : add(parent, function, line);
  }

  /// Keeps the memory.
  void clear();

  /// Puts a frame of `function` below all stacks.
  void add_outermost(FunctionId function);

  /// Adds the stacks of `other` as callees of `parent`. Once this tree has `limit` nodes, new stacks are charged to
  /// their longest known prefix, and the result is false.
  bool merge(const CallTree& other, NodeId parent, size_t limit = kNever);

  /// The same costs with only the innermost `most` frames of each stack. A frame of `rest` stands for the others.
  CallTree truncated(size_t most, FunctionId rest) const;

  /// Puts the children of each node in order of name and line.
  void sort(const FunctionNames& functions);

  /// Calls `enter(node)` before a node's children and `leave(node)` after them, for all but the root. If `enter`
  /// returns false, both the children and `leave` are skipped.
  template <class Enter, class Leave>
  void walk(const Enter& enter, const Leave& leave) const {
    for (NodeId id = nodes_[root_].first_child; id != 0;) {
      if (enter(id)) {
        if (nodes_[id].first_child != 0) {
          id = nodes_[id].first_child;
          continue;
        }
        leave(id);
      }
      while (nodes_[id].next_sibling == 0 && nodes_[id].parent != root_) leave(id = nodes_[id].parent);
      id = nodes_[id].next_sibling;
    }
  }

 private:
  size_t slot_of(NodeId parent, FunctionId function, LineId line) const {
    const size_t mask = slots_.size() - 1;
    size_t slot = (u64{parent} << 24 ^ (function + line)) * 0x9e3779b97f4a7c15 >> 32 & mask;
    for (; slots_[slot] != 0; slot = (slot + 1) & mask) {
      const Node& node = nodes_[slots_[slot]];
      if (node.parent == parent && node.function == function && node.line == line) break;
    }
    return slot;
  }

  NodeId add(NodeId parent, FunctionId function, LineId line);
  void link(NodeId id);

  std::vector<Node> nodes_ = std::vector<Node>(2);
  std::vector<NodeId> slots_ = std::vector<NodeId>(16);  ///< a hash table by parent and function
  NodeId root_ = 1;
};

/// The function for the `rest` of a truncated tree.
FunctionId outer_frames(FunctionNames& functions);

}  // namespace ptdecode
