#include "analysis/common/event_list.h"

#include "auxtrace/samples/operation_samples.h"
#include "session/pipeline/sample_cursor.h"

namespace ptdecode {
namespace {

struct Synthesized {
  const char* name;
  u32 type;
  u64 config;
};

/// By SampleKind.
constexpr Synthesized kSynthesized[] = {
    {"branches", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
    {"instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
    {"cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
    {"transactions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
    {"ptwrite", kSynthType, 0},
    {"cbr", kSynthType, 5},
    {"psb", kSynthType, 6},
    {"mwait", kSynthType, 1},
    {"pwre", kSynthType, 2},
    {"exstop", kSynthType, 3},
    {"pwrx", kSynthType, 4},
    {"evt", kSynthType, 7},
    {"iflag", kSynthType, 8},
    {"l1d-miss", PERF_TYPE_HARDWARE, 0},
    {"l1d-access", PERF_TYPE_HARDWARE, 0},
    {"llc-miss", PERF_TYPE_HARDWARE, 0},
    {"llc-access", PERF_TYPE_HARDWARE, 0},
    {"tlb-miss", PERF_TYPE_HARDWARE, 0},
    {"tlb-access", PERF_TYPE_HARDWARE, 0},
    {"branch-miss", PERF_TYPE_HARDWARE, 0},
    {"branch", PERF_TYPE_HARDWARE, 0},
    {"remote-access", PERF_TYPE_HARDWARE, 0},
    {"memory", PERF_TYPE_HARDWARE, 0},
    {"instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
};

constexpr u64 kInheritedFields = PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_IDENTIFIER;
constexpr u64 kOperationFields = PERF_SAMPLE_PERIOD | PERF_SAMPLE_ADDR | PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC;
constexpr u64 kSynthesizedIds = 1'000'000'000;

/// The letters for what is counted. Host and guest show only when they differ from what the rest implies.
std::string modifiers(const perf_event_attr& attr) {
  std::string letters;
  const bool restricted = attr.exclude_kernel || attr.exclude_user || attr.exclude_hv;
  if (restricted && !attr.exclude_kernel) letters += 'k';
  if (restricted && !attr.exclude_user) letters += 'u';
  if (restricted && !attr.exclude_hv) letters += 'h';
  if (attr.exclude_host || (attr.exclude_guest != 0) == restricted) {
    if (!attr.exclude_host) letters += 'H';
    if (!attr.exclude_guest) letters += 'G';
  }
  return letters.empty() ? letters : ":" + letters;
}

Event synthesize(SampleKind kind, const perf_event_attr& source, const TraceTraits& traits, const Itrace& itrace) {
  const Synthesized& what = kSynthesized[static_cast<u8>(kind)];
  const bool periodic = kind == SampleKind::Instruction || kind == SampleKind::Cycle;
  const bool counted = periodic || kind == SampleKind::Branch;
  Event event;
  perf_event_attr& attr = event.attr;
  attr.size = sizeof attr;
  attr.type = what.type;
  attr.config = what.config;
  attr.exclude_user = source.exclude_user;
  attr.exclude_kernel = source.exclude_kernel;
  attr.exclude_hv = source.exclude_hv;
  attr.exclude_host = source.exclude_host;
  attr.exclude_guest = source.exclude_guest;
  attr.sample_id_all = source.sample_id_all;
  attr.read_format = source.read_format;

  attr.sample_period = periodic ? itrace.period : 1;
  if (periodic && itrace.unit == PeriodUnit::Nanoseconds) {
    attr.sample_period = traits.conversion.duration_to_ticks(itrace.period);
  }

  attr.sample_type = (source.sample_type & kInheritedFields) | PERF_SAMPLE_IP | PERF_SAMPLE_TID;
  if (traits.timed) attr.sample_type |= PERF_SAMPLE_TIME;
  if (traits.per_cpu) attr.sample_type |= PERF_SAMPLE_CPU;
  if (counted) attr.sample_type |= PERF_SAMPLE_PERIOD;
  if (what.type == kSynthType) attr.sample_type |= PERF_SAMPLE_RAW;
  if (has_operation(kind)) {
    attr.sample_period = kind == SampleKind::AnyOperation ? operation_period(itrace) : 0;
    attr.sample_type |= kOperationFields | (source.sample_type & PERF_SAMPLE_PHYS_ADDR);
  }
  if (kind == SampleKind::Branch) {
    attr.sample_type |= PERF_SAMPLE_ADDR;
  } else {
    if (itrace.call_chain && !has_operation(kind)) attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
    if (itrace.branch_stack) attr.sample_type |= PERF_SAMPLE_BRANCH_STACK;
    if (itrace.branch_stack) attr.branch_sample_type = PERF_SAMPLE_BRANCH_HW_INDEX;
  }

  event.name = what.name + (counted ? modifiers(attr) : "");
  return event;
}

}  // namespace

EventList::EventList(const Session& session, const Itrace& itrace, bool decode_trace)
    : events_(session.data().events()), recorded_count_(events_.size()) {
  synthesized_.fill(-1);
  const TraceTraits traits = session.traits(itrace);
  if (!decode_trace || !traits.has_trace()) return;

  for (size_t index = 0; index < recorded_count_ && !traits.has_operations(); ++index) {
    if (static_cast<i32>(index) == traits.event) continue;
    if (itrace.add_call_chain) events_[index].attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
    if (itrace.add_branch_stack) events_[index].attr.sample_type |= PERF_SAMPLE_BRANCH_STACK;
  }

  const Event source = traits.event >= 0 ? events_[traits.event] : Event{};
  u64 id = kSynthesizedIds + (source.ids.empty() ? 0 : source.ids[0]);
  for (const SampleKind kind : synthesized_kinds(traits, itrace)) {
    if (kind > SampleKind::AnyOperation) continue;
    synthesized_[static_cast<u8>(kind)] = static_cast<i32>(events_.size());
    events_.push_back(synthesize(kind, source.attr, traits, itrace));
    events_.back().ids = {id++};
  }
}

bool is_branch_event(const perf_event_attr& attr) {
  return attr.type == PERF_TYPE_HARDWARE && attr.config == PERF_COUNT_HW_BRANCH_INSTRUCTIONS && attr.sample_period == 1;
}

}  // namespace ptdecode
