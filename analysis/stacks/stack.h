// A call stack with its clocks, and the interface through which analyses watch it.
//
// Times are nanoseconds or, if the trace has none, the thread's instructions.
#pragma once

#include <array>

#include "analysis/stacks/functions.h"
#include "analysis/stacks/trail.h"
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
  Inlined,       ///< nothing: its code is part of the function below
};

/// A call in progress or, if its link is Inlined, one visit to the code of an inlined function.
struct Frame {
  FunctionId function;
  Arrival arrival;  ///< Unseen too if it was filtered out
  Link link;
  Role role;
  bool recursive : 1;  ///< the function has a frame further out
  bool entered : 1;    ///< its start was seen, even if it was filtered out
  u32 host;            ///< the index of the real frame that holds its code; its own if it is not inlined

  /// 0 unless StackDetail::needs_lines. Below the top, this is the call site of the next frame. In a new frame it is
  /// the first line that runs, and after that it is up to date only with StackDetail::lines.
  LineId line;

  u32 same_bucket;     ///< the depth of the next frame in the chain of Stack::outermost_
  u32 interruption;    ///< the stack's count of them on entry
  u64 address;         ///< where it was entered; 0 for an Absence
  u64 return_address;  ///< 0 if unknown or inlined
  Cost start;          ///< the stack's clock on entry
  Cost callees;
  u64 wall;  ///< the thread's time on entry
};

struct TracedThread {
  u32 index = 0;  ///< dense, in order of first appearance
  ThreadKey key = 0;
  i32 cpu = -1;  ///< where it last ran
  Task task{};
  u64 now = 0;            ///< 0 until the trace has told a time
  u64 first = 0;          ///< the first that it told
  u64 instructions = 0;   ///< all that it has run, whatever the filters
  u64 charged_ahead = 0;  ///< time of the block that is about to run, which no observer has been told yet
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

  /// With StackDetail::lines: the top frame is about to go on at another line, and has done so.
  virtual void leave_line(const Stack& /*stack*/) {}
  virtual void enter_line(const Stack& /*stack*/) {}

  /// With StackDetail::every_block: the top frame has just been charged with `count` instructions of the edge's block,
  /// from number `first` on, and with their `time`.
  virtual void execute(const Stack& /*stack*/, const Layout& /*layout*/, Edge /*edge*/, unsigned /*first*/,
                       unsigned /*count*/, u64 /*time*/) {}

  /// The top frame's function calls a label of its own.
  virtual void call_locally(const Stack& /*stack*/) {}

  /// All that ran on this stack, which is empty, turns out to have been called by `caller`. If that is inlined, this
  /// comes again for each function around it.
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

/// How often the stacks of a run could not be followed for sure.
struct StackDoubts {
  u64 guessed_switches = 0;  ///< one of several waiting stacks went on, and the trace did not tell which
  u64 unknown_targets = 0;   ///< execution went into the middle of a function that is on no known stack
  u64 too_deep = 0;          ///< a stack was ended at kMaxStackDepth
};

/// Past this depth a stack starts anew, as if the trace began there.
inline constexpr size_t kMaxStackDepth = 1 << 16;

/// What a worker leaves to the merging thread, because the rule for it needs frames below the worker's floor.
struct DeferredRule {
  enum class Kind : u8 {
    Nothing,
    Branch,        ///< a `transfer` from before the address `next`
    Continuation,  ///< after untraced code, not at `next` as was expected
    Reappearance,
    LeaveInlined,  ///< the top `count` frames end
  };

  Kind kind = Kind::Nothing;
  Transfer transfer = Transfer::Jump;
  u32 count = 0;
  u64 next = 0;
  Target to{};
};

/// On a worker, stands for the unknown part of a stack. See summing_observer.h.
class Floor {
 public:
  /// Afterwards the stack is just the frames that `deferred.to` is in.
  virtual void defer(const DeferredRule& deferred) = 0;

  /// Ends all frames past this depth, some of which are inlined ones of the floor.
  virtual void lower_to(size_t depth) = 0;

 protected:
  ~Floor() = default;
};

/// What running a piece does to a stack, apart from adding frames.
struct PieceOfStack {
  Cost clock;
  Cost floor_callees;  ///< of the floor's top frame
  std::array<u64, kAbsences> absences{};
  LineId floor_line = 0;

  PieceOfStack since(const PieceOfStack& start) const;
};

/// What all stacks of one run, or of one worker, share.
struct StackPool {
  Functions& code;
  const FunctionNames& functions = code.names();
  std::vector<StackObserver*> observers{};
  std::vector<u32> free_ids{};
  u32 ids = 0;
  StackDoubts doubts{};
  size_t most_frames = kMaxStackDepth;

  /// Null and 0, except on a worker.
  Floor* floor = nullptr;
  size_t floor_depth = 0;

  /// Of the step that is being followed.
  const Flow* flow = nullptr;
  const Layout* layout = nullptr;
};

/// Lets a thread start and stop its clock exactly at the ends of one call.
class CallGate {
 public:
  virtual void before_push(const Stack& stack, FunctionId function) = 0;
  virtual void after_pop(const Stack& stack) = 0;

 protected:
  ~CallGate() = default;
};

/// The frames of a thread or of a coroutine. Its clock runs only while it is a thread's active stack and passes the
/// filters.
class Stack {
 public:
  Stack(StackPool& pool, const TracedThread& thread, bool selected);

