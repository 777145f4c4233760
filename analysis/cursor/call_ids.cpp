#include "analysis/cursor/call_ids.h"

#include "analysis/calls/call_numbers.h"
#include "analysis/calls/function_choice.h"

namespace ptdecode {
namespace {

class CallAtPlace final : public StepObserver {
 public:
  CallAtPlace(Session& session, ThreadKey thread, u64 position, std::string_view function)
      : session_(session), thread_(thread), position_(position), function_(function) {}

  std::string search(const DecodeOptions& decode) {
    StackTracker tracker(session_, names_, decode, {});
    tracker.watch({this});
    while (!(passed_ && (!found_ || found_->number != 0)) && advance(tracker, *this)) continue;
    numbers_.settle_all(tell);
    return found_ ? call_id(unambiguous_short_name(std::string(function_), names_), false, found_->number) : "";
  }

  void enter(const Stack& stack) override {
    look_at(stack, stack.depth() - 1);
    const Frame& frame = stack.top();
    if (!frame.entered || names_[frame.function].name != function_) return;
    numbers_.add(frame, open_[stack].emplace_back(std::make_shared<OpenCall>(OpenCall{stack.depth()})));
  }

  void leave(const Stack& stack, bool /*whole*/) override {
    look_at(stack, stack.depth());
    std::vector<Ticket>& open = open_[stack];
    if (!open.empty() && open.back()->depth == stack.depth()) open.pop_back();
  }

  void pause(const Stack& stack) override { look_at(stack, stack.depth()); }
  void took(const Step& step, const Stack* /*stack*/) override { numbers_.settle(step, tell); }

 private:
  struct OpenCall {
    size_t depth;
    u64 number = 0;
  };
  using Ticket = std::shared_ptr<OpenCall>;

  static void tell(const Ticket& call, u64 number) { call->number = number; }

  /// The first change of a stack after the instruction finds it as it was then.
  void look_at(const Stack& stack, size_t depth) {
    if (passed_ || depth == 0 || stack.thread().key != thread_ || stack.thread().instructions <= position_) return;
    passed_ = true;
    if (!open_[stack].empty()) found_ = open_[stack].back();
  }

  Session& session_;
  ThreadKey thread_;
  u64 position_;
  std::string_view function_;
  FunctionNames names_{Filter{}};
  CallNumbers<Ticket> numbers_{names_, session_.traits({})};
  PerStack<std::vector<Ticket>> open_;
  bool passed_ = false;
  Ticket found_;
};

}  // namespace

std::string id_of_call_at(Session& session, const DecodeOptions& decode, ThreadKey thread, u64 position,
                          std::string_view function) {
  return CallAtPlace(session, thread, position, function)
      .search({.jobs = decode.jobs, .cancel = decode.cancel, .progress = decode.progress});
}

}  // namespace ptdecode
