// Finding the things of the new recording that stand for those of the old.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "decoder/bytes.h"
#include "ptdecode/diff.h"

namespace ptdecode::diffing {

/// `OldAndNew::before` and `after` as indexes, for code that does the same to both.
enum Side : u8 { kOld, kNew };
inline constexpr Side kSides[] = {kOld, kNew};

template <class Both>
auto& side_of(Both& both, Side side) {
  return side == kOld ? both.before : both.after;
}

/// Pairs the items of two lists by one key after another, each looser than the one before.
class Pairing {
 public:
  static constexpr size_t kNone = ~size_t{0};

  Pairing(size_t old_items, size_t new_items)
      : partners_{std::vector<size_t>(old_items, kNone), std::vector<size_t>(new_items, kNone)} {}

  /// `key_of(side, item)` gives a string, which is empty if the item has no such key. The items that are still single
  /// and share a key are paired in order, if both sides have as many of them.
  template <class KeyOf>
  void pair_by(const KeyOf& key_of) {
    std::map<std::string, OldAndNew<std::vector<size_t>>> by_key;
    for (const Side side : kSides) {
      for (size_t item = 0; item < side_of(partners_, side).size(); ++item) {
        if (partner(side, item) == kNone) side_of(by_key[key_of(side, item)], side).push_back(item);
      }
    }
    for (const auto& [key, items] : by_key) {
      if (key.empty() || items.before.size() != items.after.size()) continue;
      for (size_t index = 0; index < items.before.size(); ++index) pair(items.before[index], items.after[index]);
    }
  }

  void pair(size_t old_item, size_t new_item) {
    partners_.before[old_item] = new_item;
    partners_.after[new_item] = old_item;
  }

  size_t partner(Side side, size_t item) const { return side_of(partners_, side)[item]; }

  /// Equal for the two of a pair, and for no others.
  size_t number(Side side, size_t item) const {
    if (side == kOld) return item;
    return partner(side, item) != kNone ? partner(side, item) : partners_.before.size() + item;
  }

  /// Every item once, with its partner or kNone.
  std::vector<OldAndNew<size_t>> all() const {
    std::vector<OldAndNew<size_t>> pairs;
    pairs.reserve(partners_.before.size());
    for (size_t item = 0; item < partners_.before.size(); ++item) pairs.push_back({item, partner(kOld, item)});
    for (size_t item = 0; item < partners_.after.size(); ++item) {
      if (partner(kNew, item) == kNone) pairs.push_back({kNone, item});
    }
    return pairs;
  }

 private:
  OldAndNew<std::vector<size_t>> partners_;
};

}  // namespace ptdecode::diffing
