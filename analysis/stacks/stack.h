// A call stack with its clocks, and the interface through which analyses watch it.
//
// Times are nanoseconds or, if the trace has none, the thread's instructions.
#pragma once

#include <array>

#include "analysis/stacks/functions.h"
#include "decoder/flow/flow.h"

namespace ptdecode {

struct Cost {
  u64 instructions = 0;
  u64 time = 0;

  Cost& operator+=(const Cost& other) { return *this = {instructions + other.instructions, time + other.time}; }
  Cost operator-(const Cost& other) const { return {instructions - other.instructions, time - other.time}; }
};

/// How a function came to run.
enum class Arrival : u8 { Unseen, Called, Jumped };

/// What lies between a frame and the one below it. It outlasts tail calls.
enum class Link : u8 {
  Unknown,
  Call,
  InnerCall,     ///< to a label of the caller, as in a retpoline
  Trap,          ///< a system call or an interrupt, into a traced kernel
  Signal,        ///< from untraced code, which is also how callbacks look under an address filter
  SignalReturn,  ///< the handler has returned, and the trampoline runs
};

struct Frame {
  FunctionId function;
  Arrival arrival;  ///< Unseen too if it was filtered out
  Link link;
  bool recursive;      ///< the function has a frame further out
  u64 return_address;  ///< 0 if unknown
  Cost start;          ///< the stack's clock on entry
  Cost callees;
  u64 wall;          ///< the thread's time on entry
  u32 same_bucket;   ///< the depth of the next frame in the chain of Stack::outermost_
  u32 interruption;  ///< the stack's count of them on entry
};

struct TracedThread {
  u32 index = 0;  ///< dense, in order of first appearance
  i32 cpu = -1;   ///< where it last ran
  Task task;
  u64 now = 0;    ///< 0 until the trace has told a time
  u64 first = 0;  ///< the first that it told
};

class Stack;

/// Every function is called in the order of the merged flow.
class StackObserver {
 public:
  virtual ~StackObserver() = default;

  /// The top frame is new.
  virtual void enter(const Stack& /*stack*/) {}

  /// The top frame is about to go. `whole` says that the call was seen from its start to its end.
  virtual void leave(const Stack& /*stack*/, bool /*whole*/) {}

  /// The top frame's function calls a label of its own.
  virtual void call_locally(const Stack& /*stack*/) {}

  /// All that ran on this stack, which is empty, turns out to have been called by `caller`.
  virtual void adopt(const Stack& /*stack*/, FunctionId /*caller*/) {}

  /// All that ran on `later`, which is empty, turns out to have been called by the top frame of `stack`. It went
  /// through `callee`.
  virtual void graft(const Stack& /*stack*/, const Stack& /*later*/, FunctionId /*callee*/) {}

  /// The thread is about to go on with another stack, or to be filtered out.
  virtual void pause(const Stack& /*stack*/) {}

  /// The stack is empty for good, and its id will be reused.
  virtual void finish(const Stack& /*stack*/) {}

  virtual void error(const TracedThread& /*thread*/, ErrorCode /*code*/) {}
};

/// What all stacks of one run share.
struct StackPool {
  const FunctionNames& functions;
  std::vector<StackObserver*> observers;
  std::vector<u32> free_ids;
  u32 ids = 0;
};

/// The frames of a thread or of one of its coroutines. Its clock runs only while it is the thread's active stack and
/// passes the filters.
class Stack {
 public:
  Stack(StackPool& pool, const TracedThread& thread, bool selected);

  /// Small and dense, for observers' tables.
  u32 id() const { return id_; }
  const TracedThread& thread() const { return thread_; }
  const std::vector<Frame>& frames() const { return frames_; }
  const Frame& top() const { return frames_.back(); }
  size_t depth() const { return frames_.size(); }

  const Cost& clock() const { return clock_; }
  const std::array<u64, kAbsences>& absences() const { return absences_; }

  /// Whether its clock runs, and the thread's time since which it has.
  bool running() const { return running_; }
  u64 running_since() const { return running_since_; }

  /// What the top frame has cost so far.
  Cost total() const { return clock_ - top().start; }
  Cost self() const { return total() - top().callees; }

  void spend(const Cost& cost) {
    if (running_) clock_ += cost;
  }
  void note_absence(Absence kind, u64 time) { absences_[kind] += time; }

  void push(FunctionId function, Arrival arrival, Link link, u64 return_address) {
    u32& bucket = outermost_[function % outermost_.size()];
    u32 depth = bucket;
    while (depth != 0 && frames_[depth - 1].function != function) depth = frames_[depth - 1].same_bucket;
    frames_.push_back({function, running_ ? arrival : Arrival::Unseen, link, depth != 0, return_address, clock_, Cost{},
                       thread_.now, bucket, interruptions_});
    if (depth == 0) bucket = frames_.size();
    for (StackObserver* observer : pool_.observers) observer->enter(*this);
  }

  /// `ended` says that this is when the call really ended.
  void pop(bool ended) {
    const Frame& frame = top();
    const bool whole = ended && frame.arrival != Arrival::Unseen && frame.interruption == interruptions_;
    for (StackObserver* observer : pool_.observers) observer->leave(*this, whole);
    const Cost cost = total();
    outermost_[frame.function % outermost_.size()] = frame.same_bucket;
    frames_.pop_back();
    if (!frames_.empty()) frames_.back().callees += cost;
  }

  void pop_to(size_t depth, bool ended) {
    while (frames_.size() > depth) pop(ended);
  }

  void start_clock();
  void stop_clock();

  /// The calls in progress will not be seen whole.
  void interrupt() { ++interruptions_; }

  void call_locally() const;
  void adopt(FunctionId caller);
  void graft(const Stack& later, FunctionId callee);

  /// Charges the top frame with time that belongs to no stack that is known to be its callee.
  void lose(u64 time);

  /// Must be the last call.
  void finish();

  /// These give the depth to pop to, or 0, and look at no more than `reach` frames.
  size_t depth_returning_to(u64 address, size_t reach = kNever) const;
  size_t depth_in(FunctionId function, size_t reach = kNever) const;

 private:
  StackPool& pool_;
  const TracedThread& thread_;
  u32 id_;
  u32 interruptions_ = 0;
  bool running_;
  u64 running_since_;
  Cost clock_;
  std::array<u64, kAbsences> absences_{};
  std::vector<Frame> frames_;
  std::array<u32, 128> outermost_{};  ///< a hash table of the depths of frames that are not recursive
};

/// An observer's state for each stack.
template <class T>
class PerStack {
 public:
  T& operator[](const Stack& stack) {
    if (stack.id() >= states_.size()) [[unlikely]] {
      states_.resize(stack.id() + 1);
    }
    return states_[stack.id()];
  }

  std::vector<T>& all() { return states_; }

 private:
  std::vector<T> states_;
};

}  // namespace ptdecode
