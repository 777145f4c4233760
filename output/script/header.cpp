// What a recording's feature sections say, in perf's words.
#include "output/script/header.h"

#include <sys/stat.h>

#include <algorithm>
#include <ctime>

#include "analysis/common/split.h"
#include "output/script/text_buffer.h"
#include "ptdecode/script.h"
#include "session/session.h"

namespace ptdecode::script {
namespace {

constexpr u64 kSecond = 1'000'000'000;
constexpr u32 kClockData = 29;

/// By bit.
constexpr std::string_view kFeatureNames =
    "RESERVED TRACING_DATA BUILD_ID HOSTNAME OSRELEASE VERSION ARCH NRCPUS CPUDESC CPUID TOTAL_MEM CMDLINE EVENT_DESC "
    "CPU_TOPOLOGY NUMA_TOPOLOGY BRANCH_STACK PMU_MAPPINGS GROUP_DESC AUXTRACE STAT CACHE SAMPLE_TIME MEM_TOPOLOGY "
    "CLOCKID DIR_FORMAT BPF_PROG_INFO BPF_BTF COMPRESSED CPU_PMU_CAPS CLOCK_DATA HYBRID_TOPOLOGY PMU_CAPS";

struct ClockData {
  u32 version;
  u32 clock;
  u64 wall_time;
  u64 clock_time;
};

ClockData clock_data(const PerfData& data) { return ByteReader(data.feature_section(kClockData)).read<ClockData>(); }

std::string local_time(time_t seconds, const char* format) {
  tm parts{};
  char text[64];
  if (localtime_r(&seconds, &parts) == nullptr) return "?";
  return {text, strftime(text, sizeof text, format, &parts)};
}

std::string read_text(ByteReader& section) { return printable(section.text(section.read<u32>())); }

/// Calls `read` for each element of a list that begins with its size.
template <class Read>
void for_each_element(ByteReader& section, Read read) {
  for (u32 index = 0, count = section.read<u32>(); index < count && section.left() != 0; ++index) read(index);
}

std::string read_capabilities(ByteReader& section) {
  std::string list;
  for_each_element(section, [&](u32 index) {
    list.append(index != 0 ? ", " : "").append(read_text(section));
    list.append("=").append(read_text(section));
  });
  return list.empty() ? "not available" : list;
}

void put_command_line(TextBuffer& out, ByteReader& section) {
  out.put("# cmdline : ");
  for_each_element(section, [&](u32) {
    for (const char c : read_text(section)) c == '\'' ? out.put("\\'") : out.put(c);
    out.put(' ');
  });
  out.put('\n');
}

void put_events(TextBuffer& out, const PerfData& data) {
  for (const Event& event : data.events()) {
    out.format("# event : name = {}, ", printable(event.name));
    for (const u64& id : event.ids) out.format("{} {}", &id == event.ids.data() ? ", id = {" : ",", id);
    out.format("{}{}\n", event.ids.empty() ? "" : " }", describe_attr(event.attr));
  }
}

void put_pmus(TextBuffer& out, ByteReader& section) {
  out.put(section.left() > sizeof(u32) ? "# pmu mappings: " : "# pmu mappings: not available");
  for_each_element(section, [&](u32 index) {
    const auto type = section.read<u32>();
    out.format("{}{} = {}", index != 0 ? ", " : "", read_text(section), type);
  });
  out.put('\n');
}

void put_groups(TextBuffer& out, ByteReader& section, const std::vector<Event>& events) {
  for_each_element(section, [&](u32) {
    const std::string name = read_text(section);
    const size_t leader = section.read<u32>();
    const size_t end = std::min(leader + section.read<u32>(), events.size());
    if (leader + 1 >= end) return;
    out.format("# group: {}", name == "{anon_group}" ? "" : name);
    for (size_t at = leader; at < end; ++at) out.format("{}{}", at == leader ? '{' : ',', printable(events[at].name));
    out.put("}\n");
  });
}

void put_sample_times(TextBuffer& out, ByteReader& section) {
  const auto [first, last] = section.read<std::array<u64, 2>>();
  out.format("# time of first sample : {}.{:06}\n", first / kSecond, first % kSecond / 1000);
  out.format("# time of last sample : {}.{:06}\n", last / kSecond, last % kSecond / 1000);
  out.format("# sample duration : {:10.3f} ms\n", static_cast<double>(last - first) / 1e6);
}

void put_clock(TextBuffer& out, const PerfData& data) {
  const ClockData clock = clock_data(data);
  const char* name = "(not found)";
  switch (clock.clock) {
    case CLOCK_REALTIME: name = "realtime"; break;
    case CLOCK_MONOTONIC: name = "monotonic"; break;
    case CLOCK_MONOTONIC_RAW: name = "monotonic_raw"; break;
    case CLOCK_BOOTTIME: name = "boottime"; break;
    case CLOCK_TAI: name = "tai"; break;
    default: break;
  }
  out.format("# clockid: {} ({})\n# reference time: {} = {}.{:06} (TOD) = {}.{:09} ({})\n", name, clock.clock,
             time_of_day(data, clock.clock_time, false), clock.wall_time / kSecond, clock.wall_time % kSecond / 1000,
             clock.clock_time / kSecond, clock.clock_time % kSecond, name);
}

void put_feature(TextBuffer& out, const PerfData& data, std::string_view name, ByteReader section) {
  constexpr std::pair<std::string_view, std::string_view> kTexts[] = {
      {"HOSTNAME", "hostname"}, {"OSRELEASE", "os release"}, {"VERSION", "perf version"},
      {"ARCH", "arch"},         {"CPUDESC", "cpudesc"},      {"CPUID", "cpuid"}};
  for (const auto& [feature, label] : kTexts) {
    if (name == feature) return out.format("# {} : {}\n", label, read_text(section));
  }
  if (name.ends_with("_TOPOLOGY") || name == "CACHE")
    return out.format("# {} info available, use -I to display\n", name);
  if (name == "TOTAL_MEM") return out.format("# total memory : {} kB\n", section.read<u64>());
  if (name == "CMDLINE") return put_command_line(out, section);
  if (name == "EVENT_DESC") return put_events(out, data);
  if (name == "BRANCH_STACK") return out.put("# contains samples with branch stack\n");
  if (name == "PMU_MAPPINGS") return put_pmus(out, section);
  if (name == "GROUP_DESC") return put_groups(out, section, data.events());
  if (name == "AUXTRACE") return out.put("# contains AUX area data (e.g. instruction trace)\n");
  if (name == "STAT") return out.put("# contains stat data\n");
  if (name == "SAMPLE_TIME") return put_sample_times(out, section);
  if (name == "CLOCKID") return out.format("# clockid frequency: {} MHz\n", section.read<u64>() * 1000);
  if (name == "DIR_FORMAT") return out.format("# directory data version : {}\n", section.read<u64>());
  if (name == "CPU_PMU_CAPS") return out.format("# cpu pmu capabilities: {}\n", read_capabilities(section));
  if (name == "CLOCK_DATA") return put_clock(out, data);
  if (name == "NRCPUS") {
    const auto [available, online] = section.read<std::array<u32, 2>>();
    out.format("# nrcpus online : {}\n# nrcpus avail : {}\n", online, available);
  } else if (name == "COMPRESSED") {
    const auto [version, type, level, ratio] = section.read<std::array<u32, 4>>();
    out.format("# compressed : {}, level = {}, ratio = {}\n", type == 1 ? "Zstd" : "Unknown", level, ratio);
  } else if (name == "PMU_CAPS") {
    for_each_element(section, [&](u32) {
      const std::string list = read_capabilities(section);
      out.format("# {} pmu capabilities: {}\n", read_text(section), list);
    });
  }
}

}  // namespace

bool has_wall_clock(const PerfData& data) { return clock_data(data).version == 1; }

std::string time_of_day(const PerfData& data, u64 time, bool nanoseconds) {
  const ClockData clock = clock_data(data);
  const u64 wall = clock.wall_time + (time - clock.clock_time);
  const std::string date = local_time(static_cast<time_t>(wall / kSecond), "%F %T");
  return nanoseconds ? fmt::format("{}.{:09}", date, wall % kSecond)
                     : fmt::format("{}.{:06}", date, wall % kSecond / 1000);
}

}  // namespace ptdecode::script

void ptdecode::write_header(const Trace& trace, const TextSink& sink) {
  using namespace script;
  const PerfData& data = session_of(trace).data();
  const FileShape shape = data.shape();
  TextBuffer out;
  out.put("# ========\n");
  if (struct stat file{}; stat(session_of(trace).path().c_str(), &file) == 0) {
    out.format("# captured on    : {}\n", local_time(file.st_mtime, "%a %b %e %T %Y"));
  }
  out.format("# header version : 1\n# data offset    : {}\n# data size      : {}\n# feat offset    : {}\n",
             shape.data_offset, shape.data_size, shape.data_offset + shape.data_size);
  std::string missing;
  const std::vector<std::string_view> names = split(kFeatureNames, ' ');
  for (u32 bit = 1; bit < names.size(); ++bit) {
    if (data.feature_sections().contains(bit)) {
      put_feature(out, data, names[bit], ByteReader(data.feature_section(bit)));
    } else {
      missing.append(names[bit]).append(" ");
    }
  }
  if (!shape.pipe) out.format("# missing features: {}\n", missing);
  out.put("# ========\n#\n");
  sink(out.view());
}
