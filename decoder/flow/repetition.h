#pragma once

#include <algorithm>
#include <vector>

#include "decoder/bytes.h"

namespace ptdecode {

/// How many items at the start of `later` repeat the end of `earlier`, as where two snapshots overlap.
template <class Item>
size_t repeated_items(std::span<const Item> earlier, std::span<const Item> later) {
  // Knuth, Morris and Pratt's search, because a hot loop would make a plain one quadratic.
  later = later.first(std::min(later.size(), earlier.size()));
  std::vector<u32> borders(later.size() + 1);
  const auto extend = [&](size_t matched, const Item& next) {
    while (matched != 0 && later[matched] != next) matched = borders[matched];
    return later[matched] == next ? matched + 1 : 0;
  };
  for (size_t i = 1; i < later.size(); ++i) borders[i + 1] = extend(borders[i], later[i]);
  size_t matched = 0;
  for (const Item& item : earlier.last(later.size())) matched = extend(matched, item);
  return matched;
}

}  // namespace ptdecode
