// Versions of address spaces that share what they have in common.
#pragma once

#include <deque>
#include <utility>
#include <vector>

#include "decoder/flow/context.h"

namespace ptdecode {

/// The part of a mapping that lies in [start, end).
Mapping clip(const Mapping& mapping, u64 start, u64 end);

/// Persistent treaps of disjoint mappings. A change copies one path, and leaves the tree that it started from intact.
class MappingTrees {
 public:
  /// 0 is the empty tree.
  using Tree = u32;

  /// Mappings that overlap the new one are cut back; all others keep their objects.
  Tree insert(Tree tree, const Mapping& mapping);
  Tree erase(Tree tree, u64 start, u64 end);

  const Mapping* find(Tree tree, u64 address) const;
  bool has(Tree tree) const { return tree < nodes_.size(); }

 private:
  struct Node {
    Tree left = 0;
    Tree right = 0;
    u32 mapping = 0;
  };

  Tree replace(Tree tree, u64 start, u64 end, const Mapping* mapping);
  Tree leaf(const Mapping& mapping);

  /// The node itself if the current change made it, otherwise a copy.
  Tree writable(Tree tree);

  /// Parts a tree into the mappings for which `goes_left` holds, which must be its first ones, and the rest.
  template <class Predicate>
  std::pair<Tree, Tree> split(Tree tree, const Predicate& goes_left);
  Tree join(Tree left, Tree right);

  std::vector<Node> nodes_{1};
  std::deque<Mapping> mappings_;
  Tree first_writable_ = 1;
};

}  // namespace ptdecode
