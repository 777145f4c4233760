#include "output/script/plan.h"

#include <algorithm>

#include "output/cpu_mode.h"
#include "output/script/header.h"
#include "ptdecode/errors.h"
#include "session/pipeline/sample_cursor.h"

namespace ptdecode::script {
namespace {

bool is_page_fault(const perf_event_attr& attr) {
  return attr.type == PERF_TYPE_SOFTWARE &&
         (attr.config == PERF_COUNT_SW_PAGE_FAULTS || attr.config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
          attr.config == PERF_COUNT_SW_PAGE_FAULTS_MAJ);
}

bool has_chain(const Event& event) { return (event.attr.sample_type & PERF_SAMPLE_CALLCHAIN) != 0; }

std::vector<FieldChoice> fields_of_events(const Plan& plan) {
  const std::vector<Event>& events = plan.events.events();
  if (plan.is_json()) {
    constexpr Fields kExtras = {Field::Srcline, Field::Insn, Field::Disasm, Field::Ipc, Field::Callindent};
    Fields fields = added_fields(plan.options.fields, kExtras,
                                 "with --format jsonl, -F takes only +srcline, +insn, +disasm, +ipc and +callindent");
    fields.add({Field::Ip, Field::Sym});
    return {events.size(), FieldChoice{fields}};
  }
  const bool chains = plan.options.call_chains && std::any_of(events.begin(), events.end(), has_chain);
  return choose_fields(plan.options.fields, plan.events, plan.session.data().aux_info().has_value(), chains);
}

void note_plain_styles(Plan& plan) {
  if (!plan.traits.has_operations() || plan.options.times == ScriptOptions::Times::Delta) return;
  // These events are of one type, and so have the same fields.
  const size_t first = plan.events.recorded_count();
  for (Style& style : std::span(plan.styles).subspan(first)) {
    Fields others = style.fields;
    others.remove({Field::Comm, Field::Pid, Field::Tid, Field::Cpu, Field::Time, Field::Period, Field::Event, Field::Ip,
                   Field::Sym, Field::Symoff, Field::Dso, Field::Dsoff});
    if (others.empty() && style.has(Field::Ip)) style.plain_like = first;
  }
}

/// Refuses options that would have no effect.
void check_options(const Plan& plan) {
  const ScriptOptions& options = plan.options;
  if (plan.all_fields.has(Field::Tod) && !has_wall_clock(plan.session.data())) {
    throw CannotAnswer("the field tod needs a recording made with -k/--clockid");
  }
  if (plan.all_fields.has(Field::Callindent) || !options.graph_functions.empty()) require_flow(plan.traits);
  if (!options.dlargs.empty() && options.dlfilter.empty()) throw BadOption("--dlarg needs --dlfilter");
  if (plan.is_json() && (options.times != ScriptOptions::Times::Absolute || options.header || options.inlines ||
                         options.disassemble || !options.stop_bt.empty())) {
    throw BadOption("--format jsonl does not go with --reltime, --deltatime, --header, --inline, --xed or --stop-bt");
  }
}

/// Says what perf would print and ptdecode does not.
void own_up(const Plan& plan) {
  const auto lacks = [&](const std::string& what) {
    if (plan.options.all_or_nothing) throw Unsupported(what);
    plan.session.warn(what);
  };
  if (plan.all_fields.has(Field::Metric)) throw Unsupported("the field 'metric' is not supported");
  if (plan.options.all_or_nothing && plan.options.decode_trace) {
    if (plan.session.timeline().has_guests() && !plan.traits.has_trace()) lacks("virtual machines are not supported");
    if (plan.session.data().aux_info() && !plan.traits.has_trace()) lacks("this trace is not supported");
  }
  for (const Style& style : plan.styles) {
    const perf_event_attr& attr = style.event->attr;
    const std::string& name = style.event->name;
    if (attr.type == PERF_TYPE_TRACEPOINT && style.has(Field::Trace)) {
      lacks("the arguments of the tracepoint " + name + " are not printed");
    }
    if (attr.type == PERF_TYPE_SOFTWARE && attr.config == PERF_COUNT_SW_BPF_OUTPUT) {
      lacks("the data of " + name + " is not printed");
    }
    if (style.shows_chain && (attr.sample_type & PERF_SAMPLE_STACK_USER) != 0) {
      lacks("the stack dumps of " + name + " (--call-graph dwarf) are not unwound");
    }
  }
}

}  // namespace

Plan::Plan(Session& session, const ScriptOptions& options)
    : session(session),
      options(options),
      itrace(choose_itrace(session, options.itrace, ItraceDefaults::Script)),
      traits(session.traits(itrace)),
      events(session, itrace, options.decode_trace),
      filter(session, options.filter),
      graph_functions(match_or_warn(session, options.graph_functions)),
      stop_bt(match_or_warn(session, options.stop_bt)),
      // As in perf, the depth that --itrace asks for wins.
      most_frames(
          std::max(options.max_stack, itrace.call_chain || itrace.add_call_chain ? itrace.call_chain_size : 0)) {
  size_t name_width = 0;
  for (const Event& event : events.events())
    name_width = std::max(name_width, event.perf_name_size != 0 ? event.perf_name_size : event.name.size());

  for (const FieldChoice& choice : fields_of_events(*this)) {
    const auto index = static_cast<u32>(styles.size());
    const Event& event = events.events()[index];
    Style& style = styles.emplace_back();
    style.event = &event;
    style.index = index;
    style.fields = choice.fields;
    style.is_branch = is_branch_event(event.attr);
    style.shows_target = style.has(Field::Addr) || ((event.attr.sample_type & PERF_SAMPLE_ADDR) && !choice.by_user);
    style.addr_is_code = style.is_branch || is_page_fault(event.attr);
    style.shows_chain = options.call_chains && has_chain(event) && style.has(Field::Ip);
    if (style.has(Field::Event)) {
      style.label.spaces(name_width - std::min(name_width, event.name.size()));
      style.label.name(event.name);
      style.label.put(": ");
    }
    all_fields.add(style.fields);
  }
  note_plain_styles(*this);
  check_options(*this);
  own_up(*this);
}

u16 Plan::misc_of(const RawSample& sample) const {
  if (sample.kind == SampleKind::Recorded) return session.data().record(sample.payload).misc;
  return cpu_mode_of(sample, session.timeline().kernel_start());
}

}  // namespace ptdecode::script
