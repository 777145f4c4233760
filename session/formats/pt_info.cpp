#include "session/formats/pt_info.h"

#include <algorithm>
#include <cstdio>
#include <sstream>
#include <stdexcept>

#include "ptdecode/errors.h"
#include "session/binaries/binary.h"

namespace ptdecode {
namespace {

// Bits of the event's config that AUXTRACE_INFO does not locate.
constexpr u64 kPassThrough = 1 << 0;
constexpr u64 kPowerEvents = 1 << 4;
constexpr u64 kBranches = 1 << 13;
constexpr u64 kCycThreshold = 0xf << 19;
constexpr u64 kEventTrace = u64{1} << 31;
constexpr unsigned kPsbPeriodShift = 24;
constexpr u64 kNoTnt = u64{1} << 55;

struct AddressFilter {
  bool stops = false;
  u64 start = 0;  ///< an offset in `file` or, without one, a kernel address
  u64 size = 0;
  std::string file;
};

/// Reads `ACTION START[/SIZE][@FILE]`, separated by commas or spaces.
std::vector<AddressFilter> parse_filters(std::string text) {
  std::ranges::replace(text, ',', ' ');
  std::istringstream words(text);
  std::vector<AddressFilter> filters;
  for (std::string action, range; words >> action >> range;) {
    AddressFilter& filter = filters.emplace_back();
    filter.stops = action == "stop" || action == "tracestop";
    char* rest = nullptr;
    filter.start = std::strtoull(range.c_str(), &rest, 0);
    if (*rest == '/') filter.size = std::strtoull(rest + 1, &rest, 0);
    if (*rest == '@') filter.file = rest + 1;
  }
  return filters;
}

bool filtered_out(const std::vector<AddressFilter>& filters, u64 address, const Mapping* mapping) {
  const auto hits = [&](const AddressFilter& filter) {
    if (filter.file.empty()) return address - filter.start < filter.size;
    return mapping != nullptr && binary_of(*mapping).name().ends_with(filter.file) &&
           mapping->offset_of(address) - filter.start < filter.size;
  };
  bool limited = false;
  bool inside = false;
  for (const AddressFilter& filter : filters) {
    if (filter.stops && hits(filter)) return true;
    limited |= !filter.stops;
    inside |= hits(filter);
  }
  return limited && !inside;
}

pt::Errata errata_of(const std::string& cpuid) {
  std::istringstream fields(cpuid);
  std::string vendor;
  unsigned family = 0;
  unsigned model = 0;
  char comma = 0;
  std::getline(fields, vendor, ',') >> family >> comma >> model;
  return vendor == "GenuineIntel" ? pt::Errata::of_cpu(family, model) : pt::Errata{};
}

}  // namespace

PtInfo read_pt_info(const PerfData& data) {
  PtInfo info;
  ByteReader words(data.aux_info()->priv);
  const u64 pmu = words.read<u64>();
  const u64 shift = words.read<u64>();
  const u64 mult = words.read<u64>();
  const u64 zero = words.read<u64>();
  const bool has_zero = words.read<u64>() != 0;
  const u64 tsc_bit = words.read<u64>();
  words.skip(sizeof(u64));  // the bit for no return compression: the packets show that
  info.switches = static_cast<PtInfo::Switches>(std::min<u64>(words.read<u64>(), 3));
  info.snapshots = words.read<u64>() != 0;
  info.per_cpu = words.read<u64>() != 0;
  if (!words.ok()) throw BadInput("the Intel PT information record is too short");

  // Older recorders end the record early; what they leave out reads as 0.
  words.skip(sizeof(u64));
  const u64 mtc_period_bits = words.read<u64>();
  pt::Config& config = info.config;
  config.ctc_numerator = words.read<u64>();
  config.ctc_denominator = words.read<u64>();
  const u64 cyc_bit = words.read<u64>();
  config.nonturbo_ratio = words.read<u64>() & 0xff;
  if (const u64 length = words.read<u64>(); length != 0) {
    config.filtered_out = [filters = parse_filters(std::string(words.text((length + 8) & ~u64{7})))](
                              u64 address, const Mapping* mapping) { return filtered_out(filters, address, mapping); };
  }
  config.iflag = words.read<u64>() != 0;

  const std::vector<Event>& events = data.events();
  const auto event = std::ranges::find_if(events, [&](const Event& e) { return e.attr.type == pmu; });
  if (event == events.end()) throw BadInput("the recording has Intel PT information, but no such event");
  info.event = static_cast<i32>(event - events.begin());
  const u64 terms = event->attr.config;
  config.branches = (terms & kPassThrough) == 0 || (terms & kBranches) != 0;
  config.cyc = (terms & cyc_bit) != 0;
  config.cyc_threshold = config.cyc && (terms & kCycThreshold) != 0;
  if (mtc_period_bits != 0) config.mtc_shift = (terms & mtc_period_bits) >> std::countr_zero(mtc_period_bits) & 0xf;
  config.errata = errata_of(data.features().cpuid);
  info.psb_period = u64{2048} << (terms >> kPsbPeriodShift & 0xf);
  info.has_tsc = (terms & tsc_bit) != 0;
  info.has_tnt = (terms & kNoTnt) == 0;
  info.power_events = (terms & kPowerEvents) != 0;
  info.event_trace = (terms & kEventTrace) != 0;
  info.samples =
      std::ranges::any_of(events, [](const Event& e) { return (e.attr.sample_type & PERF_SAMPLE_AUX) != 0; });

  const bool convertible = mult != 0 && mult <= UINT32_MAX && shift <= 32;
  if (convertible) info.conversion = {static_cast<u32>(shift), mult, zero};
  info.timed = info.has_tsc && has_zero && convertible &&
               std::ranges::all_of(events, [](const Event& e) { return (e.attr.sample_type & PERF_SAMPLE_TIME) != 0; });
  if (config.nonturbo_ratio == 0 && convertible) {
    config.nonturbo_ratio = (info.conversion.duration_to_ticks(1000000000) + 50000000) / 100000000;  // of 100 MHz
  }
  return info;
}

}  // namespace ptdecode
