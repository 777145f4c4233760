#include "tests/support/recording_builder.h"

#include <sys/mman.h>

namespace ptdecode::test {

using namespace perf_file;

RecordingBuilder& RecordingBuilder::event(std::string name, u32 type, u64 config, u64 sample_type) {
  Event event{.name = std::move(name), .ids = {100 + events_.size()}};
  event.attr.type = type;
  event.attr.config = config;
  event.attr.sample_period = 1;
  event.attr.sample_type = sample_type;
  event.attr.read_format = PERF_FORMAT_ID;
  event.attr.sample_id_all = 1;
  events_.push_back(event);
  return use_event(events_.size() - 1);
}

RecordingBuilder& RecordingBuilder::use_event(size_t index) {
  current_.event = static_cast<i32>(index);
  current_.id = events_.at(index).ids.front();
  return *this;
}

RecordingBuilder& RecordingBuilder::tracer(std::string name, Mode mode, u64 config, const char* arch) {
  const u64 absent = (mode.per_cpu ? 0 : u64{PERF_SAMPLE_CPU}) | (mode.timed ? 0 : u64{PERF_SAMPLE_TIME});
  event(std::move(name) + (mode.kernel ? "//" : "//u"), kTracerType, config, kSampleType & ~absent);
  attr().exclude_kernel = attr().exclude_hv = !mode.kernel;
  return cpu(mode.per_cpu ? 0 : -1).text_feature(kFeatureArch, arch).time_conversion(0, 1, 0);
}

RecordingBuilder& RecordingBuilder::intel_pt(Mode mode, u64 config) {
  tracer("intel_pt", mode, mode.timed ? config : config & ~u64{kTsc | kMtc}, "x86_64");
  attr().context_switch = mode.per_cpu && mode.switches >= 2;
  constexpr u64 kMtcPeriodBits = 0xf << 14;
  constexpr u64 kTscPerCtc = 100;
  constexpr u64 kNonTurboRatio = 30;
  return aux_info(kAuxIntelPt,
                  {kTracerType, 0, 1, 0, 1, kTsc, kNoRetComp, mode.per_cpu ? mode.switches : 0, mode.snapshot,
                   mode.per_cpu, kMtc, kMtcPeriodBits, kTscPerCtc, 1, kCyc, kNonTurboRatio, 0});
}

RecordingBuilder& RecordingBuilder::intel_bts(Mode mode) {
  return tracer("intel_bts", mode, 0, "x86_64").aux_info(kAuxIntelBts, {kTracerType, 0, 1, 0, 1, mode.snapshot});
}

RecordingBuilder& RecordingBuilder::coresight(Mode mode, u64 config, const std::vector<std::vector<u64>>& units,
                                              u64 version) {
  std::vector<u64> words{version, u64{kTracerType} << 32 | units.size(), mode.snapshot};
  for (const auto& unit : units) words.insert(words.end(), unit.begin(), unit.end());
  return tracer("cs_etm", mode, config, "aarch64").aux_info(kAuxCoreSight, words);
}

RecordingBuilder& RecordingBuilder::at(u64 time) {
  current_.time = time;
  return *this;
}

RecordingBuilder& RecordingBuilder::cpu(i32 cpu) {
  current_.cpu = cpu;
  return *this;
}

RecordingBuilder& RecordingBuilder::thread(i32 pid, i32 tid) {
  current_.pid = pid;
  current_.tid = tid;
  return *this;
}

RecordingBuilder& RecordingBuilder::record(u32 type, u16 misc, const ByteWriter& body) {
  records_.begin_record(type, misc).append(body.str());
  if (type < kFirstUserRecord && type != PERF_RECORD_SAMPLE) put_sample_id(records_, attr(), current_);
  records_.end_record();
  return *this;
}

RecordingBuilder& RecordingBuilder::comm(std::string_view name, u16 misc) {
  return record(PERF_RECORD_COMM, misc, ByteWriter().put(current_.pid, current_.tid).text(name));
}

RecordingBuilder& RecordingBuilder::mmap(u64 start, u64 size, std::string_view path, u64 offset, Bytes build_id) {
  std::array<u8, kLongestBuildId> id{};
  std::copy(build_id.begin(), build_id.end(), id.begin());
  ByteWriter body;
  body.put(current_.pid, current_.tid, start, size, offset, static_cast<u32>(build_id.size()), id);
  body.put(u32{PROT_READ | PROT_EXEC}, u32{MAP_PRIVATE}).text(path);
  return record(PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER | (build_id.empty() ? 0 : PERF_RECORD_MISC_MMAP_BUILD_ID),
                body);
}

RecordingBuilder& RecordingBuilder::kernel_mmap(u64 start, u64 size, std::string_view path, u64 offset) {
  return record(PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL, ByteWriter().put(-1, 0, start, size, offset).text(path));
}

RecordingBuilder& RecordingBuilder::fork(i32 child_pid, i32 child_tid, u16 misc) {
  return record(PERF_RECORD_FORK, misc,
                ByteWriter().put(child_pid, current_.pid, child_tid, current_.tid, current_.time));
}

RecordingBuilder& RecordingBuilder::exit() {
  return record(PERF_RECORD_EXIT, 0, ByteWriter().put(current_.pid, 1, current_.tid, 1, current_.time));
}

RecordingBuilder& RecordingBuilder::itrace_start() {
  return record(PERF_RECORD_ITRACE_START, 0, ByteWriter().put(current_.pid, current_.tid));
}

RecordingBuilder& RecordingBuilder::switch_in() { return record(PERF_RECORD_SWITCH, 0, {}); }
RecordingBuilder& RecordingBuilder::switch_out() { return record(PERF_RECORD_SWITCH, PERF_RECORD_MISC_SWITCH_OUT, {}); }

RecordingBuilder& RecordingBuilder::switch_cpu_wide(bool out, i32 other_pid, i32 other_tid) {
  return record(PERF_RECORD_SWITCH_CPU_WIDE, out ? PERF_RECORD_MISC_SWITCH_OUT : 0,
                ByteWriter().put(other_pid, other_tid));
}

RecordingBuilder& RecordingBuilder::ksymbol(u64 address, u32 size, std::string_view name, bool unregister) {
  const u16 flags = unregister ? PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER : 0;
  return record(PERF_RECORD_KSYMBOL, 0,
                ByteWriter().put(address, size, u16{PERF_RECORD_KSYMBOL_TYPE_OOL}, flags).text(name));
}

RecordingBuilder& RecordingBuilder::text_poke(u64 address, Bytes old_bytes, Bytes new_bytes) {
  ByteWriter body;
  body.put(address, static_cast<u16>(old_bytes.size()), static_cast<u16>(new_bytes.size()));
  return record(PERF_RECORD_TEXT_POKE, PERF_RECORD_MISC_KERNEL, body.append(old_bytes).append(new_bytes).align());
}

RecordingBuilder& RecordingBuilder::aux(u64 offset, u64 size, u64 flags) {
  return record(PERF_RECORD_AUX, 0, ByteWriter().put(offset, size, flags));
}

RecordingBuilder& RecordingBuilder::sample(const SampleFields& fields) {
  const auto has = [&](u64 bit) { return (attr().sample_type & bit) != 0; };
  ByteWriter body;
  put_sample_start(body, attr(), current_, fields);
  if (has(PERF_SAMPLE_CALLCHAIN)) body.put(u64{fields.call_chain.size() / sizeof(u64)}).append(fields.call_chain);
  if (has(PERF_SAMPLE_RAW)) body.put(static_cast<u32>((fields.raw.size() + 11) / 8 * 8 - 4)).append(fields.raw).align();
  if (has(PERF_SAMPLE_BRANCH_STACK)) {
    body.put(u64{fields.branch_stack.size() / sizeof(perf_branch_entry)});
    if ((attr().branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX) != 0) body.put(kNever);
    body.append(fields.branch_stack);
  }
  if (has(PERF_SAMPLE_AUX)) body.put(u64{(fields.aux.size() + 7) / 8 * 8}).append(fields.aux).align();
  return record(PERF_RECORD_SAMPLE, fields.ip >> 63 != 0 ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER, body);
}

RecordingBuilder& RecordingBuilder::trace(Bytes bytes, u64 offset) {
  const i32 tid = current_.cpu < 0 ? current_.tid : -1;
  const u32 queue = current_.cpu < 0 ? queues_.size() : current_.cpu;
  Auxtrace& next =
      queues_.try_emplace({current_.cpu, tid}, Auxtrace{.queue = queue, .tid = tid, .cpu = current_.cpu}).first->second;
  ByteWriter payload;
  payload.append(bytes).align();
  next.size = payload.str().size();
  next.reference = current_.time;
  if (offset != kNever) next.offset = offset;
  traces_.add({records_.str().size(), kRecordHeaderSize + sizeof next});
  record(kAuxtrace, 0, ByteWriter().put(next));
  records_.append(payload.str());
  next.offset += bytes.size();
  return *this;
}

RecordingBuilder& RecordingBuilder::aux_info(u32 type, const std::vector<u64>& words) {
  ByteWriter body;
  body.put(u64{type});
  for (const u64 word : words) body.put(word);
  return record(kAuxtraceInfo, 0, body);
}

RecordingBuilder& RecordingBuilder::time_conversion(u64 shift, u64 mult, u64 zero) {
  return record(kTimeConv, 0, ByteWriter().put(shift, mult, zero));
}

RecordingBuilder& RecordingBuilder::feature(u32 bit, const ByteWriter& section) {
  features_[bit] = section.vector();
  return *this;
}

RecordingBuilder& RecordingBuilder::build_id(const BuildIdEntry& entry) {
  build_ids_.push_back(entry);
  features_[kFeatureBuildId] = encode_build_ids(build_ids_);
  return *this;
}

std::string RecordingBuilder::file() const {
  const FileFrame frame(events_, features_, traces_);
  return frame.head(records_.str().size()) + records_.str() + frame.tail(records_.str().size());
}

std::string RecordingBuilder::pipe() const { return FileFrame(events_, features_).pipe_head() + records_.str(); }

std::unique_ptr<PerfData> RecordingBuilder::open() {
  opened_.push_back(std::make_unique<std::string>(file()));
  return PerfData::from_memory(bytes_of(*opened_.back()));
}

}  // namespace ptdecode::test
