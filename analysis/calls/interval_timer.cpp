#include "analysis/calls/interval_timer.h"

namespace ptdecode {

IntervalTimer::IntervalTimer(const TimerSetting& setting)
    : setting_(setting), traits_(setting.session.traits({})), kept_(setting.no_calls()) {
  if (setting.limit) log_.emplace(setting.session.blocks().blocks());
}

void IntervalTimer::locate(SourceTree& tree) {
  if (!log_) return;
  ChargeLocator locator(setting_.session, *log_, tree);
  kept_.locate(locator, setting_.names, setting_.recording.empty());
}

std::pair<std::shared_ptr<KeptCall>, KeptCalls::Need> IntervalTimer::count(const Stack& stack, const Reading& start,
                                                                           const Reading& end) {
  const Cost cost = end.clock - start.clock;
  const KeptCalls::Need need = kept_.count(start.wall, cost.time);
  if (!need.listed && !need.explained) return {nullptr, need};

  auto kept = std::make_shared<KeptCall>();
  const Task& task = stack.thread().task;
  const auto absent = [&](Absence kind) { return end.absences[kind] - start.absences[kind]; };
  Call& call = kept->call = {task.pid, task.tid, start.wall, cost.time, cost.instructions};
  call.unseen = {absent(kUntraced), absent(kOffCpu), absent(kLostTrace)};
  call.recording = setting_.recording;
  if (traits_.timed)
    call.times = {start.tick != 0 ? std::min(traits_.conversion.to_ns(start.tick), start.wall) : 0, end.wall};
  if (need.explained && log_) kept->charges = log_->charges(stack);
  return {std::move(kept), need};
}

}  // namespace ptdecode
