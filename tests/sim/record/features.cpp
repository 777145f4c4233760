#include "tests/sim/record/perf_file.h"

namespace ptdecode::sim {
namespace {

Bytes header_string(const std::string& text) { return Bytes().u32(align_up(text.size() + 1, 64)).text(text, 64); }

Bytes build_ids(const Images& images) {
  Bytes table;
  for (const auto& [name, image] : images.files()) {
    const size_t size = image.build_id.size();
    if (size == 0 || size > 20) continue;
    const bool kernel = name == "[kernel.kallsyms]" || name.ends_with(".ko");
    table.add(make_record(0, PERF_RECORD_MISC_EXT_RESERVED | (kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER),
                          Bytes().u32(-1).add(image.build_id).fill(20 - size).u32(size).text(name, 64)));
  }
  return table;
}

Bytes command_line(const Settings& settings, const Recorder& recorder) {
  std::vector<std::string> words{"/usr/bin/perf", "record", "-e", recorder.events[0].name};
  if (settings.sample) {
    words[3] = "{" + words[3] + ",branch-misses:u}";
    words.push_back(fmt::format("--aux-sample={}", settings.sample));
  }
  if (settings.snapshot) words.push_back(fmt::format("-S{}", settings.snapshot));
  if (settings.per_thread) words.emplace_back("--per-thread");
  if (settings.system_wide) words.emplace_back("-a");
  if (settings.kcore) words.emplace_back("--kcore");
  if (settings.zstd) words.emplace_back("-z");
  if (settings.pipe) words.emplace_back("-o-");
  if (!recorder.filter.empty()) words.insert(words.end(), {"--filter", recorder.filter});
  words.emplace_back(settings.attach ? "-p" : "--");
  words.push_back(settings.attach ? std::to_string(recorder.queues[0].tid) : recorder.command);
  Bytes section = Bytes().u32(words.size());
  for (const std::string& word : words) section.add(header_string(word));
  return section;
}

struct TraceField {
  std::string_view declaration;
  int size;
};

std::string layout(std::initializer_list<TraceField> fields, int offset = 0) {
  std::string text;
  for (const auto& [declaration, size] : fields) {
    text += fmt::format("\tfield:{};\toffset:{};\tsize:{};\tsigned:{:d};\n", declaration, offset, size,
                        !declaration.starts_with("u"));
    offset += size;
  }
  return text;
}

// The least that describes the sched_switch tracepoint.
Bytes tracing_data() {
  const auto sized = [](const std::string& text) { return Bytes().u64(text.size()).chars(text); };
  // clang-format off
  const std::string page = layout({{"u64 timestamp", 8}, {"local_t commit", 8}, {"char data", 4080}});
  const std::string common = layout({{"unsigned short common_type", 2}, {"unsigned char common_flags", 1},
                                     {"unsigned char common_preempt_count", 1}, {"int common_pid", 4}});
  const std::string own = layout({{"char prev_comm[16]", 16}, {"pid_t prev_pid", 4}, {"int prev_prio", 4},
                                  {"long prev_state", 8}, {"char next_comm[16]", 16}, {"pid_t next_pid", 4},
                                  {"int next_prio", 4}}, 8);
  // clang-format on
  const std::string event = fmt::format(
      "name: sched_switch\nID: {}\nformat:\n{}\n{}\nprint fmt: \"prev_pid=%d ==> next_pid=%d\", REC->prev_pid, "
      "REC->next_pid\n",
      Recorder::kSchedSwitchId, common, own);
  Bytes data = Bytes().chars("\027\010Dtracing").text("0.6").u8(0).u8(8).u32(kPageSize);
  data.text("header_page").add(sized(page)).text("header_event").add(sized(""));
  data.u32(0).u32(1).text("sched").u32(1).add(sized(event));  // no ftrace events; one system with one event
  return data.u32(0).u32(0).u64(0);                           // no kallsyms, printk formats or saved comms
}

}  // namespace

Bytes event_ids(const Recorder& recorder, size_t event) {
  Bytes ids;
  for (size_t queue = 0; queue < recorder.queues.size(); queue++) ids.u64(Recorder::event_id(event, queue));
  return ids;
}

Features describe_recording(const Settings& settings, const Recorder& recorder, const Pmu& pmu, const Images& images) {
  Features features;
  if (settings.sched_switch) features[kTracingData] = tracing_data();
  if (!settings.zstd && !settings.pipe) features[kBuildId] = build_ids(images);  // perf collects none with these
  features[kHostname] = header_string("simulated");
  features[kOsRelease] = header_string("6.1.0-sim");
  features[kVersion] = header_string(settings.hw_id || settings.zstd == 2 ? "6.16.0" : "6.1.0");
  features[kArch] = header_string(pmu.arch);
  const int cpus = settings.cpu_number(settings.cpus - 1) + 1;
  features[kNrCpus].u32(cpus).u32(cpus);
  features[kCpuDesc] = header_string("Simulated processor");
  features[kCpuId] = header_string(pmu.cpuid);
  features[kTotalMem].u64(16 << 20);
  features[kCmdline] = command_line(settings, recorder);
  Bytes& events = features[kEventDesc].u32(recorder.events.size()).u32(sizeof(perf_event_attr));
  for (size_t i = 0; i < recorder.events.size(); i++) {
    const Event& event = recorder.events[i];
    events.object(event.attr).u32(recorder.queues.size()).add(header_string(event.name)).add(event_ids(recorder, i));
  }
  const std::map<uint32_t, std::string> pmus{{1, "software"}, {2, "tracepoint"}, {4, "cpu"}, {pmu.type, pmu.name}};
  features[kPmuMappings].u32(pmus.size());
  for (const auto& [type, name] : pmus) features[kPmuMappings].u32(type).add(header_string(name));
  if (settings.sample) features[kGroupDesc].u32(1).add(header_string("{anon_group}")).u32(0).u32(2);
  // Version, type, level, ratio and the size of a ring buffer.
  if (settings.zstd) features[kCompressed].u32(0).u32(1).u32(3).u32(4).u32(528384);
  return features;
}

}  // namespace ptdecode::sim
