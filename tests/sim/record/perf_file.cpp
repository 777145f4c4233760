#include "tests/sim/record/perf_file.h"

#include <zstd.h>

#include <algorithm>
#include <memory>

namespace ptdecode::sim {
namespace {

enum UserRecord : uint32_t {
  kHeaderAttr = 64,
  kFinishedRound = 68,
  kIdIndex,
  kAuxtraceInfo,
  kAuxtrace,
  kThreadMap = 73,
  kCpuMap,
  kEventUpdate = 78,
  kTimeConv,
  kHeaderFeature,
  kCompressedRecords,
  kFinishedInit,
  kCompressedRecords2,
};

class PerfFile {
 public:
  PerfFile(const Settings& settings, Recorder& recorder, const Pmu& pmu)
      : settings_(settings),
        recorder_(recorder),
        pmu_(pmu),
        file_(create_file(fs::path(settings.out) / (settings.directory ? "perf.data/data" : "perf.data"))),
        random_(settings.seed) {}

  uint64_t write(const Features& features) {
    if (settings_.pipe) {
      write_pipe_layout(features);
    } else {
      write_file_layout(features);
    }
    file_.close();
    return index_.size() / 16;
  }

 private:
  void put(std::span<const uint8_t> bytes) {
    file_.write(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    offset_ += bytes.size();
  }
  void put(UserRecord type, const Bytes& body = {}) { put(make_record(type, 0, body)); }

  void write_file_layout(Features features) {
    constexpr uint64_t kHeaderSize = 104;
    Bytes ids;
    Bytes attrs;
    for (size_t i = 0; i < recorder_.events.size(); i++) {
      attrs.object(recorder_.events[i].attr).u64(kHeaderSize + ids.size()).u64(8 * recorder_.queues.size());
      ids.add(event_ids(recorder_, i));
    }
    put(Bytes().fill(kHeaderSize).add(ids).add(attrs));

    const uint64_t data_offset = offset_;
    write_data();
    const uint64_t data_size = offset_ - data_offset;

    features[kAuxtraceIndex].u64(index_.size() / 16).add(index_);
    uint64_t bitmap = 0;
    uint64_t section_offset = offset_ + 16 * features.size();
    for (const auto& [bit, section] : features) {
      put(Bytes().u64(section_offset).u64(section.size()));
      section_offset += section.size();
      bitmap |= uint64_t{1} << bit;
    }
    for (const auto& [bit, section] : features) put(section);

    file_.seekp(0);
    put(Bytes().chars("PERFILE2").u64(kHeaderSize).u64(sizeof(perf_event_attr) + 16));
    put(Bytes().u64(kHeaderSize + ids.size()).u64(attrs.size()).u64(data_offset).u64(data_size).fill(16).u64(bitmap));
  }

  void write_pipe_layout(const Features& features) {
    constexpr uint64_t kUpdateName = 2;
    const std::vector<Event>& events = recorder_.events;
    put(Bytes().chars("PERFILE2").u64(16));
    for (size_t i = 0; i < events.size(); i++)
      put(kHeaderAttr, Bytes().object(events[i].attr).add(event_ids(recorder_, i)));
    for (const auto& [bit, section] : features) put(kHeaderFeature, Bytes().u64(bit).add(section));
    put(kHeaderFeature, Bytes().u64(kLastFeature));
    for (size_t i = 0; i < events.size(); i++) {
      put(kEventUpdate, Bytes().u64(kUpdateName).u64(Recorder::event_id(i, 0)).text(events[i].name, 8));
    }
    write_data();
  }

  void write_data() {
    put(kTimeConv, pmu_.time_conv);
    write_id_index();
    if (!pmu_.auxtrace_info.empty()) put(kAuxtraceInfo, pmu_.auxtrace_info);
    write_maps();
    put(recorder_.synthesized);
    put(kFinishedInit);
    std::ranges::sort(recorder_.wakeups);
    for (uint64_t time : recorder_.wakeups) write_round(time);
  }

  void write_id_index() {
    Bytes index = Bytes().u64(recorder_.events.size() * recorder_.queues.size());
    for (size_t event = 0; event < recorder_.events.size(); event++) {
      for (size_t i = 0; i < recorder_.queues.size(); i++) {
        const Queue& queue = recorder_.queues[i];
        index.u64(Recorder::event_id(event, i)).u64(i).u64(queue.cpu);
        index.u64(recorder_.events[event].all_tasks ? -1 : queue.tid);
      }
    }
    put(kIdIndex, index);
  }

  void write_maps() {
    const size_t thread_count = settings_.per_thread ? recorder_.queues.size() : 1;
    const size_t cpu_count = settings_.per_thread ? 1 : recorder_.queues.size();
    Bytes threads = Bytes().u64(thread_count);
    for (size_t i = 0; i < thread_count; i++) threads.u64(recorder_.queues[i].tid).fill(16);
    put(kThreadMap, threads);
    Bytes cpus = Bytes().u16(0).u16(cpu_count);
    for (size_t i = 0; i < cpu_count; i++) cpus.u16(recorder_.queues[i].cpu);
    put(kCpuMap, cpus.pad(8));
  }

  void write_round(uint64_t time) {
    const uint64_t start = offset_;
    for (size_t i = 0; i < recorder_.queues.size(); i++) {
      std::deque<Queue::Record>& records = recorder_.queues[i].records;
      Bytes sideband;
      for (; !records.empty() && records.front().time <= time; records.pop_front()) sideband.add(records.front().bytes);
      if (settings_.zstd) {
        write_compressed(sideband);
      } else {
        put(sideband);
      }
      write_trace(i, time);
    }
    if (offset_ != start) put(kFinishedRound);
  }

  void write_trace(size_t index, uint64_t time) {
    Queue& queue = recorder_.queues[index];
    const auto readable = [&] { return !queue.chunks.empty() && queue.chunks.front().time <= time; };
    while (readable()) {
      Queue::Chunk chunk = queue.chunks.front();
      queue.chunks.pop_front();
      for (; !settings_.snapshot && readable(); queue.chunks.pop_front()) chunk.end = queue.chunks.front().end;
      uint64_t size = chunk.end - chunk.begin;
      if (size == 0) continue;
      if (random_.percent(settings_.damage)) size -= random_.below(size / 2 + 1);
      const uint64_t padded = align_up(size, 8);
      index_.u64(offset_).u64(48);
      put(kAuxtrace, Bytes().u64(padded).u64(chunk.begin).u64(time).u32(index).u32(queue.tid).u32(queue.cpu).u32(0));
      put(std::span(queue.trace).subspan(chunk.begin, size));
      put(Bytes().fill(padded - size));
    }
  }

  // One zstd stream runs through all the compressed records. Its input is cut without regard to record boundaries,
  // as happens where a ring buffer wraps.
  void write_compressed(std::span<const uint8_t> records) {
    while (!records.empty()) {
      ZSTD_inBuffer in{records.data(), std::min<size_t>(records.size(), 1000), 0};
      Bytes packed = Bytes().fill(4096);
      ZSTD_outBuffer out{packed.data(), packed.size(), 0};
      if (ZSTD_compressStream2(zstd_.get(), &out, &in, ZSTD_e_flush) != 0) fail("zstd failed");
      packed.resize(out.pos);
      if (settings_.zstd == 2) {
        put(kCompressedRecords2, Bytes().u64(packed.size()).add(packed).pad(8));
      } else {
        put(kCompressedRecords, packed);
      }
      records = records.subspan(in.size);
    }
  }

  const Settings& settings_;
  Recorder& recorder_;
  const Pmu& pmu_;
  std::ofstream file_;
  uint64_t offset_ = 0;
  Bytes index_;  // of the AUXTRACE records
  Random random_;
  std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> zstd_{ZSTD_createCCtx(), ZSTD_freeCCtx};
};

}  // namespace

uint64_t write_perf_data(const Settings& settings, Recorder& recorder, const Pmu& pmu, const Images& images) {
  Event& trace = recorder.events[0];
  trace.name = fmt::format("{}/{}/{}", pmu.name, pmu.terms, settings.traces_kernel() ? "" : "u");
  trace.attr.type = pmu.type;
  trace.attr.config = pmu.config;
  trace.attr.config2 = pmu.config2;
  return PerfFile(settings, recorder, pmu).write(describe_recording(settings, recorder, pmu, images));
}

}  // namespace ptdecode::sim
