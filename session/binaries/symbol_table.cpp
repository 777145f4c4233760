#include "session/binaries/symbol_table.h"

#include <elf.h>

#include <algorithm>
#include <array>
#include <memory_resource>
#include <numeric>
#include <set>
#include <tuple>

#include "session/binaries/demangle.h"

namespace ptdecode {
namespace {

/// An empty symbol still names its own offset.
u64 limit_of(const RawSymbol& symbol) { return symbol.end == symbol.start ? symbol.end + 1 : symbol.end; }

std::string printed_name(const RawSymbol& symbol) {
  std::string name = symbol.mangled ? demangle(symbol.name) : symbol.name;
  if (symbol.plt) name += "@plt";
  return name;
}

/// Whether two names print alike, as far as that shows without demangling. Most aliases in C++ are variants of one
/// constructor or destructor (C1 and C2, D1 and D2).
bool print_alike(std::string_view a, std::string_view b) {
  if (a.size() != b.size()) return false;
  const size_t at = std::mismatch(a.begin(), a.end(), b.begin()).first - a.begin();
  return at == a.size() || (a.starts_with("_ZN") && (a[at - 1] == 'C' || a[at - 1] == 'D') && at > 3 &&
                            a.substr(at + 1) == b.substr(at + 1));
}

/// Whether `later` replaces `first`, which starts at the same offset.
bool is_better(const RawSymbol& later, const RawSymbol& first) {
  const auto standing = [](const RawSymbol& s) {
    return std::tuple(s.sized, s.end != s.start, s.binding != STB_WEAK, s.binding == STB_GLOBAL);
  };
  if (standing(later) != standing(first)) return standing(later) > standing(first);
  if (print_alike(later.name, first.name)) return false;

  const auto looks = [](const std::string& name) {
    return std::pair(-static_cast<i64>(std::min(name.find_first_not_of('_'), name.size())), name.size());
  };
  const std::string later_name = printed_name(later);
  const std::string first_name = printed_name(first);
  if (looks(later_name) != looks(first_name)) return looks(later_name) > looks(first_name);
  return first_name.starts_with("SyS") || first_name.starts_with("compat_SyS");
}

}  // namespace

/// A stable radix sort: several times faster than std::sort on the tens of thousands of symbols of a compiler.
void SymbolList::sort() {
  if (sorted_ == symbols_.size()) return;
  order_.reserve(order_.size() + symbols_.size() - sorted_);
  for (; sorted_ < symbols_.size(); ++sorted_) order_.push_back({symbols_[sorted_].start, static_cast<u32>(sorted_)});

  constexpr unsigned kBits = 9;
  constexpr u64 kMask = (1 << kBits) - 1;
  u64 varying = 0;
  for (const Key& key : order_) varying |= key.start ^ order_[0].start;
  std::vector<Key> other(order_.size());
  for (unsigned shift = 0; shift < 64 && varying >> shift != 0; shift += kBits) {
    std::array<u32, kMask + 1> places{};
    for (const Key& key : order_) ++places[key.start >> shift & kMask];
    std::exclusive_scan(places.begin(), places.end(), places.begin(), u32{0});
    for (const Key& key : order_) other[places[key.start >> shift & kMask]++] = key;
    order_.swap(other);
  }
}

void SymbolList::settle() {
  if (sorted_ == symbols_.size()) return;
  sort();
  size_t kept = 0;
  for (size_t i = 0; i < order_.size(); ++i) {
    Key key = order_[i];
    RawSymbol& symbol = symbols_[key.index];
    if (symbol.end == symbol.start) {
      symbol.end = i + 1 < order_.size() ? order_[i + 1].start : (symbol.start + 2 * kPage - 1) / kPage * kPage;
    }
    if (kept == 0 || order_[kept - 1].start != key.start) {
      order_[kept++] = key;
      continue;
    }
    if (is_better(symbol, symbols_[order_[kept - 1].index])) std::swap(key, order_[kept - 1]);
    drops_.push_back({key.index, static_cast<u32>(symbols_.size())});
  }
  order_.resize(kept);
}

/// Where symbols overlap, perf names the first that covers the offset on the way down its red-black tree. The same
/// insertions and removals give a std::multiset the same shape, and a comparator sees the way down.
struct SymbolTable::SearchTree {
  struct Probe {
    u64 offset;
    const RawSymbol** first_cover;
  };

  struct ByStart {
    using is_transparent = void;
    bool operator()(const RawSymbol* a, const RawSymbol* b) const { return a->start < b->start; }
    bool operator()(const RawSymbol* node, const Probe& probe) const {
      if (node->start > probe.offset) return false;
      if (!*probe.first_cover && probe.offset < limit_of(*node)) *probe.first_cover = node;
      return true;
    }
  };

  explicit SearchTree(const SymbolList& list) {
    std::vector<decltype(nodes)::iterator> added;
    const auto add_up_to = [&](size_t count) {
      while (added.size() < count) added.push_back(nodes.insert(&list.symbols_[added.size()]));
    };
    for (const SymbolList::Drop& drop : list.drops_) {
      add_up_to(drop.known);
      nodes.erase(added[drop.index]);
    }
    add_up_to(list.symbols_.size());
  }

  const RawSymbol* find(u64 offset) const {
    const RawSymbol* found = nullptr;
    std::ignore = nodes.lower_bound(Probe{offset, &found});
    return found;
  }

  std::pmr::monotonic_buffer_resource memory;
  std::pmr::multiset<const RawSymbol*, ByStart> nodes{&memory};
};

SymbolTable::SymbolTable(SymbolList list) : list_(std::move(list)), names_(list_.symbols_.size()) {
  list_.sort();
  reach_.reserve(size());
  u64 reach = 0;
  for (size_t i = 0; i < size(); ++i) {
    reach_.push_back(reach);
    reach = std::max(reach, limit_of(raw(i)));
  }
}

Symbol SymbolTable::find(u64 offset) const {
  const auto& order = list_.order_;
  const size_t after =
      std::partition_point(order.begin(), order.end(), [&](auto& key) { return key.start <= offset; }) - order.begin();
  if (after == 0) return {};
  if (offset >= reach_[after - 1]) return offset < limit_of(raw(after - 1)) ? symbol(order[after - 1].index) : Symbol{};
  const RawSymbol* found = tree_.get([&] { return std::make_shared<SearchTree>(list_); })->find(offset);
  // Unlike perf, we never let a label hide the function that it lies in.
  for (size_t at = after; found && !found->sized && at-- > 0;) {
    if (raw(at).sized && offset < limit_of(raw(at))) found = &raw(at);
    if (offset >= reach_[at]) break;
  }
  return found ? symbol(found - list_.symbols_.data()) : Symbol{};
}

Symbol SymbolTable::symbol(u32 index) const {
  const RawSymbol& raw = list_.symbols_[index];
  if (!raw.plt && !(raw.mangled && may_be_mangled(raw.name))) return {raw.start, raw.end, raw.name};
  const std::string* name = names_[index].load(std::memory_order_acquire);
  if (!name) {
    const std::lock_guard lock(mutex_);
    name = names_[index].load(std::memory_order_relaxed);
    if (!name) name = &name_store_.emplace_back(printed_name(raw));
    names_[index].store(name, std::memory_order_release);
  }
  return {raw.start, raw.end, *name};
}

}  // namespace ptdecode
