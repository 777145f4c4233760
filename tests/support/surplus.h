#pragma once

#include <map>

namespace ptdecode::test {

/// The entries of `a` that `b` lacks. Comparing these, not the maps, keeps a failure's message short.
template <class Map>
Map surplus(Map a, const Map& b) {
  std::erase_if(a, [&](const auto& entry) { return b.contains(entry.first) && b.at(entry.first) == entry.second; });
  return a;
}

}  // namespace ptdecode::test
