// What --itrace means for a given recording.
#include "session/pipeline/itrace_choice.h"

#include <fmt/core.h>

namespace ptdecode {
namespace {

std::string_view default_itrace(const FormatDescription* format, ItraceDefaults defaults) {
  if (format == nullptr) return "";
  if (defaults == ItraceDefaults::Script) return format->script_letters;
  return defaults == ItraceDefaults::Report ? format->report_letters : format->inject_letters;
}

}  // namespace

Itrace choose_itrace(const Session& session, const std::optional<std::string>& text, ItraceDefaults defaults) {
  return parse_itrace(text ? *text : default_itrace(session.traits({}).format, defaults));
}

std::vector<SampleKind> synthesized_kinds(const TraceTraits& traits, const Itrace& itrace) {
  if (!traits.has_trace()) return {};
  std::vector<SampleKind> kinds;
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
  if (itrace.memory_events) session.warn("--itrace letters f, m, t, a and M are for Arm SPE, which is not decoded");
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
