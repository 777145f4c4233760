#pragma once

#include <atomic>
#include <deque>

#include "session/binaries/binary.h"
#include "session/binaries/lazy.h"

namespace ptdecode {

inline constexpr u64 kPage = 4096;

struct RawSymbol {
  u64 start = 0;
  u64 end = 0;
  const char* name = "";  ///< as stored; it must outlive the table
  u8 binding = 0;         ///< STB_*
  bool mangled = false;   ///< the name is of a kind that may need demangling
  bool plt = false;       ///< "@plt" is added to the name
  bool sized = false;     ///< `end` is not a guess
};

/// Collects symbols in the order in which perf reads them, on which its choices depend.
class SymbolList {
 public:
  void reserve(size_t more) { symbols_.reserve(symbols_.size() + more); }
  bool empty() const { return symbols_.empty(); }
  void add(const RawSymbol& symbol) { symbols_.push_back(symbol); }

  /// Extends each empty symbol up to the next, then keeps the best of those that start together.
  void settle();

 private:
  friend class SymbolTable;

  struct Key {
    u64 start;
    u32 index;
  };

  /// Symbol `index` was dropped when `known` symbols had been added.
  struct Drop {
    u32 index;
    u32 known;
  };

  void sort();

  std::vector<RawSymbol> symbols_;
  std::vector<Key> order_;  ///< of those that are kept
  std::vector<Drop> drops_;
  size_t sorted_ = 0;
};

/// Immutable and thread-safe. Names are demangled when they are first asked for.
class SymbolTable {
 public:
  explicit SymbolTable(SymbolList list);

  Symbol find(u64 offset) const;

  /// Positions are in order of start.
  size_t size() const { return list_.order_.size(); }
  const RawSymbol& raw(size_t position) const { return list_.symbols_[list_.order_[position].index]; }
  std::string_view name(size_t position) const { return symbol(list_.order_[position].index).name; }

  std::vector<Symbol> all() const {
    std::vector<Symbol> symbols;
    symbols.reserve(size());
    for (const SymbolList::Key& key : list_.order_) symbols.push_back(symbol(key.index));
    return symbols;
  }

 private:
  struct SearchTree;

  Symbol symbol(u32 index) const;

  SymbolList list_;
  std::vector<u64> reach_;  ///< by position: the first offset that no earlier symbol covers
  Lazy<std::shared_ptr<SearchTree>> tree_;
  mutable std::vector<std::atomic<const std::string*>> names_;
  mutable std::mutex mutex_;
  mutable std::deque<std::string> name_store_;
};

}  // namespace ptdecode
