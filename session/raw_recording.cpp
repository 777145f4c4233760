#include "session/raw_recording.h"

#include <fmt/core.h>

#include <stdexcept>

#include "ptdecode/errors.h"
#include "session/binaries/binaries.h"
#include "session/formats/etm_units.h"
#include "session/perfdata/format.h"
#include "session/perfdata/writer.h"

namespace ptdecode {
namespace {

using namespace perf_file;

constexpr u32 kPmu = 8;  // any type above the kernel's fixed ones will do
constexpr i32 kThread = 1;

/// What a recorder would have written about the tracer.
struct Tracer {
  std::string event;
  u64 config = 0;
  std::string arch;
  std::string cpuid;
  AuxType type = perf_file::kAuxIntelPt;
  std::vector<u64> info;  ///< the words of AUXTRACE_INFO
  u64 aux_flags = 0;
};

Tracer describe_tracer(const RawPt& pt) {
  constexpr u64 kCyc = 1 << 1;
  constexpr u64 kMtc = 1 << 9;
  constexpr u64 kTsc = 1 << 10;
  constexpr u64 kNoRetComp = 1 << 11;
  constexpr unsigned kMtcPeriodShift = 14;
  constexpr u64 kLongestMtcPeriod = 15;
  constexpr u64 kNanoseconds = 1000000000;
  if (pt.mtc_period > kLongestMtcPeriod) throw BadOption("the MTC period must be from 0 to 15");

  const bool timed = pt.tsc_hz != 0;
  u64 shift = 32;
  while (timed && (kNanoseconds << shift) / pt.tsc_hz > UINT32_MAX) --shift;
  const u64 mult = timed ? (kNanoseconds << shift) / pt.tsc_hz : 0;
  const u64 config = (timed ? kTsc | kMtc : 0) | (pt.cycle_accurate ? kCyc : 0) | pt.mtc_period << kMtcPeriodShift;
  return {"intel_pt//",
          config,
          "x86_64",
          fmt::format("GenuineIntel,{},{},0", pt.family, pt.model),
          kAuxIntelPt,
          {kPmu, shift, mult, /*zero*/ 0, timed, kTsc, kNoRetComp, /*switches*/ 0, /*snapshots*/ 0, /*per cpu*/ 0, kMtc,
           kLongestMtcPeriod << kMtcPeriodShift, pt.tsc_numerator, pt.tsc_denominator, kCyc}};
}

Tracer describe_tracer(const RawEtm& etm) {
  constexpr u8 kLastTraceId = 0x6f;
  if (etm.trace_id > kLastTraceId) throw BadOption("a CoreSight trace id must be below 0x70");

  using enum RawEtm::Protocol;
  const bool v3 = etm.protocol == EtmV3OrPtm;
  std::vector<u64> registers = {etm.config, etm.trace_id, etm.idr1, etm.idr0};
  if (!v3) registers = {etm.config, etm.trace_id, etm.idr0, etm.idr1, etm.idr2, etm.idr8, /*TRCAUTHSTATUS*/ 0};
  if (etm.protocol == Ete) registers.push_back(etm.devarch);
  const u64 magic = v3 ? kEtmV3Magic : etm.protocol == Ete ? kEteMagic : kEtmV4Magic;
  std::vector<u64> info = {/*version*/ 1, u64{kPmu} << 32 | /*cpus*/ 1, /*snapshots*/ 0, magic, /*cpu*/ 0};
  info.push_back(registers.size());
  info.insert(info.end(), registers.begin(), registers.end());
  return {"cs_etm//", 0, v3 ? "armv7l" : "aarch64", "", kAuxCoreSight, info, etm.trace_id == 0 ? kUnformatted : 0};
}

Event event_of(const Tracer& tracer) {
  Event event{.name = tracer.event, .ids = {1}};
  event.attr.type = kPmu;
  event.attr.config = tracer.config;
  event.attr.sample_period = 1;
  event.attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
  event.attr.sample_id_all = 1;
  return event;
}

}  // namespace

std::string wrap_raw_trace(Bytes trace, const RawTrace& raw) {
  const Tracer tracer = std::visit([](const auto& source) { return describe_tracer(source); }, raw.source);
  const Event event = event_of(tracer);

  ByteWriter records;
  const auto end_kernel_record = [&] {
    put_sample_id(records, event.attr, {.pid = kThread, .tid = kThread});
    records.end_record();
  };
  const auto map = [&](const RawMapping& mapping) {
    records.begin_record(PERF_RECORD_MMAP, PERF_RECORD_MISC_USER);
    records.put(kThread, kThread, mapping.address, mapping.size, mapping.offset).text(mapping.path);
    end_kernel_record();
  };
  records.begin_record(kAuxtraceInfo).put(u64{tracer.type});
  for (const u64 word : tracer.info) records.put(word);
  records.end_record();
  map({std::string(kRawMemory), 0, kNever});
  for (const RawMapping& mapping : raw.mappings) map(mapping);
  records.begin_record(PERF_RECORD_AUX).put(u64{0}, u64{trace.size()}, tracer.aux_flags);
  end_kernel_record();
  const u64 padded = (trace.size() + 7) / 8 * 8;
  AuxIndex index;
  index.add({records.str().size(), kRecordHeaderSize + sizeof(Auxtrace)});
  records.begin_record(kAuxtrace).put(Auxtrace{.size = padded, .tid = kThread}).end_record();

  const FileFrame frame({event},
                        {{kFeatureArch, ByteWriter().sized_text(tracer.arch).vector()},
                         {kFeatureCpuid, ByteWriter().sized_text(tracer.cpuid).vector()}},
                        index);
  const u64 data_size = records.str().size() + padded;
  const std::string tail = frame.tail(data_size);
  std::string file = frame.head(data_size) + records.str();
  file.reserve(file.size() + padded + tail.size());
  file.append(trace.begin(), trace.end()).append(padded - trace.size(), '\0').append(tail);
  return file;
}

}  // namespace ptdecode
