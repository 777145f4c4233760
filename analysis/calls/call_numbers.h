// The N of FUNCTION#N.
#pragma once

#include <queue>
#include <unordered_map>

#include "analysis/calls/step_observer.h"

namespace ptdecode {

inline std::string call_id(std::string_view function, bool among_inlined, u64 number) {
  return std::string(function).append(among_inlined ? "#i" : "#").append(std::to_string(number));
}

/// Numbers the calls of each name by their start. Inlined ones are counted apart, so that an id means the same with and
/// without inlined frames.
///
/// The merge orders steps, but the calls within two threads' steps can interleave. So a call waits here, as a Ticket,
/// until the merge has passed its start. In a trace without time, calls are numbered as they come.
template <class Ticket>
class CallNumbers {
 public:
  CallNumbers(const FunctionNames& names, const TraceTraits& traits) : names_(names), traits_(traits) {}

  /// Must be given every frame of its name that was entered, whatever the filters say.
  void add(const Frame& frame, Ticket ticket) {
    if (frame.function >= counts_of_.size()) counts_of_.resize(frame.function + 1);
    Counts*& counts = counts_of_[frame.function];
    if (counts == nullptr) counts = &counts_[names_[frame.function].name];
    waiting_.push({traits_.timed ? frame.wall : 0, ++added_, is_inlined(frame) ? &counts->inlined : &counts->called,
                   std::move(ticket)});
  }

  /// Calls `tell(ticket, number)` for the calls that are settled after this step.
  template <class Tell>
  void settle(const Step& step, const Tell& tell) {
    if (waiting_.empty() || (traits_.timed && step.time == 0)) return;
    settle_before(traits_.timed ? traits_.conversion.to_ns(step.time) : kNever, tell);
  }

  template <class Tell>
  void settle_all(const Tell& tell) {
    settle_before(kNever, tell);
  }

  /// Whether the inlined frames of this name need ids of their own. That is so if it was also called, or may have been
  /// in a part of the trace that `decode` left out.
  bool sets_inlined_apart(const std::string& name, const DecodeOptions& decode) const {
    const auto found = counts_.find(name);
    return !decode.times.empty() || decode.call || (found != counts_.end() && found->second.called != 0);
  }

 private:
  /// The trace's time can step back a little where tracing starts.
  static constexpr u64 kSlack = 2000;

  struct Counts {
    u64 called = 0;
    u64 inlined = 0;
  };
  struct Waiting {
    u64 start;
    u64 order;
    u64* count;
    Ticket ticket;

    bool operator>(const Waiting& other) const {
      return start != other.start ? start > other.start : order > other.order;
    }
  };

  template <class Tell>
  void settle_before(u64 time, const Tell& tell) {
    for (; !waiting_.empty() && (time == kNever || waiting_.top().start + kSlack < time); waiting_.pop()) {
      tell(waiting_.top().ticket, ++*waiting_.top().count);
    }
  }

  const FunctionNames& names_;
  TraceTraits traits_;
  std::unordered_map<std::string, Counts> counts_;
  std::vector<Counts*> counts_of_;  ///< by FunctionId
  std::priority_queue<Waiting, std::vector<Waiting>, std::greater<>> waiting_;
  u64 added_ = 0;
};

}  // namespace ptdecode
