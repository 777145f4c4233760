#include <fmt/format.h>

#include <bit>
#include <sstream>

#include "ptdecode/errors.h"
#include "record/trace_unit.h"
#include "session/perfdata/format.h"
#include "session/perfdata/writer.h"

namespace ptdecode::recorder {
namespace {

constexpr std::string_view kPsbPacket = "\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82";
constexpr u64 kBtsRecordSize = 24;

// Both periods are powers of two, and these are their exponents.
constexpr u64 kMtcPeriod = 3;          // of ticks of the crystal clock
constexpr u64 kPsbPeriod = 3;          // of 2 KiB
constexpr u64 kSnapshotPsbPeriod = 1;  // shorter, as the trace before a snapshot's first PSB cannot be decoded

/// A term that is valid only with a capability and, if `values` is given, only with the values whose bits that has.
struct TermRule {
  const char* term;
  const char* capability;
  const char* values;
};

constexpr TermRule kTermRules[] = {{"cyc", "psb_cyc", nullptr},
                                   {"cyc_thresh", "psb_cyc", "cycle_thresholds"},
                                   {"psb_period", "psb_cyc", "psb_periods"},
                                   {"mtc", "mtc", nullptr},
                                   {"mtc_period", "mtc", "mtc_periods"},
                                   {"ptw", "ptwrite", nullptr},
                                   {"fup_on_ptw", "ptwrite", nullptr},
                                   {"pwr_evt", "power_event_trace", nullptr},
                                   {"event", "event_trace", nullptr},
                                   {"notnt", "tnt_disable", nullptr}};

u64 capability(const Pmu& pmu, const std::string& name) { return pmu.number("caps/" + name, 16).value_or(0); }

/// The highest of the `allowed` bits up to `wanted`, or else the lowest.
u64 nearest_allowed(u64 allowed, u64 wanted) {
  const u64 below = allowed & ((u64{2} << wanted) - 1);
  return below != 0 ? std::bit_width(below) - 1 : std::countr_zero(allowed);
}

/// The kernel would only say EINVAL.
void check_capabilities(const TraceUnit& unit, const Pmu& pmu) {
  for (const TermRule& rule : kTermRules) {
    const u64 value = pmu.get(unit.attr, rule.term);
    if (value == 0) continue;
    if (capability(pmu, rule.capability) == 0) throw BadOption(fmt::format("this cpu's Intel PT lacks {}", rule.term));
    const u64 allowed = rule.values != nullptr ? capability(pmu, rule.values) : kNever;
    if ((allowed >> value & 1) != 0) continue;
    std::vector<u64> values;
    for (u64 bits = allowed; bits != 0; bits &= bits - 1) values.push_back(std::countr_zero(bits));
    throw BadOption(fmt::format("this cpu's Intel PT takes {} {}, not {}", rule.term, fmt::join(values, ", "), value));
  }
}

/// How the AUXTRACE_INFO of both units starts.
ByteWriter intel_info(u64 aux_type, const Pmu& pmu, const TraceRequest& request) {
  const TimeConversion clock = request.clock.value_or(TimeConversion{0, 0, 0});
  ByteWriter info;
  info.put(aux_type, u64{pmu.type()}, u64{clock.shift}, u64{clock.mult}, u64{clock.zero},
           u64{request.clock.has_value()});
  return info;
}

}  // namespace

void set_up_intel_pt(TraceUnit& unit, const Pmu& pmu, const TraceRequest& request) {
  for (const char* term : {"pt", "branch", "tsc"}) unit.prefer(pmu, {term});
  if (const u64 periods = capability(pmu, "mtc_periods"); periods != 0 && capability(pmu, "mtc") != 0) {
    unit.prefer(pmu, {"mtc"});
    unit.prefer(pmu, {"mtc_period", nearest_allowed(periods, kMtcPeriod)});
  }
  if (capability(pmu, "psb_cyc") != 0) {
    unit.prefer(pmu, {"cyc"});
    if (const u64 periods = capability(pmu, "psb_periods"); periods != 0) {
      unit.prefer(pmu, {"psb_period", nearest_allowed(periods, request.snapshots ? kSnapshotPsbPeriod : kPsbPeriod)});
    }
  } else {
    unit.notes.emplace_back("this cpu's Intel PT cannot count cycles, so short calls cannot be timed");
  }
  if (capability(pmu, "ptwrite") != 0) unit.prefer(pmu, {"ptw"});  // it costs nothing unless the program uses it
  for (const Term& term : request.terms) unit.set(pmu, term);
  check_capabilities(unit, pmu);

  if (pmu.get(unit.attr, "tsc") == 0) {
    unit.force_per_thread(request, "without tsc the trace has no times");
  } else if (!request.clock) {
    unit.force_per_thread(request, "the kernel does not keep time by the TSC");
  }
  unit.most_filters = pmu.number("nr_addr_filters").value_or(0);
  unit.rules = {.head_wraps = true, .packets_cross = true, .sync_point = kPsbPacket};

  unit.info = [pmu, request, per_cpu = !unit.per_thread](const TraceCircumstances& circumstances) {
    constexpr u64 kOwnSwitches = 2;
    constexpr u64 kAllSwitches = 3;
    const u64 switches = !per_cpu ? 0 : circumstances.switches_of_all_tasks ? kAllSwitches : kOwnSwitches;
    u64 tsc_ticks = 0;
    u64 crystal_ticks = 0;
    char colon = 0;
    std::istringstream(pmu.text("tsc_art_ratio")) >> tsc_ticks >> colon >> crystal_ticks;

    ByteWriter info = intel_info(perf_file::kAuxIntelPt, pmu, request);
    info.put(pmu.bits_of("tsc"), pmu.bits_of("noretcomp"), switches, u64{request.snapshots}, u64{per_cpu});
    info.put(pmu.bits_of("mtc"), pmu.bits_of("mtc_period"), tsc_ticks, crystal_ticks, pmu.bits_of("cyc"));
    info.put(pmu.number("max_nonturbo_ratio").value_or(0), u64{circumstances.filter.size()});
    if (!circumstances.filter.empty()) info.text(circumstances.filter);
    return info.put(capability(pmu, "event_trace")).str();
  };
}

void set_up_intel_bts(TraceUnit& unit, const Pmu& pmu, const TraceRequest& request) {
  for (const Term& term : request.terms) unit.set(pmu, term);
  unit.force_per_thread(request, "Intel BTS has no times");
  unit.notes.emplace_back("Intel BTS makes a program many times slower");
  unit.rules = {.head_wraps = true, .record_size = kBtsRecordSize};
  unit.info = [pmu, request](const TraceCircumstances& /*circumstances*/) {
    return intel_info(perf_file::kAuxIntelBts, pmu, request).put(u64{request.snapshots}).str();
  };
}

}  // namespace ptdecode::recorder
