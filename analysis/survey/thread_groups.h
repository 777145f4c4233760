// Divides a recording's threads into a few groups, so that one decode can give the costs of each thread and process.
#pragma once

#include <deque>
#include <unordered_map>

#include "analysis/stacks/summing_observer.h"
#include "session/session.h"

namespace ptdecode {

/// All threads, those of a process, or one.
struct ThreadChoice {
  enum class Kind : u8 { All, Process, Thread };

  Kind kind = Kind::All;
  i32 pid = -1;
  i32 tid = -1;
  std::string name{};
  size_t threads = 0;
  u64 instructions = 0;
  std::vector<u32> groups{};  ///< that make it up
};

class ThreadGroups {
 public:
  /// Of each kind, only so many of the busiest can be chosen.
  static constexpr size_t kMostChoices = 24;

  /// Decodes the trace, to find the busiest.
  ThreadGroups(Session& session, FunctionNames& names, const DecodeOptions& decode, const Filter& filter);

  u32 size() const { return size_; }

  /// It is the same throughout the life of a stack.
  u32 group_of(const Stack& stack) const;

  /// First all, and then each process followed by its threads. No two have the same threads.
  const std::vector<ThreadChoice>& choices() const { return choices_; }

  /// The threads that ran, and cannot be chosen alone.
  size_t threads_left_out() const { return left_out_; }

  /// Whether a coroutine went on in another thread. Its costs cannot be divided, so only processes can be chosen.
  bool stacks_move() const { return stacks_move_; }

 private:
  std::unordered_map<i32, u32> groups_;  ///< by tid; group 0 has all others
  u32 size_ = 1;
  std::vector<ThreadChoice> choices_;
  size_t left_out_ = 0;
  bool stacks_move_ = false;
};

/// A SummingObserver for each group of threads.
template <class Part>
class PerGroup final : public SummingObserver {
 public:
  template <class... Arguments>
  explicit PerGroup(const ThreadGroups& groups, const Arguments&... arguments) : groups_(groups) {
    while (parts_.size() < groups.size()) parts_.emplace_back(arguments...);
  }

  Part& operator[](u32 group) { return parts_[group]; }

  void enter(const Stack& stack) override { of(stack).enter(stack); }
  void leave(const Stack& stack, bool whole) override { of(stack).leave(stack, whole); }
  void call_locally(const Stack& stack) override { of(stack).call_locally(stack); }
  void adopt(const Stack& stack, FunctionId caller) override { of(stack).adopt(stack, caller); }
  void graft(const Stack& stack, const Stack& later, FunctionId callee) override {
    of(stack).graft(stack, later, callee);
  }
  void finish(const Stack& stack) override { of(stack).finish(stack); }

  std::unique_ptr<Summariser> make_summariser() const override { return parts_.front().make_summariser(); }
  void absorb(const Stack& stack, const PieceSums& sums, u32 piece) override { of(stack).absorb(stack, sums, piece); }
  void catch_up(const Stack& stack, size_t floor) override { of(stack).catch_up(stack, floor); }

 private:
  Part& of(const Stack& stack) { return parts_[groups_.group_of(stack)]; }

  const ThreadGroups& groups_;
  std::deque<Part> parts_;
};

}  // namespace ptdecode
