// Which events a recording needs, and their attributes.
#pragma once

#include "record/live_functions.h"
#include "record/perf_event.h"
#include "record/trace_unit.h"

namespace ptdecode::recorder {

struct PlannedEvent {
  enum class Role : u8 {
    Trace,
    Samples,
    Trigger,     ///< a breakpoint
    Sideband,    ///< threads, mappings and switches
    KernelCode,  ///< changes to the kernel's code, which any task on any cpu may make
  };

  Role role = Role::Samples;
  std::string name;
  perf_event_attr attr{};
};

struct EventPlan {
  /// A trace comes first, as only its event can map an AUX ring.
  std::vector<PlannedEvent> events;
  std::optional<TraceUnit> unit;
  TraceCircumstances circumstances;
  bool per_thread = false;
  bool snapshots = false;
  bool sees_kernel = false;
  bool needs_kcore = false;
  std::vector<std::string> notes;

  /// Limits the trace to these functions. Throws Refusal if the unit has too few filters.
  void add_filters(const std::vector<LiveFunction>& functions);

  /// Makes each call of these a trigger.
  void add_triggers(const std::vector<LiveFunction>& functions, const KernelAbilities& abilities);
};

/// All events are disabled. Throws BadOption, or Refusal if the trace unit is missing.
EventPlan plan_events(const Host& host, const RecordOptions& options, const KernelAbilities& abilities);

}  // namespace ptdecode::recorder
