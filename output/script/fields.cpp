#include "output/script/fields.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "analysis/common/split.h"
#include "analysis/common/suggestions.h"
#include "output/script/field_names.h"
#include "ptdecode/text.h"

namespace ptdecode::script {
namespace {

/// Fields are chosen by type of event: the kernel's six, synthesized ones, and all others.
constexpr size_t kSynthesized = PERF_TYPE_MAX;
constexpr size_t kOther = kSynthesized + 1;
constexpr std::string_view kTypeNames[] = {"hw", "sw", "trace", "", "raw", "break", "synth", ""};

size_t type_of(const perf_event_attr& attr) {
  return attr.type == kSynthType ? kSynthesized : attr.type < PERF_TYPE_MAX ? attr.type : kOther;
}

Field field_named(std::string_view name) {
  const std::vector<std::string_view> names = split(kFieldNames, ' ');
  const auto found = std::find(names.begin(), names.end(), name);
  if (found != names.end()) return static_cast<Field>(found - names.begin());
  Suggestions suggestions(name);
  for (const std::string_view known : names) suggestions.consider(known);
  throw Unsupported(fmt::format("-F has no field '{}'{}", name, suggestions.question()));
}

std::string_view name_of(Field field) { return split(kFieldNames, ' ')[static_cast<u8>(field)]; }

/// A field that is printed only if the event's samples hold it.
struct Requirement {
  Field field;
  u64 sample_type;
  const char* attribute;
  bool trace_supplies;  ///< in a recording with a trace, the user may ask for it all the same
};

constexpr Requirement kRequirements[] = {
    {Field::Ip, PERF_SAMPLE_IP, "IP", false},
    {Field::Addr, PERF_SAMPLE_ADDR, "ADDR", true},
    {Field::DataSrc, PERF_SAMPLE_DATA_SRC, "DATA_SRC", true},
    {Field::Weight, PERF_SAMPLE_WEIGHT_TYPE, "WEIGHT", true},
    {Field::Pid, PERF_SAMPLE_TID, "TID", false},
    {Field::Tid, PERF_SAMPLE_TID, "TID", false},
    {Field::Time, PERF_SAMPLE_TIME, "TIME", false},
    {Field::Cpu, PERF_SAMPLE_CPU, "CPU", true},
    {Field::Iregs, PERF_SAMPLE_REGS_INTR, "IREGS", true},
    {Field::Uregs, PERF_SAMPLE_REGS_USER, "UREGS", false},
    {Field::PhysAddr, PERF_SAMPLE_PHYS_ADDR, "PHYS_ADDR", true},
    {Field::DataPageSize, PERF_SAMPLE_DATA_PAGE_SIZE, "DATA_PAGE_SIZE", false},
    {Field::CodePageSize, PERF_SAMPLE_CODE_PAGE_SIZE, "CODE_PAGE_SIZE", false},
    {Field::InsLat, PERF_SAMPLE_WEIGHT_STRUCT, "WEIGHT_STRUCT", false},
};

struct TypeChoice : FieldChoice {
  Fields asked;
  Fields refused;
  bool checked = false;  ///< against the first event of the type, which stands for them all
};

class Chooser {
 public:
  Chooser() {
    for (TypeChoice& type : types_)
      type.fields = {Field::Comm,  Field::Tid, Field::Cpu, Field::Time,   Field::Period,
                     Field::Event, Field::Ip,  Field::Sym, Field::Symoff, Field::Dso};
    types_[PERF_TYPE_TRACEPOINT].fields = {Field::Comm, Field::Tid,   Field::Cpu,
                                           Field::Time, Field::Event, Field::Trace};
    types_[PERF_TYPE_RAW].fields.add({Field::Addr, Field::DataSrc, Field::Weight, Field::InsLat, Field::PhysAddr,
                                      Field::DataPageSize, Field::CodePageSize});
    types_[kSynthesized].fields.remove(Field::Period);
    types_[kSynthesized].fields.add(Field::Synth);
  }

