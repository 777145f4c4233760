// What --itrace means for a given recording.
#include "session/pipeline/itrace_choice.h"

#include <fmt/core.h>

#include "auxtrace/samples/operation_samples.h"

namespace ptdecode {
namespace {

std::string_view default_itrace(const FormatDescription* format, ItraceDefaults defaults) {
  if (format == nullptr) return "";
  if (defaults == ItraceDefaults::Script) return format->script_letters;
  return defaults == ItraceDefaults::Report ? format->report_letters : format->inject_letters;
}

/// Sampled operations have no calls between them, and no period but a number of them.
Itrace fit_to_operations(Session& session, Itrace itrace, std::string_view title) {
  const auto drop = [&](bool& asked, char letter) {
    if (asked) session.warn(fmt::format("--itrace={}: {} has no control flow, and so no stacks", letter, title));
    asked = false;
  };
  drop(itrace.call_chain, 'g');
  drop(itrace.add_call_chain, 'G');
  drop(itrace.add_branch_stack, 'L');
  if (itrace.branch_filter() != 0) session.warn(fmt::format("--itrace=c and r: for {} these mean b", title));
  if (itrace.instructions && itrace.unit != PeriodUnit::Instructions && itrace.period > 1) {
    session.warn(fmt::format("--itrace=i: {} has no period of time, so every record is a sample, as with i1i", title));
  }
  itrace.period = operation_period(itrace);
  itrace.unit = PeriodUnit::Instructions;
  return itrace;
}

}  // namespace

Itrace choose_itrace(const Session& session, const std::optional<std::string>& text, ItraceDefaults defaults) {
  return parse_itrace(text ? *text : default_itrace(session.traits({}).format, defaults));
}

std::vector<SampleKind> synthesized_kinds(const TraceTraits& traits, const Itrace& itrace) {
  if (!traits.has_trace()) return {};
  std::vector<SampleKind> kinds;
  if (traits.has_operations()) {
    for (OperationKinds asked = asked_kinds(itrace); asked != 0; asked &= asked - 1)
      kinds.push_back(first_kind_of(asked));
    return kinds;
  }
  const auto add = [&](bool wanted, std::initializer_list<SampleKind> more) {
    if (wanted) kinds.insert(kinds.end(), more);
  };
  using enum SampleKind;
  add(itrace.branches, {Branch});
  add(itrace.instructions || (itrace.cycles && !traits.cycle_counts), {Instruction});
  add(itrace.cycles && traits.cycle_counts, {Cycle});
  add(itrace.transactions && traits.answers('x'), {Transaction});
  add(itrace.ptwrites && traits.answers('w'), {Ptwrite});
  add(itrace.power && traits.answers('p'), {Cbr, Psb});
  add(itrace.power && traits.power_events, {Mwait, Pwre, Exstop, Pwrx});
  add(itrace.interrupts && traits.event_trace, {Event});
  add(itrace.interrupts && traits.iflag, {InterruptFlag});
  return kinds;
}

Itrace fit_itrace(Session& session, Itrace itrace) {
  const TraceTraits traits = session.traits(itrace);
  if (!traits.has_trace()) return itrace;
  const std::string_view title = traits.format->title;
  const auto drop_unless_answered = [&](bool& asked, char letter, std::string_view what) {
    if (!asked || traits.answers(letter)) return;
    session.warn(fmt::format("--itrace={}: {} traces have no {}", letter, title, what));
    asked = false;
  };
  if ((itrace.l1d || itrace.llc || itrace.tlb || itrace.remote || itrace.memory) && !traits.answers('M')) {
    session.warn(fmt::format("--itrace letters f, m, t, a and M are for Arm SPE, not for {}", title));
  }
  drop_unless_answered(itrace.ptwrites, 'w', "PTWRITE");
  drop_unless_answered(itrace.power, 'p', "power events");
  drop_unless_answered(itrace.aux_output, 'o', "PEBS records");
  drop_unless_answered(itrace.interrupts, 'I', "Event Trace; exceptions show as branches");
  drop_unless_answered(itrace.approximate_ipc, 'A', "IPC");
  drop_unless_answered(itrace.transactions, 'x', "transactions that ptdecode reads");
  if (itrace.quick != 0 && !traits.answers('q')) {
    session.warn(fmt::format("--itrace=q: {} traces are always decoded in full", title));
  }
  if (!traits.cycle_counts) {
    itrace.instructions |= itrace.cycles;
    drop_unless_answered(itrace.cycles, 'y', "cycle samples; instructions are sampled instead");
  }

  if (traits.has_operations()) return fit_to_operations(session, itrace, title);
  if (itrace.unit == PeriodUnit::Instructions || itrace.period <= 1) return itrace;
  if (traits.format->instructions_tick) {
    if (itrace.instructions && !traits.has_clock) {
      session.warn("this trace has no timestamps, so the period counts each instruction as one tick");
    }
  } else if ((itrace.instructions || itrace.cycles) && !traits.timed) {
    session.warn(fmt::format("this trace has no timestamps, so the period counts {} instructions", itrace.period));
    itrace.unit = PeriodUnit::Instructions;
  }
  return itrace;
}

}  // namespace ptdecode
