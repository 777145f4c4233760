// Keeping formatted text for use on later lines.
#pragma once

#include <vector>

#include "decoder/flow/context.h"
#include "output/script/text_buffer.h"

namespace ptdecode::script {

/// Holds each distinct text once. All code without symbols in a binary has the same text, so this stays small and hot.
class TextPool {
 public:
  /// No text has this id.
  static constexpr u32 kNone = 0;

  TextPool() { clear(); }

  /// Both move the texts, but keep their ids. `add` is quicker, for text that is known to be new.
  u32 intern(std::string_view text);
  u32 add(std::string_view text);

  const char* base() const { return texts_.data(); }
  static PaddedText at(const char* base, u32 id) {
    return {base + id, load<u32>(reinterpret_cast<const u8*>(base) + id - sizeof(u32))};
  }

  size_t bytes() const { return texts_.size() + slots_.size() * sizeof(Slot); }
  size_t longest() const { return longest_; }
  void clear();

 private:
  struct Slot {
    u32 hash = 0;
    u32 id = kNone;
  };

  TextBuffer texts_;  ///< each after its size
  std::vector<Slot> slots_;
  size_t count_ = 0;
  size_t longest_ = 0;
};

/// Text by address, within a bound on memory.
class TextCache {
 public:
  explicit TextCache(size_t budget) : budget_(budget), entries_(kInitialEntries) {}

  /// Calls `write(TextBuffer&)` if the text is not there. `variant` tells apart the texts of one address, and is not
  /// 0. The result is valid until the next call.
  template <class Write>
  PaddedText get(SpaceId space, u64 address, u32 variant, Write&& write) {
    const Entry& entry = entry_of(space, address, variant);
    if (entry.address == address && entry.space == space && entry.variant == variant) [[likely]] {
      return TextPool::at(pool_.base(), entry.text);
    }
    scratch_.clear();
    write(scratch_);
    return keep({address, space, variant});
  }

  /// Says that `get` will soon be asked for this.
  void prefetch(SpaceId space, u64 address, u32 variant) { __builtin_prefetch(&entry_of(space, address, variant)); }

 private:
  static constexpr size_t kInitialEntries = 1024;

  struct Entry {
    u64 address = 0;
    SpaceId space = 0;
    u32 variant = 0;
    u32 text = TextPool::kNone;
  };

  Entry& entry_of(SpaceId space, u64 address, u32 variant) {
    const u64 hash = (address + space * 0x100000001b3 + variant * u64{0x1000193}) * 0x9e3779b97f4a7c15;
    return entries_[hash >> 32 & mask_];
  }

  PaddedText keep(Entry entry);

  size_t budget_;
  std::vector<Entry> entries_;
  size_t mask_ = kInitialEntries - 1;
  size_t misses_ = 0;
  TextPool pool_;
  TextBuffer scratch_;
};

}  // namespace ptdecode::script
