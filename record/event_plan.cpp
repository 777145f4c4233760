#include "record/event_plan.h"

#include <fmt/format.h>

#include <algorithm>

#include "ptdecode/errors.h"
#include "record/event_syntax.h"

namespace ptdecode::recorder {
namespace {

using Role = PlannedEvent::Role;

constexpr u64 kDefaultFrequency = 4000;

/// With the identifier in a fixed place, events may differ in their other fields.
constexpr u64 kCommonFields =
    PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;

class Planner {
 public:
  Planner(const Host& host, const RecordOptions& options, const KernelAbilities& abilities)
      : host_(host), options_(options), abilities_(abilities) {}

  EventPlan plan() {
    plan_.per_thread = options_.target.per_thread;
    plan_.snapshots = options_.snapshots.enabled;
    const std::vector<EventName> names = parse_events(options_.events.names);
    if (names.empty()) add_trace({});
    for (const EventName& name : names) {
      if (names_trace_unit(name.name)) add_trace(name);
    }
    for (const EventName& name : names) {
      if (!names_trace_unit(name.name)) add_samples(name);
    }
    if (!options_.events.filters.empty() && !plan_.unit) throw BadOption("only a trace can be limited to functions");
    check_that_sampling_is_wanted();
    add_sideband();
    for (PlannedEvent& event : plan_.events) {
      event.attr.inherit = !plan_.per_thread && !options_.target.all_cpus && event.role != Role::KernelCode &&
                           (options_.target.threads.empty() || event.role == Role::Sideband);
    }
    return std::move(plan_);
  }

 private:
  perf_event_attr& add(Role role, std::string name, perf_event_attr attr) {
    attr.sample_type = kCommonFields;
    if (plan_.unit && !plan_.unit->timed && role != Role::Samples) attr.sample_type &= ~u64{PERF_SAMPLE_TIME};
    attr.read_format = PERF_FORMAT_ID | (abilities_.counts_lost ? PERF_FORMAT_LOST : 0);
    attr.disabled = attr.sample_id_all = 1;
    attr.exclude_guest = role != Role::Trace;
    plan_.events.push_back({role, std::move(name), attr});
    return plan_.events.back().attr;
  }

  /// Sets the modes in which an event counts, and returns the modifiers for its name.
  std::string choose_modes(perf_event_attr& attr, const EventName& name, bool happens_in_kernel) {
    const bool is_given = name.user || name.kernel;
    const bool kernel = is_given ? name.kernel : options_.events.kernel || happens_in_kernel;
    const bool user = !is_given || name.user;
    attr.exclude_user = !user;
    attr.exclude_kernel = !kernel;
    attr.exclude_hv = !user || !kernel;
    plan_.sees_kernel |= kernel;
    return user && kernel ? "" : user ? "u" : "k";
  }

  void add_trace(const EventName& name) {
    if (plan_.unit) throw BadOption("a recording can have only one trace");
    plan_.unit = choose_trace_unit(host_, {.unit = name.name,
                                           .terms = name.terms,
                                           .period = options_.events.period,
                                           .snapshots = plan_.snapshots,
                                           .per_thread = plan_.per_thread,
                                           .all_cpus = options_.target.all_cpus,
                                           .clock = abilities_.clock});
    const TraceUnit& unit = *plan_.unit;
    plan_.per_thread = unit.per_thread;
    perf_event_attr attr = unit.attr;
    const std::string modes = choose_modes(attr, name, false);
    plan_.needs_kcore = attr.exclude_kernel == 0;
    add(Role::Trace, (name.terms.empty() ? unit.name + "//" : name.text) + modes, attr);
    plan_.notes.push_back(fmt::format("tracing with {}: {}{}", unit.title, unit.settings(), modes));
    plan_.notes.insert(plan_.notes.end(), unit.notes.begin(), unit.notes.end());
  }

  void add_samples(const EventName& name) {
    perf_event_attr attr = generic_attr(name.name);
    if (name.text != name.name) throw BadOption(fmt::format("{} takes no settings", name.name));
    const bool is_schedulers = attr.type == PERF_TYPE_SOFTWARE && (attr.config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
                                                                   attr.config == PERF_COUNT_SW_CPU_MIGRATIONS);
    const std::string modes = choose_modes(attr, name, is_schedulers);
    attr.freq = options_.events.period == 0;
    attr.sample_period = attr.freq != 0 ? frequency() : options_.events.period;  // one field holds either
    const std::string full_name = modes.empty() ? name.name : name.name + ":" + modes;
    // With a fixed period and this field, the kernel would sample each software event, whatever the period.
    add(Role::Samples, full_name, attr).sample_type |=
        (attr.freq != 0 ? PERF_SAMPLE_PERIOD : 0) | (options_.events.call_chains ? PERF_SAMPLE_CALLCHAIN : 0);
    plan_.notes.push_back(attr.freq != 0 ? fmt::format("sampling {} at {} Hz", full_name, u64{attr.sample_freq})
                                         : fmt::format("sampling {} every {}", full_name, u64{attr.sample_period}));
  }

