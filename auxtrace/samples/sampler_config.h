#pragma once

#include <optional>

#include "auxtrace/itrace.h"
#include "auxtrace/samples/ipc.h"
#include "auxtrace/samples/period.h"
#include "auxtrace/time_conversion.h"

namespace ptdecode {

struct SamplerConfig {
  Itrace itrace;
  TimeConversion conversion;
  bool timed = false;
  u64 kernel_start = u64{1} << 63;
  std::optional<IpcMeter::Mode> ipc;
  bool depths = false;
  bool flushes_branches = false;    ///< each break in the trace ends a branch stack, with an instruction sample
  bool operations_in_runs = false;  ///< it does not go with a period, skipping or branch stacks

  bool samples_instructions() const { return itrace.instructions || itrace.cycles; }
  bool follows_calls() const { return depths || itrace.call_chain || itrace.add_call_chain; }

  /// Whether a sample depends on no step but its own, and most steps have none.
  bool samples_sparsely() const {
    constexpr u64 kShortestPeriod = 256;
    const bool has_stacks = follows_calls() || itrace.branch_stack || itrace.add_branch_stack;
    return !itrace.branches && !has_stacks && (!ipc || ipc == IpcMeter::Mode::Exact) &&
           period().length() > kShortestPeriod;
  }

  Period period() const {
    const u64 ticks =
        itrace.unit == PeriodUnit::Nanoseconds ? conversion.duration_to_ticks(itrace.period) : itrace.period;
    return (itrace.unit == PeriodUnit::Instructions ? Period::of_instructions(itrace.period) : Period::of_ticks(ticks))
        .with_breaks(flushes_branches);
  }

  /// The kind of sample that a mark of an event becomes, if that is asked for.
  std::optional<SampleKind> event_kind(MarkKind mark) const {
    const auto kind_if = [](bool wanted, SampleKind kind) { return wanted ? std::optional(kind) : std::nullopt; };
    switch (mark) {
      case MarkKind::Transaction: return kind_if(itrace.transactions, SampleKind::Transaction);
      case MarkKind::Ptwrite: return kind_if(itrace.ptwrites, SampleKind::Ptwrite);
      case MarkKind::Cbr: return kind_if(itrace.power, SampleKind::Cbr);
      case MarkKind::Psb: return kind_if(itrace.power, SampleKind::Psb);
      case MarkKind::Mwait: return kind_if(itrace.power, SampleKind::Mwait);
      case MarkKind::Pwre: return kind_if(itrace.power, SampleKind::Pwre);
      case MarkKind::Exstop: return kind_if(itrace.power, SampleKind::Exstop);
      case MarkKind::Pwrx: return kind_if(itrace.power, SampleKind::Pwrx);
      case MarkKind::Event: return kind_if(itrace.interrupts, SampleKind::Event);
      case MarkKind::InterruptFlag: return kind_if(itrace.interrupts, SampleKind::InterruptFlag);
      case MarkKind::Pebs: return kind_if(itrace.aux_output, SampleKind::Pebs);
      default: return std::nullopt;
    }
  }
};

}  // namespace ptdecode
