#pragma once

#include <map>
#include <memory>

#include "analysis/stacks/stack.h"

namespace ptdecode {

/// The suspended coroutines of a process.
///
/// Most of them wait at the same address, in the function that switches. They differ further out, so each is filed
/// under its return addresses, the innermost first, and is recognised by the returns that follow a switch.
class WaitingStacks {
 public:
  static constexpr size_t kMost = 1 << 16;

  /// Return addresses, the innermost first.
  using Returns = std::vector<u64>;

  /// A stack, and the depth at which it goes on.
  struct Resumed {
    std::unique_ptr<Stack> stack{};
    size_t depth = 0;
    bool undecided = false;  ///< there is no stack yet: several fit, and later returns may tell which
  };

  explicit WaitingStacks(StackPool& pool) : pool_(pool) {}

  /// Only a `movable` one can be resumed by another thread.
  void add(std::unique_ptr<Stack> stack, bool movable);

  /// The one whose top frames make the returns `seen`, the last of which goes to `to`, and whose outer frames agree
  /// with the returns ahead. Among equals it is the thread's own that has waited longest.
  Resumed take_returning(Returns seen, const Target& to, const TracedThread& thread);

  /// For when an earlier guess turns out wrong: one that has such a frame near its top, or is in `to`'s function.
  Resumed take_near(const Target& to, const TracedThread& thread);

  /// Ends those that last ran on the thread.
  void finish(const TracedThread& thread);

 private:
  friend class SavedTracker;

  struct Waiting {
    std::unique_ptr<Stack> stack;
    bool movable;
    u64 serial;
  };
  using Index = std::multimap<Returns, Waiting>;  ///< equal keys stay in order of age

  std::pair<Index::iterator, Index::iterator> starting_with(Returns prefix);
  Index::iterator first_choice(Index::iterator first, const TracedThread& thread);
  std::unique_ptr<Stack> take(Index::iterator waiting);

  StackPool& pool_;
  Index by_returns_;
  std::map<u64, Index::iterator> by_age_;
  u64 serials_ = 0;
};

}  // namespace ptdecode
