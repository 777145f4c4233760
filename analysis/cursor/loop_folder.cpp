#include "analysis/cursor/loop_folder.h"

#include <algorithm>
#include <span>

namespace ptdecode {

void LoopFolder::push(u32 number) {
  items_.push_back({number, 1});
  while (fold_end()) continue;
}

/// Returns whether the last items were another round of a loop before them, or repeated the items before them.
bool LoopFolder::fold_end() {
  const std::span<Item> all(items_);
  for (size_t length = 1; length < all.size() && length <= kLongestBody; ++length) {
    const std::span<Item> end = all.last(length);
    Item& before = all[all.size() - length - 1];
    if (before.is_loop() && std::ranges::equal(body(before), end)) {
      ++before.count;
      items_.resize(all.size() - length);
      return true;
    }
    if (before == end.back() && 2 * length <= all.size() &&
        std::ranges::equal(all.last(2 * length).first(length), end)) {
      const auto [known, added] = body_ids_.try_emplace(Items(end.begin(), end.end()), bodies_.size());
      if (added) bodies_.push_back(&known->first);
      items_.resize(all.size() - 2 * length);
      items_.push_back({known->second, 2});
      return true;
    }
  }
  return false;
}

}  // namespace ptdecode