  /// Small and dense, for observers' tables.
  u32 id() const { return id_; }

  /// The one that it last ran on. A goroutine can go on in another.
  const TracedThread& thread() const { return *thread_; }

  const std::vector<Frame>& frames() const { return frames_; }
  const Frame& top() const { return frames_.back(); }
  size_t depth() const { return frames_.size(); }

  /// The innermost frame that is not inlined, and whether there is another below it.
  const Frame& real_top() const { return frames_[top().host]; }
  bool has_caller() const { return top().host != 0; }

  /// A call was seen whole only if this is the same at its end as at its start.
  u32 interruptions() const { return interruptions_; }

  const Cost& clock() const { return clock_; }
  const std::array<u64, kAbsences>& absences() const { return absences_; }

  /// Whether its clock runs, and the thread's time since which it has.
  bool running() const { return running_; }
  u64 running_since() const { return running_since_; }

  /// It belongs to an observer, which may change it.
  Trail& trail() const { return trail_; }

  /// What the top frame has cost so far.
  Cost total() const { return clock_ - top().start; }
  Cost self() const { return total() - top().callees; }

  /// The own cost of any frame.
  Cost self_of(size_t index) const {
    return (index + 1 == frames_.size() ? clock_ : frames_[index + 1].start) - frames_[index].start -
           frames_[index].callees;
  }

  bool holds(FunctionId function) const {
    u32 depth = outermost_[function % outermost_.size()];
    while (depth != 0 && frames_[depth - 1].function != function) depth = frames_[depth - 1].same_bucket;
    return depth != 0;
  }

  void spend(const Cost& cost) {
    if (running_) clock_ += cost;
  }
  void note_absence(Absence kind, u64 time) { absences_[kind] += time; }

  /// Adds a real frame, and those of the inlined functions that `at` is in.
  void enter(const Target& at, Arrival arrival, Link link, u64 return_address) {
    if (at.line == 0) return push(at, arrival, link, return_address);
    enter_with_lines(at, arrival, link, return_address);
  }

  /// Execution goes on at this line of the real top frame's function, which may enter and leave inlined ones.
  void go_to_line(LineId line, u64 address) {
    if (line != top().line) reach(line, address, Arrival::Called);
  }

  /// Adds just one frame, which starts on `at.line`.
  void push(const Target& at, Arrival arrival, Link link, u64 return_address) {
    if (gate_ != nullptr) [[unlikely]] {
      gate_->before_push(*this, at.function);
    }
    const bool recursive = holds(at.function);
    u32& bucket = outermost_[at.function % outermost_.size()];
    const u32 host = link == Link::Inlined ? top().host : frames_.size();
    frames_.push_back({at.function, running_ ? arrival : Arrival::Unseen, link, at.role, recursive,
                       arrival != Arrival::Unseen, host, at.line, bucket, interruptions_, at.address, return_address,
                       clock_, Cost{}, thread_->now});
    if (!recursive) bucket = frames_.size();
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
    if (gate_ != nullptr) [[unlikely]] {
      gate_->after_pop(*this);
    }
  }

  void pop_to(size_t depth, bool ended) {
    while (frames_.size() > depth) pop(ended);
  }

  /// Ends the real top frame, with its inlined ones.
  void leave() { pop_to(top().host, true); }

  /// `to` takes the real top frame's place: a tail call, a stub's jump, or running on into the next function.
  void replace(const Target& to);

  /// Adds a frame that began on another stack.
  void push_copy(const Frame& frame) {
    push({frame.address, frame.function, frame.line, frame.role}, Arrival::Unseen, frame.link, frame.return_address);
  }

  PieceOfStack piece_above(size_t floor) const {
    return {clock_, frames_[floor - 1].callees, absences_, frames_[floor - 1].line};
  }

  /// Runs a piece whose floor is the top, and tells no observer. The times of the `open` frames count from its start.
  void append(const PieceOfStack& piece, std::span<const Frame> open);

  /// From now on it belongs to this thread. `gate` may be null.
  void move_to(const TracedThread& thread, CallGate* gate) {
    thread_ = &thread;
    gate_ = gate;
  }

  void start_clock();
  void stop_clock();

  /// The calls in progress will not be seen whole.
  void interrupt() { ++interruptions_; }

  void call_locally() const;

  /// The stack must be empty. All that ran on it was called from `call_site`, whose frames it gets.
  void adopt(const Target& call_site);

  void graft(const Stack& later, FunctionId callee);

  /// Charges the top frame with time that belongs to no stack that is known to be its callee.
  void lose(u64 time);

  /// Must be the last call.
  void finish();

  /// These give the depth to pop to, or 0, and look at no more than `reach` real frames.
  size_t depth_returning_to(u64 address, size_t reach = kNever) const;
  size_t depth_in(FunctionId function, size_t reach = kNever) const;

 private:
  friend class SavedTracker;

  void enter_with_lines(const Target& at, Arrival arrival, Link link, u64 return_address);
  void reach(LineId line, u64 address, Arrival arrival);

  StackPool& pool_;
  const TracedThread* thread_;
  CallGate* gate_ = nullptr;
  u32 id_;
  u32 interruptions_ = 0;
  bool running_;
  u64 running_since_;
  Cost clock_;
  std::array<u64, kAbsences> absences_{};
  std::vector<Frame> frames_;
  mutable Trail trail_;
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
