#include "output/script/run_prefix.h"

namespace ptdecode::script {

bool RunPrefix::serves(const Plan& plan) {
  if (plan.events.index_of(SampleKind::Branch) < 0 || plan.is_json()) return false;
  const Style& style = plan.branch_style();
  return !style.fields.empty() && !style.has(Field::Misc) && plan.options.times != ScriptOptions::Times::Delta;
}

RunPrefix::RunPrefix(const Plan& plan, HeadPrinter& head)
    : style_(plan.branch_style()),
      head_(head),
      time_step_(plan.options.nanoseconds || plan.options.times != ScriptOptions::Times::Absolute ||
                         style_.has(Field::Tod)
                     ? 1
                     : 1000) {}

void RunPrefix::rebuild(const BranchRun& run) {
  if (flags_.size() == 0 || run.ambient != ambient_) {
    flags_.clear();
    for (const u16 flags : kFlagsOfKind) {
      put_flags(flags_, flags | run.ambient);
      flags_.put(' ');
    }
  }
  time_ = time_step_ == 1 ? run.time : run.time - run.time % time_step_;
  time_span_ = time_step_;
  cpu_ = run.cpu;
  ambient_ = run.ambient;
  task_ = run.layout->task();

  text_.clear();
  head_.put(text_, style_, task_, run.cpu, run.time);
  HeadPrinter::put_event(text_, style_, 1);
  if (!style_.has(Field::Flags) && style_.has(Field::Ip)) text_.put(' ');
}

}  // namespace ptdecode::script
