#include "output/script/text_cache.h"

#include <algorithm>

namespace ptdecode::script {

u32 TextPool::add(std::string_view text) {
  const auto size = static_cast<u32>(text.size());
  texts_.put(std::string_view(reinterpret_cast<const char*>(&size), sizeof size));
  const auto id = static_cast<u32>(texts_.size());
  texts_.put(text);
  longest_ = std::max(longest_, text.size());
  return id;
}

u32 TextPool::intern(std::string_view text) {
  const auto hash = static_cast<u32>(std::hash<std::string_view>()(text));
  const size_t mask = slots_.size() - 1;
  size_t slot = hash & mask;
  for (; slots_[slot].id != kNone; slot = (slot + 1) & mask) {
    if (slots_[slot].hash != hash) continue;
    const PaddedText kept = at(base(), slots_[slot].id);
    if (std::string_view(kept.data, kept.size) == text) return slots_[slot].id;
  }

  const u32 id = add(text);
  slots_[slot] = {hash, id};

  if (2 * ++count_ > slots_.size()) {
    std::vector<Slot> larger(2 * slots_.size());
    for (const Slot& kept : slots_) {
      if (kept.id == kNone) continue;
      size_t to = kept.hash & (larger.size() - 1);
      while (larger[to].id != kNone) to = (to + 1) & (larger.size() - 1);
      larger[to] = kept;
    }
    slots_ = std::move(larger);
  }
  return id;
}

void TextPool::clear() {
  texts_.clear();
  slots_.assign(256, {});
  count_ = 0;
  longest_ = 0;
}

PaddedText TextCache::keep(Entry entry) {
  if (pool_.bytes() > budget_ / 2) {
    pool_.clear();
    entries_.assign(entries_.size(), {});
  }
  if (2 * ++misses_ > entries_.size() && 2 * entries_.size() * sizeof(Entry) <= budget_ / 2) {
    std::vector<Entry> old(2 * entries_.size());
    old.swap(entries_);
    mask_ = entries_.size() - 1;
    for (const Entry& kept : old) {
      if (kept.variant != 0) entry_of(kept.space, kept.address, kept.variant) = kept;
    }
  }
  entry.text = pool_.intern(scratch_.view());
  entry_of(entry.space, entry.address, entry.variant) = entry;
  return TextPool::at(pool_.base(), entry.text);
}

}  // namespace ptdecode::script
