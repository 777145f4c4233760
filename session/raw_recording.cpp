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

// Above any id that Linux gives out. A context id in the trace would otherwise choose the thread that has it.
constexpr i32 kFirstNamedThread = 5000000;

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

constexpr size_t kEtmHeaderWords = 3;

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
  const char* arch = v3 || is_m_profile(etm) ? "armv7l" : "aarch64";
  return {"cs_etm//", 0, arch, "", kAuxCoreSight, info, etm.trace_id == 0 ? kUnformatted : 0};
}

Tracer describe_tracer(const RawSpe& spe) {
  const std::string midr = spe.midr != 0 ? fmt::format("{:#018x}", spe.midr) : "";
  return {"arm_spe_0//", /*timestamps*/ 1, "aarch64", midr, kAuxArmSpe, {kPmu, /*per cpu*/ 0}};
}

/// Each thread after the first brings a CoreSight unit, as the cpu of its number.
Tracer describe_tracers(std::span<const RawThread> threads) {
  Tracer all = std::visit([](const auto& source) { return describe_tracer(source); }, threads.front().source);
  for (size_t cpu = 1; cpu < threads.size(); ++cpu) {
    Tracer next = describe_tracer(std::get<RawEtm>(threads[cpu].source));
    next.info[kEtmHeaderWords + 1] = cpu;
    all.info.insert(all.info.end(), next.info.begin() + kEtmHeaderWords, next.info.end());
    ++all.info[1];
    if (next.arch == "aarch64") all.arch = next.arch;
  }
  return all;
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

/// The records of a thread that go before its trace.
std::string sideband_of(const RawThread& thread, const Record& id, const Event& event, u64 aux_flags) {
  ByteWriter records;
  const auto end_kernel_record = [&] {
    put_sample_id(records, event.attr, id);
    records.end_record();
  };
  const auto map = [&](const RawMapping& mapping) {
    records.begin_record(PERF_RECORD_MMAP, PERF_RECORD_MISC_USER);
    records.put(id.pid, id.tid, mapping.address, mapping.size, mapping.offset).text(mapping.path);
    end_kernel_record();
  };
  if (!thread.name.empty()) {
    records.begin_record(PERF_RECORD_COMM).put(id.pid, id.tid).text(thread.name);
    end_kernel_record();
  }
  map({std::string(kRawMemory), 0, kNever});
  for (const RawMapping& mapping : thread.mappings) map(mapping);
  for (size_t part = 0; part <= thread.breaks.size(); ++part) {
    const u64 begin = part != 0 ? thread.breaks[part - 1] : 0;
    const u64 end = part != thread.breaks.size() ? thread.breaks[part] : thread.trace.size();
    records.begin_record(PERF_RECORD_AUX).put(begin, end - begin, aux_flags);
    end_kernel_record();
  }
  return records.str();
}

u64 padding_after(Bytes trace) { return -trace.size() % 8; }

}  // namespace

bool is_m_profile(const RawEtm& etm) {
  const bool v3 = etm.protocol == RawEtm::Protocol::EtmV3OrPtm;
  const etm::Protocol protocol = v3                                        ? v3_protocol_of(etm.idr0)
                                 : etm.protocol == RawEtm::Protocol::EtmV4 ? etm::Protocol::EtmV4
                                                                           : etm::Protocol::Ete;
  return etm::Unit{.protocol = protocol, .idr0 = etm.idr0, .idr2 = etm.idr2}.is_m_profile();
}

void write_raw_recording(std::span<const RawThread> threads, const std::function<void(std::string_view)>& write) {
  const Tracer tracer = describe_tracers(threads);
  Event event = event_of(tracer);
  if (threads.size() > 1) event.attr.sample_type |= PERF_SAMPLE_CPU;  // an AUX record then tells whose unit it is

  ByteWriter info;
  info.begin_record(kAuxtraceInfo).put(u64{tracer.type});
  for (const u64 word : tracer.info) info.put(word);
  info.end_record();

  std::vector<std::string> before_trace;
  AuxIndex index;
  u64 data_size = info.str().size();
  for (const RawThread& thread : threads) {
    const i32 number = static_cast<i32>(before_trace.size());
    Record id;
    id.pid = id.tid = (thread.name.empty() ? kThread : kFirstNamedThread) + number;
    id.cpu = number;
    ByteWriter records;
    records.append(sideband_of(thread, id, event, tracer.aux_flags));
    index.add({data_size + records.str().size(), kRecordHeaderSize + sizeof(Auxtrace)});
    const u64 padded = thread.trace.size() + padding_after(thread.trace);
    const Auxtrace buffer{.size = padded, .queue = static_cast<u32>(number), .tid = id.tid};
    records.begin_record(kAuxtrace).put(buffer).end_record();
    data_size += before_trace.emplace_back(records.str()).size() + padded;
  }

  const FileFrame frame({event},
                        {{kFeatureArch, ByteWriter().sized_text(tracer.arch).vector()},
                         {kFeatureCpuid, ByteWriter().sized_text(tracer.cpuid).vector()}},
                        index);
  write(frame.head(data_size) + info.str());
  for (size_t number = 0; number < threads.size(); ++number) {
    const Bytes trace = threads[number].trace;
    write(before_trace[number]);
    write({reinterpret_cast<const char*>(trace.data()), trace.size()});
    write(std::string(padding_after(trace), '\0'));
  }
  write(frame.tail(data_size));
}

std::string wrap_raw_trace(Bytes trace, const RawTrace& raw) {
  constexpr size_t kRoomAfterTrace = 4096;
  RawThread thread{.trace = trace, .mappings = raw.mappings};
  std::visit([&](const auto& source) { thread.source = source; }, raw.source);
  std::string file;
  write_raw_recording({&thread, 1}, [&](std::string_view bytes) {
    if (bytes.size() > file.capacity()) file.reserve(file.size() + bytes.size() + kRoomAfterTrace);
    file.append(bytes);
  });
  return file;
}

}  // namespace ptdecode
