#include <fmt/core.h>

#include <charconv>

#include "analysis/calls/call_numbers.h"
#include "analysis/calls/function_choice.h"
#include "ptdecode/calls.h"
#include "ptdecode/errors.h"

namespace ptdecode {
namespace {

struct ParsedId {
  std::string function;
  bool inlined = false;
  u64 number = 0;
};

ParsedId parse_id(std::string_view text) {
  const size_t hash = text.rfind('#');
  if (hash != 0 && hash != text.npos) {
    ParsedId id{std::string(text.substr(0, hash)), text.substr(hash).starts_with("#i")};
    const auto [end, error] = std::from_chars(text.begin() + hash + (id.inlined ? 2 : 1), text.end(), id.number);
    if (error == std::errc() && end == text.end() && id.number != 0) return id;
  }
  throw BadOption(fmt::format("'{}' is no call's id, which is FUNCTION#N with N from 1", text));
}

/// Looks for the Nth call among either the real or the inlined frames.
class CallFinder final : public StepObserver {
 public:
  CallFinder(Session& session, const ParsedId& id, bool inlined)
      : session_(session), id_(id), inlined_(inlined), choice_(session, names_, id.function) {}

  void search(const DecodeOptions& decode) {
    StackTracker tracker(session_, names_, decode, {}, {.inlines = inlined_});
    tracker.watch({this});
    // A name that is not exact may yet turn out to mean another function, or several.
    while (!(found_ && found_->ended && fit() == FunctionChoice::Fit::Exact) && advance(tracker, *this)) continue;
    numbers_.settle_all([this](const Ticket& call, u64 number) { consider(call, number); });
  }

  FunctionChoice::Fit fit() const { return choice_.best(); }
  u64 calls() const { return calls_; }

  CallExtent result() const {
    const std::vector<std::string> chosen = choice_.chosen_names();
    if (chosen.empty()) throw_never_ran(id_.function, names_);
    if (chosen.size() > 1) {
      throw CannotAnswer(fmt::format("'{}' names {} functions, such as {} and {}; a call's id must name one",
                                     id_.function, chosen.size(), chosen[0], chosen[1]));
    }
    if (!found_) {
      throw CannotAnswer(fmt::format("there is no call {}: the trace has {} of that function",
                                     call_id(short_name(chosen[0]), id_.inlined, id_.number), calls_));
    }
    if (found_->moved) session_.warn("the call went on in another thread, and only its part before that is selected");
    return found_->extent;
  }

  void enter(const Stack& stack) override {
    const Frame& frame = stack.top();
    if (is_inlined(frame) != inlined_) return;
    const FunctionChoice::Fit before = fit();
    if (!choice_.chooses(stack)) return;
    if (fit() != before) {
      found_.reset();
      calls_ = 0;
    }
    if (!frame.entered) return;
    const TracedThread& thread = stack.thread();
    const u64 earliest = std::min(traits_.conversion.to_ns(tick_), frame.wall);
    const Ticket call = std::make_shared<Candidate>(Candidate{{names_[frame.function].name,
                                                               inlined_,
                                                               thread.task.pid,
                                                               thread.task.tid,
                                                               thread.key,
                                                               thread.instructions,
                                                               0,
                                                               traits_.timed,
                                                               {tick_ != 0 ? earliest : 0}},
                                                              stack.depth(),
                                                              fit()});
    open_[stack].push_back(call);
    numbers_.add(frame, call);
    ++calls_;
  }

  void leave(const Stack& stack, bool /*whole*/) override {
    std::vector<Ticket>& open = open_[stack];
    if (open.empty() || open.back()->depth != stack.depth()) return;
    extend(*open.back(), stack.thread());
    open.back()->ended = true;
    open.pop_back();
  }

  void pause(const Stack& stack) override {
    for (const Ticket& call : open_[stack]) extend(*call, stack.thread());
  }

  void took(const Step& step, const Stack* /*stack*/) override {
    if (traits_.timed) tick_ = step.time;
    numbers_.settle(step, [this](const Ticket& call, u64 number) { consider(call, number); });
  }

 private:
  struct Candidate {
    CallExtent extent;
    size_t depth;
    FunctionChoice::Fit fit;
    bool ended = false;
    bool moved = false;  ///< it is a coroutine's, and went on in another thread
  };
  using Ticket = std::shared_ptr<Candidate>;

  void extend(Candidate& call, const TracedThread& thread) const {
    call.moved |= thread.key != call.extent.thread;
    if (call.moved) return;
    call.extent.instructions = thread.instructions - call.extent.first;
    if (traits_.timed) call.extent.times.last = thread.now;
  }

  void consider(const Ticket& call, u64 number) {
    if (number == id_.number && call->fit == fit()) found_ = call;
  }

  Session& session_;
  const ParsedId& id_;
  bool inlined_;
  TraceTraits traits_ = session_.traits({});
  FunctionNames names_{Filter{}};
  FunctionChoice choice_;
  CallNumbers<Ticket> numbers_{names_, traits_};
  PerStack<std::vector<Ticket>> open_;
  u64 tick_ = 0;  ///< of the step before the one that the tracker is in
  u64 calls_ = 0;
  Ticket found_;
};

}  // namespace

CallExtent find_call(const Trace& trace, std::string_view id, const DecodeOptions& decode) {
  const ParsedId parsed = parse_id(id);
  const DecodeOptions whole{.jobs = decode.jobs, .cancel = decode.cancel, .progress = decode.progress};
  CallFinder called(session_of(trace), parsed, false);
  if (!parsed.inlined) called.search(whole);
  if (called.calls() != 0 && called.fit() == FunctionChoice::Fit::Exact) return called.result();
  CallFinder inlined(session_of(trace), parsed, true);
  inlined.search(whole);
  const bool means_inlined = called.fit() == FunctionChoice::Fit::None || inlined.fit() > called.fit() ||
                             (called.calls() == 0 && inlined.calls() != 0);
  return (means_inlined ? inlined : called).result();
}

}  // namespace ptdecode
