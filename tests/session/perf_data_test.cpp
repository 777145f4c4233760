#include "session/perfdata/perf_data.h"

#include <gmock/gmock.h>
#include <unistd.h>
#include <zstd.h>

#include "session/limits.h"
#include "session/perfdata/record_store.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"
#include "tests/support/recording_builder.h"
#include "tests/support/recording_summary.h"

namespace ptdecode::test {
namespace {

using namespace perf_file;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::string refusal_of_path(const std::string& path) {
  try {
    PerfData::open(path);
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return "";
}

std::string zstd(std::string_view bytes) {
  std::string packed(ZSTD_compressBound(bytes.size()), '\0');
  packed.resize(ZSTD_compress(packed.data(), packed.size(), bytes.data(), bytes.size(), 1));
  return packed;
}

std::string text_of(Bytes bytes) { return {bytes.begin(), bytes.end()}; }

TEST(PerfData, ReadsEventsFeaturesRecordsAndTrace) {
  const auto recording = typical_recording().file();
  const auto data = PerfData::from_memory(bytes_of(recording));
  EXPECT_THAT(data->warnings(), IsEmpty());
  ASSERT_EQ(data->events().size(), 2U);
  EXPECT_EQ(data->events()[0].name, "intel_pt//u");
  EXPECT_THAT(data->events()[1].ids, ElementsAre(101));
  EXPECT_EQ(data->features().cpuid, "GenuineIntel,6,94,3");
  ASSERT_EQ(data->features().build_ids.size(), 1U);
  EXPECT_THAT(data->features().build_ids[0].id, ElementsAre(1, 2, 3));
  EXPECT_EQ(data->aux_info()->type, kAuxIntelPt);

  const Record comm = data->record(0);
  EXPECT_EQ(comm.type, PERF_RECORD_COMM);
  EXPECT_EQ(std::tuple(comm.event, comm.pid, comm.tid, comm.cpu, comm.time), std::tuple(1, 7, 8, 0, 10U));
  EXPECT_EQ(recording.substr(comm.file_offset + 8, comm.body.size()), text_of(comm.body));
  ASSERT_EQ(data->aux_buffers().size(), 4U);
  EXPECT_EQ(data->aux_buffers()[1].cpu, 1);
  EXPECT_EQ(trace_of(*data, data->aux_buffers()[1]), std::string(512, 'b'));
  EXPECT_EQ(data->user_record(0).type, kTimeConv);
}

TEST(PerfData, PerfReadsWhatTheBuilderWrites) {
  const TempDir folder;
  write_file(folder / "file", typical_recording().file());
  write_file(folder / "pipe", typical_recording().pipe());
  for (const char* command : {"perf script -i file \"$@\"", "cat pipe | perf script -i - \"$@\""}) {
    const Outcome perf = run({"sh", "-c", "cd " + folder.path().string() + "; " + command, "sh", "--no-itrace",
                              "--show-mmap-events", "-F", "comm,tid"});
    EXPECT_THAT(perf.out, testing::ContainsRegex("demo +8 PERF_RECORD_MMAP2 7/8: .0x1000.* /bin/demo")) << perf.err;
  }
}

TEST(PerfData, OrdersRecordsByTimeAndUntimedOnesAsPerfDeliversThem) {
  RecordingBuilder recording;
  recording.intel_pt().at(30).comm("d").at(20).comm("b").at(20).comm("c").at(0).comm("a").round();
  recording.at(50).comm("f").round().at(0).comm("e");
  const auto data = recording.open();
  std::string names;
  std::vector<u64> times;
  for (size_t number = 0; number < data->record_count(); ++number) {
    names += static_cast<char>(data->record(number).body[8]);
    times.push_back(data->record_time(number));
  }
  EXPECT_EQ(names, "abcdef");
  EXPECT_THAT(times, ElementsAre(0, 20, 20, 30, 30, 50));
}

TEST(PerfData, FindsEventsByIdWithoutIdentifier) {
  constexpr u64 kType = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_CPU;
  RecordingBuilder recording;
  recording.event("a", 0, 0, kType).event("b", 0, 1, kType).at(5).cpu(3).comm("x").sample({.ip = 9});
  const auto data = recording.open();
  for (size_t number : {0, 1}) {
    const Record record = data->record(number);
    EXPECT_EQ(std::tuple(record.event, record.id, record.cpu, record.time), std::tuple(1, 101U, 3, 5U));
  }
}

TEST(PerfData, ReadsASampleWithEveryField) {
  RecordingBuilder recording;
  recording.event("all", 0, 0, (PERF_SAMPLE_MAX - 1) & ~u64{PERF_SAMPLE_WEIGHT_STRUCT});
  recording.attr().read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID | PERF_FORMAT_TOTAL_TIME_ENABLED;
  recording.attr().branch_sample_type = PERF_SAMPLE_BRANCH_HW_INDEX;
  recording.attr().sample_regs_user = 0b101;
  recording.attr().sample_regs_intr = 0b1;
  ByteWriter body;
  const auto words = [&](std::initializer_list<u64> values) {
    for (const u64 value : values) body.put(value);
  };
  words({100, 0x1234, 7, 50, 0xadd, 100, 100, 2, 1000});  // up to the period
  words({2, 0, 1, 100, 1, 101});                          // two counters
  words({1, 0xc0de});                                     // call chain
  body.put(u32{4}).append("raw!");
  words({1, kNever, 0xf, 0x7, 0});  // branch stack
  words({2, 11, 12, 8, 0, 8});      // user registers and stack
  words({21, 22, 23, 2, 13});       // weight, source, transaction, registers
  words({24, 0, 4096, 8192});       // physical address, cgroup, page sizes
  body.put(u64{8}).append("auxbytes");
  const auto data = recording.record(PERF_RECORD_SAMPLE, 0, body).open();

  ASSERT_EQ(data->record_count(), 1U);
  const SampleFields fields = data->sample_fields(data->record(0));
  EXPECT_EQ(std::tuple(fields.ip, fields.addr, fields.period), std::tuple(0x1234U, 0xaddU, 1000U));
  EXPECT_EQ(ByteReader(fields.call_chain).read<u64>(), 0xc0deU);
  EXPECT_EQ(text_of(fields.raw), "raw!");
  EXPECT_EQ(ByteReader(fields.branch_stack).read<u64>(), 0xfU);
  EXPECT_EQ(std::tuple(fields.user_registers.size(), fields.registers.size()), std::tuple(24U, 16U));
  EXPECT_EQ(std::tuple(fields.weight, fields.physical_address, fields.code_page_size), std::tuple(21U, 24U, 8192U));
  EXPECT_EQ(text_of(fields.aux), "auxbytes");
}

RecordingBuilder aux_samples() {
  RecordingBuilder recording;
  recording.intel_pt().event("cycles", 0, 0, RecordingBuilder::kSampleType | PERF_SAMPLE_AUX).thread(7, 8).cpu(2);
  return recording;
}

TEST(PerfData, AuxSamplesBecomeBuffersThatKnowTheirRecords) {
  const TempDir folder;
  RecordingBuilder recording = aux_samples();
  recording.at(20).sample({.aux = bytes_of("second..")}).at(10).sample({.aux = bytes_of("first...")}).sample({});
  write_file(folder / "perf.data", recording.file());
  const auto data = PerfData::open(folder / "perf.data");
  ASSERT_EQ(data->aux_buffers().size(), 2U);
  const AuxBuffer& buffer = data->aux_buffers()[0];
  EXPECT_EQ(std::tuple(buffer.record, buffer.cpu, buffer.pid, buffer.tid), std::tuple(2U, 2, 7, 8));
  EXPECT_EQ(trace_of(*data, buffer), "second..");
  EXPECT_EQ(text_of(data->sample_fields(data->record(0)).aux), "first...");
}

TEST(PerfData, ReadsBothKindsOfCompressedRecordCutAnywhere) {
  RecordingBuilder plain = aux_samples();
  const size_t start = plain.records().str().size();
  for (u64 time = 1; time < 50; ++time) plain.at(time).comm("demo").sample({.aux = bytes_of(std::to_string(time))});
  const std::string packed = zstd(plain.records().str().substr(start));

  for (const u32 type : {kCompressed, kCompressed2}) {
    RecordingBuilder recording = aux_samples();
    for (size_t at = 0; at < packed.size(); at += 37) {
      const std::string piece = packed.substr(at, 37);
      ByteWriter body;
      recording.record(type, 0, type == kCompressed ? body.append(piece) : body.put(u64{piece.size()}).text(piece));
    }
    EXPECT_EQ(summary(*recording.open()), summary(*plain.open()));
  }
}

TEST(PerfData, ExpandsTheTraceThatSimpleperfCompressed) {
  const std::string trace(5000, 't');
  for (const size_t cut : {0, 3}) {
    RecordingBuilder recording;
    recording.coresight({}, 0, {}).record(kCompressed, 0, ByteWriter().append(zstd("")));
    std::string packed = zstd(trace);
    packed.resize(packed.size() - cut);
    recording.record(kAuxtrace, 0, ByteWriter().put(Auxtrace{.size = packed.size()})).records().append(packed);
    const auto data = recording.at(10).comm("after").open();
    EXPECT_EQ(data->record_count(), 1);
    ASSERT_EQ(data->aux_buffers().size(), cut == 0 ? 1 : 0);
    EXPECT_EQ(is_whole(data->troubles()), cut == 0);
    for (const AuxBuffer& buffer : data->aux_buffers()) {
      std::vector<u8> bytes(buffer.size);
      data->source().read(buffer.file_offset, bytes);
      EXPECT_EQ(text_of(bytes), trace);
    }
  }
}

TEST(PerfData, EveryFormOfARecordingReadsTheSame) {
  const TempDir folder;
  const std::string file = typical_recording().file();
  const std::string expected = summary(*typical_recording().open());
  write_file(folder / "pipe", typical_recording().pipe());
  write_file(folder / "zstd", zstd(file.substr(0, 100)) + zstd(file.substr(100)));
  write_file(folder / "folder/data", file);
  write_file(folder / "gzip", run({"gzip", "-c", folder / "folder/data"}).out);
  for (const char* name : {"pipe", "zstd", "gzip", "folder"}) {
    EXPECT_EQ(summary(*PerfData::open(folder / name)), expected) << name;
  }
  EXPECT_EQ(summary(*PerfData::from_memory(bytes_of(zstd(file)))), expected);
}

TEST(PerfData, ReadsAPipeOnStandardInput) {
  int ends[2];
  ASSERT_EQ(pipe(ends), 0);
  const std::string bytes = typical_recording().pipe();
  ASSERT_EQ(write(ends[1], bytes.data(), bytes.size()), static_cast<ssize_t>(bytes.size()));
  close(ends[1]);
  dup2(ends[0], STDIN_FILENO);
  close(ends[0]);
  EXPECT_EQ(summary(*PerfData::open("-")), summary(*typical_recording().open()));
}

TEST(PerfData, MergesTheFilesOfADirectory) {
  const TempDir folder;
  RecordingBuilder recording;
  write_file(folder / "data", recording.intel_pt().at(2).comm("b").file());
  recording.records().clear();
  write_file(folder / "data.0", recording.at(3).comm("c").trace(bytes_of("in part0")).records().str());
  recording.records().clear();
  write_file(folder / "data.1", recording.at(1).comm("a").records().str());
  const auto data = PerfData::open(folder.path());
  ASSERT_EQ(data->record_count(), 3U);
  EXPECT_EQ(data->record(0).body[8], 'a');
  EXPECT_EQ(data->record(2).body[8], 'c');
  EXPECT_EQ(trace_of(*data, data->aux_buffers().at(0)), "in part0");
}

TEST(PerfData, NamesTheMissingPartsOfADirectory) {
  const TempDir folder;
  RecordingBuilder recording;
  write_file(folder / "data", recording.intel_pt().feature(kFeatureDirFormat, ByteWriter().put(u64{1})).file());
  recording.records().clear();
  write_file(folder / "data.1", recording.comm("a").records().str());
  write_file(folder / "data.1.old", "no part");
  const auto data = PerfData::open(folder.path());
  EXPECT_EQ(data->record_count(), 1U);
  EXPECT_THAT(data->warnings(), testing::ElementsAre(testing::HasSubstr("data.0")));
  EXPECT_FALSE(is_whole(PerfData::open(folder / "data")->troubles()));
}

TEST(PerfData, KnowsWhenPerfMissesTheNamesInAPipe) {
  RecordingBuilder recording;
  const auto named = recording.intel_pt().open();
  EXPECT_EQ(named->events()[0].perf_name_size, 0U);

  ByteWriter pipe;  // as perf 4.14 writes it
  pipe.put(kMagic, kPipeHeaderSize).begin_record(kHeaderFeature).put(u64{kFeatureEventDesc});
  pipe.append(named->feature_section(kFeatureEventDesc)).align().end_record();
  pipe.begin_record(kHeaderAttr).put(named->events()[0].attr, named->events()[0].ids[0]).end_record();
  const auto data = PerfData::from_memory(pipe.bytes());
  EXPECT_EQ(data->events()[0].name, "intel_pt//u");
  EXPECT_EQ(data->events()[0].perf_name_size, std::strlen("unknown attr type: 8"));
}

TEST(PerfData, KeepsAnAuxIndexForEveryForm) {
  const std::string file = typical_recording().file();
  const auto data = PerfData::from_memory(bytes_of(file));
  const std::vector<u8> stored = data->aux_index().encode();
  EXPECT_EQ(data->aux_index().entries().size(), 4U);
  EXPECT_EQ(data->stored_aux_index().value_or(AuxIndex()).encode(), stored);
  const Bytes as_simpleperf = Bytes(stored).subspan(sizeof(u64));
  EXPECT_EQ(AuxIndex::parse(as_simpleperf).value_or(AuxIndex()).encode(), stored);
  EXPECT_FALSE(AuxIndex::parse(Bytes(stored).first(24)));

  const std::string pipe = typical_recording().pipe();
  EXPECT_EQ(PerfData::from_memory(bytes_of(pipe))->aux_index().entries().size(), 4U);
}

TEST(PerfData, MergesDeferredCallChains) {
  constexpr u64 kDeferred = -u64{640};
  RecordingBuilder recording;
  recording.event("cycles", 0, 0, RecordingBuilder::kSampleType | PERF_SAMPLE_CALLCHAIN);
  const auto sample = [&](u64 time, i32 tid, u64 cookie) {
    const std::vector<u64> chain{PERF_CONTEXT_KERNEL, time, kDeferred, cookie};
    recording.at(time).thread(tid).sample({.call_chain = bytes_of<u64>(chain)});
  };
  const auto frames = [&](u64 time, i32 tid, u64 cookie, u64 address) {
    recording.at(time).thread(tid).record(kCallchainDeferred, 0,
                                          ByteWriter().put(cookie, u64{2}, u64{PERF_CONTEXT_USER}, address));
  };
  sample(1, 7, 50);
  sample(2, 8, 50);  // another thread's cookie
  sample(3, 7, 50);
  frames(4, 8, 50, 0x800);
  frames(5, 7, 50, 0x700);
  sample(6, 7, 50);  // the cookie comes again
  frames(7, 7, 50, 0x777);
  sample(8, 7, 51);  // the recording ends first
  const auto data = recording.open();
  std::vector<u64> outermost;
  for (size_t number = 0; number < data->record_count(); ++number) {
    const SampleFields fields = data->sample_fields(data->record(number));
    if (!fields.call_chain.empty()) outermost.push_back(load<u64>(fields.call_chain.last(sizeof(u64)).data()));
  }
  EXPECT_THAT(outermost, testing::ElementsAre(0x700, 0x800, 0x700, 0x777, 8));
  EXPECT_THAT(data->warnings(), testing::ElementsAre(testing::HasSubstr("1 samples lack their user frames")));
}

TEST(RecordStore, GivesBackMoreRecordsThanItKeepsInMemory) {
  constexpr u64 kCount = 3000;
  const auto body_of = [](u64 number) {
    return std::string(8 + number * 8 % 4096 + (number == 7 ? 60000 : 0), static_cast<char>(number));
  };
  ByteWriter file;
  std::vector<u64> offsets;
  for (u64 number = 0; number < kCount; ++number) {
    offsets.push_back(file.str().size());
    file.begin_record(PERF_RECORD_SAMPLE).append(body_of(number)).end_record();
  }
  for (const auto add : {&RecordStore::refer, &RecordStore::spill}) {
    Storage storage;
    storage.add_memory(file.bytes());
    RecordStore store(storage);
    for (u64 number = 0; number < kCount; ++number) {
      (store.*add)({PERF_RECORD_SAMPLE, 0, bytes_of(body_of(number)), offsets[number]}, kCount - number);
    }
    store.finish();
    std::vector<Record> records;  // each must outlast the reading of all others
    for (u64 number = kCount; number-- != 0;) records.push_back(store.record(number));
    for (u64 number = 0; number < kCount; ++number) {
      EXPECT_EQ(records[number].file_offset, offsets[number]);
      EXPECT_TRUE(std::ranges::equal(records[number].body, bytes_of(body_of(number)))) << number;
    }
  }
}

TEST(PerfData, SkipsWhatANewerRecorderAdds) {
  RecordingBuilder recording;
  recording.intel_pt().feature(130, ByteWriter().text("new")).record(120, 0, ByteWriter().put(u64{1}));
  recording.record(50, 0, ByteWriter().put(u64{1})).comm("demo");
  std::string file = recording.file();

  // The only attr grows by 32 bytes, at the end of the file.
  auto header = load<Header>(bytes_of(file).data());
  const std::string entry = file.substr(header.attrs.offset, header.attr_size);
  header.attr_size += 32;
  header.attrs = {file.size(), header.attr_size};
  file += entry.substr(0, sizeof(perf_event_attr)) + std::string(32, '\xff') + entry.substr(sizeof(perf_event_attr));
  std::memcpy(file.data(), &header, sizeof header);

  const auto data = PerfData::from_memory(bytes_of(file));
  EXPECT_EQ(summary(*data), summary(*recording.open()));
  EXPECT_THAT(data->warnings(), IsEmpty());
  EXPECT_EQ(data->record_type(1), PERF_RECORD_COMM);
  EXPECT_EQ(ByteReader(data->feature_section(130)).text(8), "new");
}

TEST(PerfData, NamesEventsThatHaveNoDescription) {
  RecordingBuilder recording;
  recording.intel_pt().event("", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK).event("", PERF_TYPE_HARDWARE, 0);
  recording.attr().precise_ip = 2;
  recording.event("", PERF_TYPE_HW_CACHE, 0x10000).event("", PERF_TYPE_RAW, 0x1c2).event("", 99, 0);
  const auto data = recording.open();
  std::vector<std::string> names;
  for (const Event& event : data->events()) names.push_back(event.name);
  EXPECT_THAT(names, ElementsAre("intel_pt//u", "cpu-clock", "cycles:pp", "L1-dcache-load-misses", "raw 0x1c2",
                                 "unknown attr type: 99"));
}

TEST(PerfData, ReadsTheConversionOfAShortCounter) {
  RecordingBuilder recording;
  recording.event("a", 0, 0).record(kTimeConv, 0,
                                    ByteWriter().put(u64{1}, u64{4}, u64{9}, u64{0x100}, u64{0xff}, u64{0x101}));
  EXPECT_EQ(recording.open()->time_conversion()->to_ns(0x1201), 9U + 0x101 * 2);
}

TEST(PerfData, KeepsTheTraceOfTheHighestCpuWhenAnotherIsOffline) {
  RecordingBuilder recording;
  recording.intel_pt().feature(kFeatureCpuCount, ByteWriter().put(u32{4}, u32{3})).cpu(3).trace(bytes_of("last cpu"));
  const auto data = recording.open();
  EXPECT_EQ(data->features().cpus_available, 4U);
  EXPECT_EQ(data->aux_buffers().at(0).cpu, 3);
}

TEST(PerfData, AuxInfoEndsWithItsRecord) {
  RecordingBuilder recording;
  recording.event("intel_bts//", 8, 0).aux_info(kAuxIntelBts, {8, 0, 1, 0, 1}).comm("next");
  EXPECT_EQ(recording.open()->aux_info()->priv.size(), 5 * sizeof(u64));
}

TEST(PerfData, RefusesWhatIsNoRecordingInOneLine) {
  const TempDir folder;
  const auto refusal = [&](const std::string& contents) {
    write_file(folder / "input", contents);
    return refusal_of_path(folder / "input");
  };
  EXPECT_EQ(refusal(""), (folder / "input").string() + ": the file is empty");
  EXPECT_THAT(refusal("This is no recording."), HasSubstr("not a perf.data"));
  EXPECT_THAT(refusal(zstd("This is no recording.")), HasSubstr("not a perf.data"));
  EXPECT_THAT(refusal("2ELIFREP" + std::string(200, '\0')), HasSubstr("big-endian"));
  EXPECT_THAT(refusal(typical_recording().file().substr(0, 150)), HasSubstr("cut short"));
  EXPECT_THAT(refusal_of_path(folder / "absent"), HasSubstr("absent: No such file"));
  EXPECT_THAT(refusal_of_path(folder.path()), HasSubstr("no recording in it"));
  EXPECT_THAT(refusal_of_path("/dev/zero"), HasSubstr("not a perf.data"));

  EXPECT_THAT(refusal(typical_recording().feature(kFeatureCpuCount, ByteWriter().put(u64{kMaxCpus + 1})).file()),
              HasSubstr("65536 cpus, the limit"));
  const std::string zeros = zstd(std::string(1 << 22, '\0'));
  std::string bomb;
  while (bomb.size() < 40 * zeros.size()) bomb += zeros;
  EXPECT_THAT(refusal(typical_recording().record(kCompressed, 0, ByteWriter().append(bomb)).file()),
              HasSubstr("2000 times, the limit"));
}

TEST(PerfData, TraceDoesNotBecomeResident) {
  const auto resident_pages = [] {
    const std::string statm = run({"cat", "/proc/" + std::to_string(getpid()) + "/statm"}).out;
    return std::stol(statm.substr(statm.find(' ')));
  };
  constexpr u64 kBufferSize = u64{1} << 30;
  const TempDir folder;
  RecordingBuilder recording;
  const std::string start = recording.intel_pt().record(kAuxtrace, 0, ByteWriter().put(Auxtrace{kBufferSize})).pipe();
  write_file(folder / "sparse", start);
  std::filesystem::resize_file(folder / "sparse", start.size() + kBufferSize);

  const long before = resident_pages();
  const auto data = PerfData::open(folder / "sparse");
  EXPECT_EQ(data->aux_buffers().at(0).size, kBufferSize);
  std::vector<u8> block(1 << 16);
  for (u64 at = 0; at < kBufferSize; at += 1 << 20) data->source().read(at, block);
  EXPECT_LT(resident_pages() - before, 2048);
}

}  // namespace
}  // namespace ptdecode::test
