#include "session/sideband/mapping_trees.h"

#include <algorithm>

#include "session/limits.h"

namespace ptdecode {
namespace {

/// A fixed shuffle of the mappings' numbers, which keeps trees shallow whatever the order of addresses.
u64 priority(u64 number) {
  number = (number + 1) * 0x9e3779b97f4a7c15;
  return (number ^ number >> 32) * 0xd6e8feb86659fd93;
}

}  // namespace

Mapping clip(const Mapping& mapping, u64 start, u64 end) {
  start = std::max(start, mapping.start);
  return {start, std::min(end, mapping.end), mapping.offset_of(start), mapping.code};
}

const Mapping* MappingTrees::find(Tree tree, u64 address) const {
  while (tree != 0) {
    const Node& node = nodes_[tree];
    const Mapping& mapping = mappings_[node.mapping];
    if (address >= mapping.start && address < mapping.end) return &mapping;
    tree = address < mapping.start ? node.left : node.right;
  }
  return nullptr;
}

MappingTrees::Tree MappingTrees::leaf(const Mapping& mapping) {
  nodes_.push_back({0, 0, static_cast<u32>(mappings_.size())});
  mappings_.push_back(mapping);
  return nodes_.size() - 1;
}

MappingTrees::Tree MappingTrees::writable(Tree tree) {
  if (tree >= first_writable_) return tree;
  const Node copy = nodes_[tree];
  nodes_.push_back(copy);
  return nodes_.size() - 1;
}

template <class Predicate>
std::pair<MappingTrees::Tree, MappingTrees::Tree> MappingTrees::split(Tree tree, const Predicate& goes_left) {
  if (tree == 0) return {0, 0};
  const Node node = nodes_[tree];
  if (goes_left(mappings_[node.mapping])) {
    const auto [left, right] = split(node.right, goes_left);
    if (left != node.right) tree = writable(tree);
    nodes_[tree].right = left;
    return {tree, right};
  }
  const auto [left, right] = split(node.left, goes_left);
  if (right != node.left) tree = writable(tree);
  nodes_[tree].left = right;
  return {left, tree};
}

MappingTrees::Tree MappingTrees::join(Tree left, Tree right) {
  if (left == 0 || right == 0) return left + right;
  if (priority(nodes_[left].mapping) > priority(nodes_[right].mapping)) {
    const Tree child = join(nodes_[left].right, right);
    left = writable(left);
    nodes_[left].right = child;
    return left;
  }
  const Tree child = join(left, nodes_[right].left);
  right = writable(right);
  nodes_[right].left = child;
  return right;
}

MappingTrees::Tree MappingTrees::replace(Tree tree, u64 start, u64 end, const Mapping* mapping) {
  if (start >= end) return tree;
  first_writable_ = nodes_.size();
  const Mapping* first = find(tree, start);
  const Mapping* last = find(tree, end - 1);
  auto [left, rest] = split(tree, [&](const Mapping& other) { return other.end <= start; });
  Tree right = split(rest, [&](const Mapping& other) { return other.start < end; }).second;
  if (first != nullptr && first->start < start) left = join(left, leaf(clip(*first, 0, start)));
  if (last != nullptr && last->end > end) right = join(leaf(clip(*last, end, kNever)), right);
  if (mapping != nullptr) left = join(left, leaf(*mapping));
  return join(left, right);
}

MappingTrees::Tree MappingTrees::insert(Tree tree, const Mapping& mapping) {
  check_limit(mappings_.size() + 1, kMaxMappings, "mappings");
  return replace(tree, mapping.start, mapping.end, &mapping);
}

MappingTrees::Tree MappingTrees::erase(Tree tree, u64 start, u64 end) { return replace(tree, start, end, nullptr); }

}  // namespace ptdecode