  void check_that_sampling_is_wanted() const {
    const EventOptions& wish = options_.events;
    if (plan_.events.back().role == Role::Samples) return;
    if (wish.frequency != 0 || wish.call_chains ||
        (wish.period != 0 && plan_.unit->attr.sample_period != wish.period)) {
      throw BadOption("a rate and call chains are only for samples, so add an event such as cpu-clock");
    }
  }

  u64 frequency() {
    const u64 wanted = options_.events.frequency != 0 ? options_.events.frequency : kDefaultFrequency;
    const u64 most = host_.number("/proc/sys/kernel/perf_event_max_sample_rate").value_or(wanted);
    if (wanted > most) plan_.notes.push_back(fmt::format("kernel.perf_event_max_sample_rate allows only {} Hz", most));
    return std::min(wanted, most);
  }

  void add_sideband() {
    const bool needs_switches = plan_.unit && !plan_.per_thread;
    const bool watches_kernel = plan_.needs_kcore && abilities_.cpu_wide();
    plan_.needs_kcore |= options_.events.kernel;
    plan_.circumstances.switches_of_all_tasks = needs_switches && (watches_kernel || options_.target.all_cpus);

    perf_event_attr& sideband = add(Role::Sideband, "dummy:u", dummy_attr());
    sideband.mmap = sideband.mmap2 = sideband.comm = sideband.comm_exec = sideband.task = 1;
    sideband.build_id = abilities_.build_ids;  // so they are right for a file that is replaced, or if we are killed
    sideband.context_switch = needs_switches && !watches_kernel;
    if (!watches_kernel) return;

    // A trace of the kernel runs through context switches, so both of their sides are wanted.
    perf_event_attr& kernel = add(Role::KernelCode, "dummy:k", dummy_attr());
    kernel.exclude_kernel = 0;
    kernel.exclude_user = 1;
    kernel.text_poke = kernel.ksymbol = abilities_.text_pokes;
    kernel.context_switch = needs_switches;
  }

  const Host& host_;
  const RecordOptions& options_;
  const KernelAbilities& abilities_;
  EventPlan plan_;
};

std::string names_of(const std::vector<LiveFunction>& functions) {
  std::string names;
  for (const LiveFunction& function : functions) names += (names.empty() ? "" : ", ") + function.name;
  return names;
}

}  // namespace

void EventPlan::add_filters(const std::vector<LiveFunction>& functions) {
  if (functions.empty()) return;
  if (functions.size() > unit->most_filters) {
    throw Refusal(fmt::format("this {} has {} address filters, too few for {}", unit->name, unit->most_filters,
                              names_of(functions)));
  }
  std::string& filter = circumstances.filter;
  for (const LiveFunction& function : functions) {
    if (function.path.find_first_of(" ,\n") != std::string::npos) {
      throw Refusal("the kernel takes no address filter for a path with a space or a comma: " + function.path);
    }
    filter += fmt::format("{}filter {:#x}/{:#x}{}{}", filter.empty() ? "" : ",", function.offset, function.size,
                          function.path.empty() ? "" : "@", function.path);
  }
  notes.push_back(fmt::format("tracing only {}, without the functions called from there", names_of(functions)));
}

void EventPlan::add_triggers(const std::vector<LiveFunction>& functions, const KernelAbilities& abilities) {
  const perf_event_attr model = events.front().attr;
  for (const LiveFunction& function : functions) {
    perf_event_attr attr = breakpoint_attr(function.address);
    attr.sample_type = kCommonFields | (model.sample_type & PERF_SAMPLE_CALLCHAIN);
    attr.read_format = model.read_format;
    attr.inherit = model.inherit;
    attr.disabled = attr.sample_id_all = 1;
    attr.exclude_kernel = !function.path.empty();
    // In another program the address is something else.
    attr.remove_on_exec = abilities.remove_on_exec && !function.path.empty();
    sees_kernel |= function.path.empty();
    events.push_back({Role::Trigger, "on:" + function.name, attr});
  }
}

EventPlan plan_events(const Host& host, const RecordOptions& options, const KernelAbilities& abilities) {
  return Planner(host, options, abilities).plan();
}

}  // namespace ptdecode::recorder
