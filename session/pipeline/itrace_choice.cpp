// What --itrace means for a given recording.
#include "session/pipeline/itrace_choice.h"

#include <fmt/core.h>

namespace ptdecode {
namespace {

std::string_view default_itrace(FormatKind format, ItraceDefaults defaults) {
  const bool script = defaults == ItraceDefaults::Script;
  switch (format) {
    case FormatKind::None: return "";
    case FormatKind::IntelBts: return script ? "ce" : "be";
    case FormatKind::CoreSight: return script ? "be" : "i100000ibe";
    case FormatKind::IntelPt: break;
  }
  if (script) return "cxwpoIe";
  return defaults == ItraceDefaults::Report ? "i100usxwpoIegG" : "i100usbxwpoIe";
}

}  // namespace

Itrace choose_itrace(const Session& session, const std::optional<std::string>& text, ItraceDefaults defaults) {
  return parse_itrace(text ? *text : default_itrace(session.traits({}).kind, defaults));
}

std::vector<SampleKind> synthesized_kinds(const TraceTraits& traits, const Itrace& itrace) {
  if (traits.kind == FormatKind::None) return {};
  const bool pt = traits.kind == FormatKind::IntelPt;
  std::vector<SampleKind> kinds;
  const auto add = [&](bool wanted, std::initializer_list<SampleKind> more) {
    if (wanted) kinds.insert(kinds.end(), more);
  };
  using enum SampleKind;
  add(itrace.branches, {Branch});
  add(itrace.instructions, {Instruction});
  add(itrace.cycles && (pt || traits.cycle_counts), {Cycle});
  add(itrace.transactions && pt, {Transaction});
  add(itrace.ptwrites && pt, {Ptwrite});
  add(itrace.power && pt, {Cbr, Psb});
  add(itrace.power && traits.power_events, {Mwait, Pwre, Exstop, Pwrx});
  add(itrace.interrupts && traits.event_trace, {Event});
  add(itrace.interrupts && traits.iflag, {InterruptFlag});
  return kinds;
}

Itrace fit_itrace(Session& session, Itrace itrace) {
  const TraceTraits traits = session.traits(itrace);
  if (traits.kind == FormatKind::None) return itrace;
  const char* format = traits.kind == FormatKind::IntelBts ? "Intel BTS" : "CoreSight";
  const auto lacks = [&](bool& letter, std::string_view name, std::string_view what) {
    if (letter) session.warn(fmt::format("--itrace={}: {} traces have no {}", name, format, what));
    letter = false;
  };
  if (itrace.memory_events) session.warn("--itrace letters f, m, t, a and M are for Arm SPE, which is not decoded");
  if (traits.kind != FormatKind::IntelPt) {
    lacks(itrace.ptwrites, "w", "PTWRITE");
    lacks(itrace.power, "p", "power events");
    lacks(itrace.aux_output, "o", "PEBS records");
    lacks(itrace.interrupts, "I", "Event Trace; exceptions show as branches");
    lacks(itrace.approximate_ipc, "A", "IPC");
    lacks(itrace.transactions, "x", "transactions that ptdecode reads");
    if (itrace.quick != 0) session.warn(fmt::format("--itrace=q: {} traces are always decoded in full", format));
    if (!traits.cycle_counts) {
      itrace.instructions |= itrace.cycles;
      lacks(itrace.cycles, "y", "cycle samples; instructions are sampled instead");
    }
    const bool periodic = itrace.instructions || itrace.cycles;
    if (periodic && itrace.unit != PeriodUnit::Instructions && itrace.period > 1 && !traits.timed) {
      session.warn(fmt::format("this trace has no timestamps, so the period counts {} instructions", itrace.period));
      itrace.unit = PeriodUnit::Instructions;
    }
  } else if (itrace.instructions && itrace.unit != PeriodUnit::Instructions && itrace.period > 1 && !traits.has_clock) {
    session.warn("this trace has no timestamps, so the period counts each instruction as one tick");
  }
  return itrace;
}

}  // namespace ptdecode
