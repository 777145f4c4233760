// Flame graphs and calls between functions, of bounded size. What is kept has its exact cost.
#pragma once

#include <algorithm>
#include <numeric>

#include "analysis/stacks/call_tree.h"

namespace ptdecode {

// The frames that are no function: the root, and the sum of a frame's children that were left out.
inline constexpr FunctionId kRootFrame = -1;
inline constexpr FunctionId kLeftOutFrame = -2;

/// `Weight` is a Cost, or like one.
template <class Weight>
struct FlameGraph {
  struct Box {
    u32 depth = 0;
    FunctionId function = kRootFrame;
    Weight total{};
  };

  std::vector<Box> boxes{Box{}};  ///< the root, and then each before its children
  size_t left_out = 0;            ///< how many; in a bottom-up graph, at least so many

  std::vector<u32> parents() const {
    std::vector<u32> all(boxes.size());
    std::vector<u32> path{0};
    for (u32 index = 1; index < boxes.size(); ++index) {
      path.resize(boxes[index].depth);
      all[index] = path.back();
      path.push_back(index);
    }
    return all;
  }

  /// Turns own costs into totals.
  void add_up() {
    const std::vector<u32> parent = parents();
    for (size_t index = boxes.size(); --index != 0;) boxes[parent[index]].total += boxes[index].total;
  }

  /// Keeps the `most` widest boxes. As far as half as many more allow, each function that is `listed` keeps its widest.
  template <class Listed>
  void keep_widest(size_t most, const Listed& listed);
};

/// The greater of its two shares, so that a frame is kept if it is wide by either weight.
inline double share_of(const Cost& part, const Cost& whole) {
  return std::max(static_cast<double>(part.instructions) / static_cast<double>(std::max<u64>(whole.instructions, 1)),
                  static_cast<double>(part.time) / static_cast<double>(std::max<u64>(whole.time, 1)));
}

/// Whole, and in the tree's order.
FlameGraph<Cost> top_down(const CallTree& tree);

/// The functions by their own cost, and below each its callers. It has the widest `most` boxes, and the first box of
/// each function that is `listed`. `whole` is what `top_down` gives.
FlameGraph<Cost> bottom_up(const FlameGraph<Cost>& whole, size_t most, const std::vector<bool>& listed);

/// The cost of a function while another had called it. Recursion counts once.
struct CallEdge {
  FunctionId caller = 0;
  FunctionId callee = 0;
  Cost total;
};

/// All of them, the widest first.
std::vector<CallEdge> call_edges(const FlameGraph<Cost>& whole);

template <class Weight>
template <class Listed>
void FlameGraph<Weight>::keep_widest(size_t most, const Listed& listed) {
  const std::vector<u32> parent = parents();
  std::vector<double> widths(boxes.size());
  std::ranges::transform(boxes, widths.begin(), [&](const Box& box) { return share_of(box.total, boxes[0].total); });
  std::vector<u32> order(boxes.size() - 1);
  std::iota(order.begin(), order.end(), 1);
  std::erase_if(order, [&](u32 index) { return widths[index] == 0; });
  std::ranges::stable_sort(order, std::greater(), [&](u32 index) { return widths[index]; });  // parents come first

  std::vector<bool> kept(boxes.size());
  kept[0] = true;
  std::vector<bool> has_box;
  size_t count = 0;
  for (const u32 index : order) {
    const FunctionId function = boxes[index].function;
    if (function >= has_box.size()) has_box.resize(function + 1);
    if (count >= most && (has_box[function] || !listed(function))) continue;
    has_box[function] = true;
    size_t missing = 0;
    for (u32 at = index; !kept[at]; at = parent[at]) ++missing;
    if (count + missing > most + most / 2) continue;
    for (u32 at = index; !kept[at]; at = parent[at]) kept[at] = true;
    count += missing;
  }
  left_out = order.size() - count;

  std::vector<Box> narrowed;
  std::vector<Box> rests;  // of the boxes on the path
  const auto close_to = [&](size_t depth) {
    for (; rests.size() > depth; rests.pop_back()) {
      if (share_of(rests.back().total, boxes[0].total) != 0) narrowed.push_back(rests.back());
    }
  };
  for (u32 index = 0; index < boxes.size(); ++index) {
    const Box& box = boxes[index];
    if (!kept[parent[index]]) continue;
    close_to(box.depth);
    if (kept[index]) {
      narrowed.push_back(box);
      rests.push_back({box.depth + 1, kLeftOutFrame});
    } else {
      rests.back().total += box.total;
    }
  }
  close_to(0);
  boxes = std::move(narrowed);
}

}  // namespace ptdecode
