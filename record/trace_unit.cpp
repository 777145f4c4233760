#include "record/trace_unit.h"

#include <fmt/format.h>

#include <algorithm>

#include "record/recorder.h"

namespace ptdecode::recorder {
namespace {

struct UnitKind {
  std::string_view name;
  const char* title;
  void (*set_up)(TraceUnit&, const Pmu&, const TraceRequest&);

  /// A machine with several kinds of cores has arm_spe_0, arm_spe_1 and so on.
  bool includes(std::string_view pmu) const {
    return pmu == name || (name == "arm_spe" && pmu.starts_with("arm_spe_"));
  }
};

/// The best first.
constexpr UnitKind kUnitKinds[] = {{"intel_pt", "Intel PT", set_up_intel_pt},
                                   {"cs_etm", "CoreSight", set_up_coresight},
                                   {"arm_spe", "Arm SPE", set_up_arm_spe},
                                   {"intel_bts", "Intel BTS", set_up_intel_bts}};

/// The online cpus that have the unit.
std::vector<i32> cpus_with(const Pmu& pmu) {
  std::vector<i32> cpus = pmu.host().online_cpus();
  if (pmu.name() == "cs_etm") {  // the driver makes this PMU even on a machine without trace units
    const std::vector<std::string> files = pmu.host().entries(std::string(kPmuFolder) + "/cs_etm");
    std::erase_if(cpus, [&](i32 cpu) { return std::ranges::count(files, fmt::format("cpu{}", cpu)) == 0; });
  } else if (const std::vector<i32> mask = parse_number_list(pmu.text("cpumask")); !mask.empty()) {
    std::erase_if(cpus, [&](i32 cpu) { return std::ranges::count(mask, cpu) == 0; });
  }
  return cpus;
}

std::string why_there_is_no_unit(const Host& host) {
  if (host.is_virtual_machine()) return "this is a virtual machine, and its host does not pass one through";
  const std::string vendor = host.cpu_field("vendor_id");
  if (vendor == "GenuineIntel") {
    return host.cpu_field("flags").find(" intel_pt") == std::string::npos
               ? "this cpu lacks Intel PT, or the firmware has turned it off"
               : "the cpu has Intel PT, but the kernel offers no driver for it";
  }
  if (!vendor.empty()) return "of x86 cpus only Intel's have one, and this is " + vendor;
  return "on Arm, the firmware must describe it and its driver be loaded: modprobe coresight_etm4x, or arm_spe_pmu";
}

}  // namespace

void TraceUnit::set(const Pmu& pmu, const Term& term) {
  pmu.set(attr, term);
  const auto known = std::ranges::find(terms, term.name, &Term::name);
  if (known == terms.end()) return terms.push_back(term);
  known->value = term.value;
}

void TraceUnit::prefer(const Pmu& pmu, const Term& term) {
  if (pmu.bits_of(term.name) != 0) set(pmu, term);
}

void TraceUnit::force_per_thread(const TraceRequest& request, const std::string& why) {
  if (request.all_cpus) throw Refusal(why + ", so only single threads can be traced, not all cpus");
  if (!per_thread) notes.push_back(why + ", so each thread gets its own buffer, and later ones are left out");
  per_thread = true;
}

std::string TraceUnit::settings() const {
  std::vector<std::string> words;
  words.reserve(terms.size());
  for (const Term& term : terms) {
    const bool is_switch = term.value == 1 && !term.name.ends_with("_period");
    words.push_back(is_switch ? term.name : fmt::format("{}={}", term.name, term.value));
  }
  return fmt::format("{}/{}/", name, fmt::join(words, ","));
}

bool names_trace_unit(std::string_view name) {
  return std::ranges::any_of(kUnitKinds, [&](const UnitKind& kind) { return kind.includes(name); });
}

TraceUnit choose_trace_unit(const Host& host, const TraceRequest& request) {
  const std::vector<std::string> pmus = host.entries(kPmuFolder);
  std::vector<std::string> others;
  for (const UnitKind& kind : kUnitKinds) {
    for (const std::string& name : pmus) {
      if (!kind.includes(name)) continue;
      const Pmu pmu(host, name);
      TraceUnit unit{.name = name, .title = kind.title, .cpus = cpus_with(pmu), .per_thread = request.per_thread};
      if (unit.cpus.empty()) continue;
      if (!request.unit.empty() && request.unit != name && request.unit != kind.name) {
        others.push_back(name);
        continue;
      }
      unit.attr.type = pmu.type();
      unit.attr.sample_period = 1;
      kind.set_up(unit, pmu, request);
      if (unit.cpus.size() != host.online_cpus().size()) {
        unit.notes.push_back(fmt::format("only cpus {} have {}, so what runs on the others is not traced",
                                         fmt::join(unit.cpus, ","), name));
      }
      return unit;
    }
  }
  if (!others.empty())
    throw Refusal(fmt::format("this machine has no {}, but {}", request.unit, fmt::join(others, ", ")));
  throw Refusal("there is no trace unit (Intel PT or BTS, Arm CoreSight or SPE): " + why_there_is_no_unit(host),
                Refusal::Cause::NoTraceUnit);
}

}  // namespace ptdecode::recorder
