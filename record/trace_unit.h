// Finding the machine's trace unit, and choosing its settings.
#pragma once

#include <functional>

#include "auxtrace/time_conversion.h"
#include "record/aux_ring.h"
#include "record/pmu.h"

namespace ptdecode::recorder {

struct TraceRequest {
  std::string unit;           ///< such as intel_pt; empty for the best that the machine has
  std::vector<Term> terms{};  ///< they go before the chosen ones
  u64 period = 0;             ///< for a unit that samples; 0 for the default
  bool snapshots = false;
  bool per_thread = false;
  bool all_cpus = false;
  std::optional<TimeConversion> clock{};  ///< from the cpu's counter to the time of records, if the kernel tells it
};

/// What AUXTRACE_INFO tells besides the unit's settings.
struct TraceCircumstances {
  bool switches_of_all_tasks = false;  ///< otherwise a recording by cpu has only those of its own threads
  std::string filter;
};

struct TraceUnit {
  std::string name;  ///< of its PMU
  std::string title;
  std::vector<Term> terms{};
  perf_event_attr attr{};   ///< its type, config words and period
  std::vector<i32> cpus{};  ///< that have the unit
  bool per_thread = false;  ///< as requested, or because the trace of a cpu could not be split into threads
  bool timed = true;        ///< false if perf would fail on records that have times
  u64 most_filters = 0;
  AuxRules rules{};
  std::vector<std::string> notes{};  ///< what the user must know of it

  /// The body of AUXTRACE_INFO.
  std::function<std::string(const TraceCircumstances&)> info{};

  /// Sets a term, or changes its value.
  void set(const Pmu& pmu, const Term& term);

  /// The same if the unit has such a term.
  void prefer(const Pmu& pmu, const Term& term);

  /// Gives each thread its own ring, and notes `why`. Throws Refusal if all cpus are to be traced.
  void force_per_thread(const TraceRequest& request, const std::string& why);

  /// As perf takes them: "intel_pt/tsc,mtc_period=3/".
  std::string settings() const;
};

/// Whether `name` is that of a kind of trace unit, which this machine may lack.
bool names_trace_unit(std::string_view name);

/// Throws Refusal if the machine has no such unit, and BadOption if it does not support a term.
TraceUnit choose_trace_unit(const Host& host, const TraceRequest& request);

// Each completes a unit that has its name, type and cpus.
void set_up_intel_pt(TraceUnit& unit, const Pmu& pmu, const TraceRequest& request);
void set_up_intel_bts(TraceUnit& unit, const Pmu& pmu, const TraceRequest& request);
void set_up_coresight(TraceUnit& unit, const Pmu& pmu, const TraceRequest& request);
void set_up_arm_spe(TraceUnit& unit, const Pmu& pmu, const TraceRequest& request);

}  // namespace ptdecode::recorder
