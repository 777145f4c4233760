// Builds the bytes of a perf.data for a scenario:
//
//   RecordingBuilder recording;
//   recording.intel_pt().thread(7).cpu(0);
//   recording.at(100).comm("demo").mmap(0x1000, 0x1000, "/bin/demo").itrace_start();
//   recording.at(900).aux(0, packets.size()).trace(packets).exit();
//   const auto data = recording.open();
#pragma once

#include <memory>

#include "session/perfdata/format.h"
#include "session/perfdata/writer.h"

namespace ptdecode::test {

class RecordingBuilder {
 public:
  static constexpr u32 kTracerType = 8;
  static constexpr u64 kSampleType =
      PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;

  /// Bits of the config of intel_pt.
  enum PtConfig : u64 { kPt = 1, kCyc = 2, kMtc = 1 << 9, kTsc = 1 << 10, kNoRetComp = 1 << 11, kBranch = 1 << 13 };

  /// How a trace was recorded. Without `per_cpu`, records have no cpu; without `timed`, no time.
  struct Mode {
    bool per_cpu = true;
    bool timed = true;
    bool snapshot = false;
    bool kernel = false;
    u64 switches = 2;  ///< PT: 0 none, 1 sched_switch samples, 2 per-task records, 3 cpu-wide records
  };

  /// Each adds the event that traces and its AUXTRACE_INFO. One tick is one nanosecond.
  RecordingBuilder& intel_pt() { return intel_pt(Mode{}); }
  RecordingBuilder& intel_pt(Mode mode, u64 config = kPt | kTsc | kBranch);
  RecordingBuilder& intel_bts(Mode mode);

  /// `units` holds the words of each cpu's block, starting with its magic number.
  RecordingBuilder& coresight(Mode mode, u64 config, const std::vector<std::vector<u64>>& units, u64 version = 1);

  /// Adds an event, with the id 100 + its index, and makes it that of the records that follow.
  RecordingBuilder& event(std::string name, u32 type, u64 config, u64 sample_type = kSampleType);
  RecordingBuilder& use_event(size_t index);

  /// Of the current event, which must have no records yet if their layout is to change.
  perf_event_attr& attr() { return events_.at(current_.event).attr; }
  std::vector<u64>& ids() { return events_.at(current_.event).ids; }

  /// These set the sample id of the records that follow, and whom they are about.
  RecordingBuilder& at(u64 time);
  RecordingBuilder& cpu(i32 cpu);
  RecordingBuilder& thread(i32 pid, i32 tid);
  RecordingBuilder& thread(i32 pid) { return thread(pid, pid); }

  RecordingBuilder& comm(std::string_view name, u16 misc = 0);
  RecordingBuilder& exec(std::string_view name) { return comm(name, PERF_RECORD_MISC_COMM_EXEC); }
  RecordingBuilder& mmap(u64 start, u64 size, std::string_view path, u64 offset = 0, Bytes build_id = {});
  RecordingBuilder& kernel_mmap(u64 start, u64 size, std::string_view path, u64 offset = 0);
  RecordingBuilder& fork(i32 child_pid, i32 child_tid, u16 misc = 0);
  RecordingBuilder& exit();
  RecordingBuilder& itrace_start();
  RecordingBuilder& switch_in();
  RecordingBuilder& switch_out();
  RecordingBuilder& switch_cpu_wide(bool out, i32 other_pid, i32 other_tid);
  RecordingBuilder& ksymbol(u64 address, u32 size, std::string_view name, bool unregister = false);
  RecordingBuilder& text_poke(u64 address, Bytes old_bytes, Bytes new_bytes);
  RecordingBuilder& aux(u64 offset, u64 size, u64 flags = 0);

  /// Has the fields up to the period, the call chain, raw data, the branch stack and AUX data, as the attr asks.
  RecordingBuilder& sample(const SampleFields& fields);

  /// An AUXTRACE record of the current cpu or, without one, thread. It follows the last of its queue in the ring,
  /// unless `offset` says otherwise, and its reference is the current time.
  RecordingBuilder& trace(Bytes bytes, u64 offset = kNever);

  RecordingBuilder& aux_info(u32 type, const std::vector<u64>& words);
  RecordingBuilder& time_conversion(u64 shift, u64 mult, u64 zero);
  RecordingBuilder& round() { return record(perf_file::kFinishedRound, 0, {}); }

  /// Any record. Those of the kernel get a sample id.
  RecordingBuilder& record(u32 type, u16 misc, const ByteWriter& body);

  RecordingBuilder& feature(u32 bit, const ByteWriter& section);
  RecordingBuilder& text_feature(u32 bit, std::string_view text) { return feature(bit, ByteWriter().sized_text(text)); }
  RecordingBuilder& build_id(const BuildIdEntry& entry);

  /// The records so far, to compress or to move to another file.
  ByteWriter& records() { return records_; }

  std::string file() const;
  std::string pipe() const;

  /// Reads `file()` from memory, which this builder then holds.
  std::unique_ptr<PerfData> open();

 private:
  RecordingBuilder& tracer(std::string name, Mode mode, u64 config, const char* arch);

  std::vector<Event> events_;
  std::map<u32, std::vector<u8>> features_;
  std::vector<BuildIdEntry> build_ids_;
  ByteWriter records_;
  Record current_{.pid = 1, .tid = 1, .cpu = 0};
  std::map<std::pair<i32, i32>, perf_file::Auxtrace> queues_;  ///< by cpu and thread: the next buffer's place
  AuxIndex traces_;                                            ///< the AUXTRACE records among `records_`
  std::vector<std::unique_ptr<std::string>> opened_;
};

}  // namespace ptdecode::test
