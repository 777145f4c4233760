// What one worker has counted: a tree of paths, each of which starts at a Who and goes on through Places.
//
//   a sample           who, its address, then the frames of its call chain, innermost first
//   an entry of a      who, source, target, then its flags if a key needs them
//   branch stack
//   an operation       who, its address, then its data if a key needs that
//
// Whos and Places hold only what the report's keys tell apart, so the tree grows with the report, not the trace.
#pragma once

#include <vector>

#include "analysis/common/operations.h"
#include "session/binaries/binary.h"

namespace ptdecode::report {

struct Count {
  u64 samples = 0;
  u64 period = 0;

  void operator+=(const Count& other) {
    samples += other.samples;
    period += other.period;
  }
};

inline u64 mix(u64 hash, u64 word) { return (hash ^ hash >> 32 ^ word) * 0x9e3779b97f4a7c15; }

struct Who {
  u32 event = 0;
  const char* comm = nullptr;
  i32 pid = -1;
  i32 tid = -1;
  i32 cpu = -1;
  bool shown = true;  ///< false if filtered out: it then counts only toward the event's total

  bool operator==(const Who&) const = default;
  u64 hash() const { return mix(mix(mix(mix(event, reinterpret_cast<uintptr_t>(comm)), pid), tid), cpu); }
};

struct Place {
  const Binary* binary = nullptr;
  Symbol symbol;
  u64 offset = 0;
  u64 address = 0;  ///< or the flags of a branch
  bool kernel = false;
  bool guest = false;
  bool named_by_address = false;  ///< without a symbol, it is shown as `address` and not as `offset`
  bool shown = true;

  bool operator==(const Place& other) const {
    return binary == other.binary && symbol.start == other.symbol.start && symbol.end == other.symbol.end &&
           symbol.name.data() == other.symbol.name.data() && offset == other.offset && address == other.address &&
           kernel == other.kernel && guest == other.guest && named_by_address == other.named_by_address &&
           shown == other.shown;
  }
  u64 hash() const { return mix(mix(mix(reinterpret_cast<uintptr_t>(binary), symbol.start), offset), address); }
};

/// What the keys tell apart of an operation's data. It is the last Place of the operation's path.
struct DataPlace {
  Place pack() const { return {.offset = static_cast<u64>(source) << 8 | static_cast<u64>(kind), .address = address}; }

  static DataPlace unpack(const Place& place) {
    return {place.address, static_cast<Operation::Source>(place.offset >> 8),
            static_cast<Operation::Kind>(place.offset & 0xff)};
  }

  u64 address = 0;
  Operation::Source source{};
  Operation::Kind kind{};
};

/// Numbers distinct values from 0. `T` has `hash()`.
template <class T>
class Numbering {
 public:
  u32 operator()(const T& value) {
    if (2 * values_.size() >= slots_.size()) grow();
    u32& slot = slot_of(value);
    if (slot == kFree) {
      slot = static_cast<u32>(values_.size());
      values_.push_back(value);
    }
    return slot;
  }

  const T& operator[](u32 number) const { return values_[number]; }
  u32 size() const { return static_cast<u32>(values_.size()); }

 private:
  static constexpr u32 kFree = ~u32{0};

  u32& slot_of(const T& value) {
    for (u64 at = value.hash() >> 32;; ++at) {
      u32& slot = slots_[at & (slots_.size() - 1)];
      if (slot == kFree || values_[slot] == value) return slot;
    }
  }

  void grow() {
    slots_.assign(slots_.empty() ? 64 : 2 * slots_.size(), kFree);
    for (u32 number = 0; number < size(); ++number) slot_of(values_[number]) = number;
  }

  std::vector<T> values_;
  std::vector<u32> slots_;
};

class Tally {
 public:
  using Path = u32;

  Path start(const Who& who) { return step(kNoPath, whos_(who)); }
  Path extend(Path path, const Place& place) { return step(path, places_(place)); }
  Count& operator[](Path path) { return counts_[path]; }

  OperationFigures& figures(Path path) {
    if (path >= figures_.size()) figures_.resize(counts_.size());
    return figures_[path];
  }

  const Numbering<Who>& whos() const { return whos_; }
  const Numbering<Place>& places() const { return places_; }

  /// Calls `visit` with the number of the Who, those of the Places, the Count and the figures, if any, of each path
  /// that has samples.
  template <class Visit>
  void for_each(Visit&& visit) const {
    std::vector<u32> backward;
    std::vector<u32> places;
    for (Path path = 0; path < steps_.size(); ++path) {
      if (counts_[path].samples == 0) continue;
      backward.clear();
      for (Path at = path; at != kNoPath; at = steps_[at].before) backward.push_back(steps_[at].item);
      places.assign(backward.rbegin() + 1, backward.rend());
      visit(backward.back(), std::span<const u32>(places), counts_[path],
            path < figures_.size() ? &figures_[path] : nullptr);
    }
  }

 private:
  static constexpr Path kNoPath = ~Path{0};

  struct Step {
    Path before;
    u32 item;

    bool operator==(const Step&) const = default;
    u64 hash() const { return mix(0, u64{item} << 24 ^ before); }
  };

  Path step(Path before, u32 item) {
    const Path path = steps_({before, item});
    if (path == counts_.size()) counts_.emplace_back();
    return path;
  }

  Numbering<Who> whos_;
  Numbering<Place> places_;
  Numbering<Step> steps_;
  std::vector<Count> counts_;
  std::vector<OperationFigures> figures_;
};

}  // namespace ptdecode::report
