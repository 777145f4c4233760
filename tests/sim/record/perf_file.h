// perf record's side of a recording: it empties the kernel's buffers into perf.data.
#pragma once

#include "tests/sim/code/image.h"
#include "tests/sim/record/recorder.h"

namespace ptdecode::sim {

// What the file says about the trace hardware.
struct Pmu {
  std::string name, terms;
  uint32_t type = 0;
  uint64_t config = 0, config2 = 0;
  std::string arch, cpuid;
  Bytes time_conv, auxtrace_info;  // the bodies of these records
};

// The header's feature sections, by their bit.
using Features = std::map<int, Bytes>;
enum FeatureBit : int {
  kTracingData = 1,
  kBuildId,
  kHostname,
  kOsRelease,
  kVersion,
  kArch,
  kNrCpus,
  kCpuDesc,
  kCpuId,
  kTotalMem,
  kCmdline,
  kEventDesc,
  kPmuMappings = 16,
  kGroupDesc,
  kAuxtraceIndex,
  kCompressed = 27,
  kLastFeature = 32,
};

Bytes event_ids(const Recorder& recorder, size_t event);
Features describe_recording(const Settings& settings, const Recorder& recorder, const Pmu& pmu, const Images& images);

// Consumes the recorder's queues, and returns the number of AUXTRACE records.
uint64_t write_perf_data(const Settings& settings, Recorder& recorder, const Pmu& pmu, const Images& images);

}  // namespace ptdecode::sim