  void apply(std::string_view list) {
    std::span<TypeChoice> types = types_;
    if (const size_t colon = list.find(':'); colon != std::string_view::npos) {
      const auto* found = std::find(std::begin(kTypeNames), std::end(kTypeNames), list.substr(0, colon));
      if (colon == 0 || found == std::end(kTypeNames)) {
        throw BadOption(fmt::format("-F {}: the types are hw, sw, trace, raw, break and synth", list));
      }
      types = types.subspan(found - kTypeNames, 1);
      list.remove_prefix(colon + 1);
    } else if (list.empty()) {
      throw BadOption("-F needs at least one field");
    }

    const bool edits = list.starts_with('+') || list.starts_with('-');
    for (TypeChoice& type : types) {
      if (edits) continue;
      type.fields = {};
      type.by_user = true;
    }
    for (std::string_view name : split(list, ',')) {
      const bool removes = name.starts_with('-');
      if (edits != (removes || name.starts_with('+'))) {
        throw BadOption(fmt::format("-F {}: either all fields or none must begin with + or -", list));
      }
      const Field field = field_named(name.substr(edits ? 1 : 0));
      if (field == Field::Flags) {
        flags_ = !removes;  // for all types, and it leaves the default format on
        continue;
      }
      for (TypeChoice& type : types) {
        type.by_user = true;
        (removes ? type.fields.remove(field) : type.fields.add(field));
        (removes ? type.asked.remove(field) : type.asked.add(field));
        (removes ? type.refused.add(field) : type.refused.remove(field));
      }
    }
  }

  /// False if an earlier event had the same type.
  bool check(const Event& event, bool has_trace) {
    TypeChoice& type = of(event.attr);
    if (std::exchange(type.checked, true)) return false;
    for (const Requirement& need : kRequirements) {
      if (!type.fields.has(need.field) || (event.attr.sample_type & need.sample_type) != 0) continue;
      if (!type.asked.has(need.field)) {
        type.fields.remove(need.field);
      } else if (!(has_trace && need.trace_supplies)) {
        // perf2bolt looks for these words.
        throw BadOption(fmt::format("Samples for '{}' event do not have {} attribute set. Cannot print '{}' field.",
                                    event.name, need.attribute, name_of(need.field)));
      }
    }
    if (type.asked.has(Field::Symoff) && !type.fields.has(Field::Sym)) throw BadOption("the field symoff needs sym");
    if (type.fields.has({Field::Srcline, Field::Srccode}) && !type.fields.has(Field::Ip)) {
      throw BadOption("the fields srcline and srccode need ip");
    }
    return true;
  }

  TypeChoice& of(const perf_event_attr& attr) { return types_[type_of(attr)]; }

  FieldChoice result(const perf_event_attr& attr) {
    FieldChoice choice = of(attr);
    if (flags_ && !choice.fields.empty()) choice.fields.add(Field::Flags);
    if (choice.fields.has(Field::Dsoff)) choice.fields.add(Field::Dso);
    return choice;
  }

 private:
  TypeChoice types_[kOther + 1];
  bool flags_ = false;
};

}  // namespace

std::vector<FieldChoice> choose_fields(const std::vector<std::string>& lists, const EventList& table, bool has_trace,
                                       bool call_chains) {
  Chooser chooser;
  for (const std::string& list : lists) chooser.apply(list);

  u64 seen = 0;
  for (size_t index = 0; index < table.events().size(); ++index) {
    const Event& event = table.events()[index];
    const perf_event_attr& attr = event.attr;
    seen |= attr.sample_type;
    if (attr.type == PERF_TYPE_SOFTWARE && attr.config == PERF_COUNT_SW_DUMMY) continue;
    const bool first = chooser.check(event, has_trace);
    if (!call_chains) continue;

    // perf adds what a call chain needs to make sense.
    TypeChoice& type = chooser.of(attr);
    if (attr.type == PERF_TYPE_TRACEPOINT && !type.by_user && (attr.sample_type & PERF_SAMPLE_CALLCHAIN) != 0) {
      type.fields.add({Field::Ip, Field::Sym, Field::Symoff, Field::Dso});
    }
    if (first && index >= table.recorded_count() && !type.fields.empty() &&
        (seen & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_BRANCH_STACK)) != 0) {
      type.fields.add({Field::Ip, Field::Sym});
      type.fields.remove(type.refused);
    }
  }

  std::vector<FieldChoice> choices;
  choices.reserve(table.events().size());
  for (const Event& event : table.events()) choices.push_back(chooser.result(event.attr));
  return choices;
}

Fields added_fields(const std::vector<std::string>& lists, Fields allowed, const char* complaint) {
  Fields added;
  for (const std::string& list : lists) {
    for (const std::string_view name : split(list, ',')) {
      if (!name.starts_with('+') || !allowed.has(field_named(name.substr(1)))) throw BadOption(complaint);
      added.add(field_named(name.substr(1)));
    }
  }
  return added;
}

}  // namespace ptdecode::script
