#include "tests/support/recording_summary.h"

#include <fmt/core.h>

namespace ptdecode::test {

RecordingBuilder typical_recording() {
  RecordingBuilder recording;
  recording.intel_pt().event("dummy:u", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
  recording.attr().exclude_kernel = recording.attr().exclude_hv = 1;
  recording.text_feature(perf_file::kFeatureCpuid, "GenuineIntel,6,94,3").build_id({"/bin/demo", {1, 2, 3}});
  recording.thread(7, 8).at(10).exec("demo").mmap(0x1000, 0x1000, "/bin/demo");
  for (int buffer = 0; buffer < 4; ++buffer) {
    recording.cpu(buffer % 2).at(20 + buffer).itrace_start().switch_in().aux(buffer / 2 * 512, 512);
    recording.trace(bytes_of(std::string(512, static_cast<char>('a' + buffer)))).round();
  }
  recording.at(30).switch_out().exit().round();
  return recording;
}

std::string trace_of(const PerfData& data, const AuxBuffer& buffer) {
  std::vector<u8> bytes(buffer.size);
  data.source().read(buffer.file_offset, bytes);
  return {bytes.begin(), bytes.end()};
}

std::string contents_summary(const PerfData& data) {
  std::string text;
  for (size_t number = 0; number < data.record_count(); ++number) {
    const Record record = data.record(number);
    text += fmt::format("record {} of {} bytes: event {} thread {}/{} cpu {} time {}\n", record.type,
                        record.body.size(), record.event, record.pid, record.tid, record.cpu, record.time);
  }
  for (const AuxBuffer& buffer : data.aux_buffers()) {
    text += fmt::format("trace of cpu {} at {}: {}\n", buffer.cpu, buffer.offset, trace_of(data, buffer));
  }
  return text;
}

std::string summary(const PerfData& data) {
  std::string text = contents_summary(data) + data.features().arch + " " + data.features().cpuid + "\n";
  for (const Event& event : data.events()) text += fmt::format("{} {:x}\n", event.name, event.attr.sample_type);
  for (const BuildIdEntry& entry : data.features().build_ids)
    text += fmt::format("{} {}\n", entry.path, entry.id.size());
  for (const std::string& warning : data.warnings()) text += warning + "\n";
  return text;
}

}  // namespace ptdecode::test
