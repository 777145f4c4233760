#pragma once

#include <map>
#include <vector>

#include "decoder/bytes.h"

namespace ptdecode {

/// Folds a sequence of numbers as it grows: what repeats at once becomes a loop with a count, and loops nest.
///
///   a b b b c a b b b c d   ->   2 x (a, 3 x (b), c), d
class LoopFolder {
 public:
  static constexpr size_t kLongestBody = 64;

  struct Item {
    bool is_loop() const { return count != 1; }
    auto operator<=>(const Item&) const = default;

    u32 id;  ///< the number, or that of a loop's body
    u64 count;
  };
  using Items = std::vector<Item>;

  void push(u32 number);

  const Items& items() const { return items_; }
  const Items& body(const Item& loop) const { return *bodies_[loop.id]; }

 private:
  bool fold_end();

  Items items_;
  std::map<Items, u32> body_ids_;
  std::vector<const Items*> bodies_;
};

}  // namespace ptdecode
