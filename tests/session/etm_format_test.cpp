// How CoreSight and BTS recordings become queues. Exceptions and BTS records decode with no code at all.
#include <gmock/gmock.h>

#include "session/health.h"
#include "session/session.h"
#include "tests/support/etm_scenario.h"
#include "tests/support/recording_builder.h"

namespace ptdecode::test {
namespace {

using namespace v4;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;
using Words = std::vector<u64>;
using Lines = std::vector<std::string>;

constexpr u64 kRaw = 0x100;
constexpr u64 kV4Magic = 0x4040404040404040;

Words v4_block(u64 cpu, u32 config = 0, u64 version = 1) {
  const etm::Unit u = unit(config);
  Words words{kV4Magic, cpu, 7, u.config, 0x10 + 2 * cpu, u.idr0, u.idr1, u.idr2, 0, 0};
  if (version == 0) words.erase(words.begin() + 2);
  return words;
}

/// Tracing begins at `address`, and is interrupted at once.
std::vector<u8> visit(u64 address, u32 tid = 1, const std::string& stamp = "") {
  return from_hex(v4::sync() + trace_on(address, tid) + stamp + exception(kIrq, address));
}

/// Frames of one source, padded with Ignore packets.
std::vector<u8> framed(u8 id, std::vector<u8> trace) {
  trace.resize((trace.size() + 13) / 14 * 14, 0x70);
  std::vector<u8> frames;
  for (auto next = trace.begin(); next != trace.end();) {
    u8 flags = 0;
    frames.push_back(id << 1 | 1);
    for (unsigned byte = 1; byte < 15; ++byte, ++next) {
      if (byte % 2 == 0) flags |= (*next & 1) << byte / 2;
      frames.push_back(byte % 2 == 0 ? *next & 0xfe : *next);
    }
    frames.push_back(flags);
  }
  return frames;
}

std::vector<u8> operator+(std::vector<u8> first, const std::vector<u8>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

class Formats : public testing::Test {
 protected:
  void drain(const std::vector<u8>& trace, u64 flags = 0) { recording_.aux(0, trace.size(), flags).trace(trace); }

  const TraceFormat& open() {
    data_ = recording_.open();
    binaries_ = std::make_unique<Binaries>(*data_, SearchPaths{});
    timeline_ = std::make_unique<Timeline>(*data_, *binaries_);
    const bool bts = data_->aux_info() && data_->aux_info()->type == perf_file::kAuxIntelBts;
    format_ = bts ? make_bts_format(*data_, *timeline_) : make_etm_format(*data_, *timeline_);
    return *format_;
  }

  /// A line for each queue, without trace ends and errors.
  Lines decode(Show show = {}, const char* itrace = "b") {
    Lines queues;
    for (const Queue& queue : open().queues({parse_itrace(itrace)})) {
      queues.push_back(fmt::format("cpu {}:", queue.cpu));
      for (const std::string& line : flow_lines(*queue.decoder, show)) {
        if (!line.ends_with("end") && !line.starts_with("error")) queues.back() += " " + line + ";";
      }
    }
    return queues;
  }

  /// Those of all queues.
  Lines errors() {
    Lines lines;
    for (const Queue& queue : open().queues({})) {
      for (const std::string& line : flow_lines(*queue.decoder)) {
        if (line.starts_with("error")) lines.push_back(line);
      }
    }
    return lines;
  }

  RecordingBuilder recording_;
  std::unique_ptr<PerfData> data_;
  std::unique_ptr<Binaries> binaries_;
  std::unique_ptr<Timeline> timeline_;
  std::unique_ptr<TraceFormat> format_;
};

TEST_F(Formats, ASharedSinkHoldsTheTraceOfSparseCpus) {
  recording_.coresight({}, 0, {v4_block(2), v4_block(5)}).cpu(5).at(10);
  drain(framed(0x14, visit(0x2000)) + framed(0x1a, visit(0x5000)));
  EXPECT_THAT(decode(), ElementsAre("cpu 2: 0 => 2000 begin;", "cpu 5: 0 => 5000 begin;"));
  EXPECT_THAT(lines_of(format_->troubles()), IsEmpty());
}

TEST_F(Formats, HeaderVersion0) {
  recording_.coresight({}, 0, {v4_block(0, 0, 0), v4_block(1, 0, 0)}, 0).at(10);
  drain(framed(0x12, visit(0x1000)));
  EXPECT_THAT(decode(), ElementsAre("cpu 1: 0 => 1000 begin;"));
}

TEST_F(Formats, HardwareIdsAreGivenOutForEachSink) {
  recording_.coresight({}, 0, {v4_block(0), v4_block(1)}, 2).at(10);
  for (const u64 cpu : {0, 1}) {
    recording_.cpu(cpu).record(21, 0, ByteWriter().put(u64{1} << 56 | (0x77 + cpu) << 8 | 1));
    drain(framed(1, visit(0x1000 * (cpu + 1))));
  }
  EXPECT_THAT(decode(), ElementsAre("cpu 0: 0 => 1000 begin;", "cpu 1: 0 => 2000 begin;"));
}

TEST_F(Formats, EachAuxRecordOfABufferIsDecodedAlone) {
  const std::vector<u8> first = visit(0x1000) + from_hex("9d00");  // it would swallow the next A-Sync
  const std::vector<u8> second = visit(0x2000);
  recording_.coresight({}, 0, {v4_block(3)}).cpu(3).at(10).aux(0, first.size(), kRaw);
  recording_.at(20).aux(first.size(), second.size(), kRaw).trace(first + second);
  EXPECT_THAT(decode(), ElementsAre("cpu 3: 0 => 1000 begin; 0 => 2000 begin;"));
}

TEST_F(Formats, TraceWhoseAuxRecordIsLostStillDecodes) {
  recording_.coresight({}, 0, {v4_block(0)}).at(10).trace(framed(0x10, visit(0x1000)));
  EXPECT_THAT(decode(), ElementsAre("cpu 0: 0 => 1000 begin;"));
}

TEST_F(Formats, ASnapshotsAuxRecordsGiveTheirEnds) {
  const auto trace = [](u64 address) { return framed(0x10, visit(address)); };
  const u64 size = trace(0).size();
  recording_.coresight({.snapshot = true}, 0, {v4_block(0)});
  for (u64 i = 1; i <= 5; ++i) recording_.at(10 * i).aux(i * size, size, PERF_AUX_FLAG_OVERWRITE);
  recording_.trace(trace(0x1000) + trace(0x2000), 0).trace(trace(0x2000) + trace(0x3000), size);
  recording_.trace(trace(0x5000), 4 * size);
  EXPECT_THAT(decode(), ElementsAre("cpu 0: 0 => 1000 begin; 0 => 2000 begin; 0 => 3000 begin; gap; 0 => 5000 begin;"));
}

TEST_F(Formats, ARecordThatASnapshotCutsDecodesFromItsNextSync) {
  const std::vector<u8> trace = framed(0x10, visit(0x1000)) + framed(0x10, visit(0x2000));
  recording_.coresight({.snapshot = true}, 0, {v4_block(0)}).at(10);
  recording_.aux(trace.size(), trace.size(), PERF_AUX_FLAG_OVERWRITE).trace(Bytes(trace).subspan(8), 8);
  EXPECT_THAT(errors(), ElementsAre(HasSubstr("Lost trace data")));
  EXPECT_THAT(decode(), ElementsAre("cpu 0: 0 => 2000 begin;"));
}

TEST_F(Formats, TraceThatTrbeLostAtAWrapIsOneError) {
  const std::vector<u8> first = visit(0x1000);
  const std::vector<u8> second = from_hex("f7f6") + visit(0x2000);
  recording_.coresight({}, 0, {v4_block(0)}).at(10).aux(0, first.size(), kRaw | PERF_AUX_FLAG_COLLISION);
  recording_.at(20).aux(first.size(), second.size(), kRaw).trace(first + second);
  EXPECT_THAT(errors(), ElementsAre(HasSubstr("Lost trace data")));
  EXPECT_THAT(decode(), ElementsAre("cpu 0: 0 => 1000 begin; gap; 0 => 2000 begin;"));
}

TEST_F(Formats, FramesBeforeTheFirstIdAreReported) {
  recording_.coresight({}, 0, {v4_block(0)}).at(10);
  drain(std::vector<u8>(16, 0) + std::vector<u8>(16, 0xf6) + framed(0x10, visit(0x1000)));
  EXPECT_THAT(decode(), ElementsAre("cpu 0: 0 => 1000 begin;"));
  ASSERT_EQ(format_->troubles().size(), 1);
  EXPECT_THAT(format_->troubles()[0].cause, HasSubstr("15 bytes of CoreSight trace that come before any trace id"));
}

Words without_context_ids(Words block) {
  block[3] &= ~u64{kContextId};
  return block;
}

TEST_F(Formats, WithoutContextIdsTheSidebandTellsWhoRanOnAnotherCpu) {
  recording_.coresight({}, 0, {without_context_ids(v4_block(0)), without_context_ids(v4_block(1))});
  recording_.cpu(0).thread(7).at(10).itrace_start().cpu(1).thread(8).at(20).itrace_start().at(30);
  drain(framed(0x10, visit(0x1000)) + framed(0x12, visit(0x2000)));
  EXPECT_THAT(decode({.tasks = true}),
              ElementsAre("cpu 0: task 7/7; 0 => 1000 begin;", "cpu 1: task 8/8; 0 => 2000 begin;"));
  EXPECT_THAT(format_->troubles(), IsEmpty());
}

TEST_F(Formats, WithoutContextIdsOnlyTimeTellsThreadsOfOneCpuApart) {
  for (const u32 config : {u32{kTimestamps}, 0U}) {
    recording_ = {};
    recording_.coresight({}, 0, {without_context_ids(v4_block(0, config))});
    recording_.thread(7).at(100).itrace_start().thread(8).at(300).switch_in().at(900);
    drain(visit(0x1000, 1, timestamp(200)) + visit(0x2000, 1, timestamp(400)), kRaw);
    EXPECT_THAT(decode({.tasks = true}),
                ElementsAre(config != 0 ? "cpu 0: task 7/7; 0 => 1000 begin; task 8/8; 0 => 2000 begin;"
                                        : "cpu 0: task 8/8; 0 => 1000 begin; 0 => 2000 begin;"));
    EXPECT_EQ(std::ranges::count(format_->troubles(), Trouble::Kind::Guess, &Trouble::kind), config != 0 ? 0 : 1);
  }
}

TEST_F(Formats, SyncBytesInFramesAreABarrierOrAreReported) {
  recording_.coresight({}, 0, {v4_block(0)}).at(10);
  drain(framed(0x10, visit(0x1000)) + from_hex("ffffff7f ffffff7f ffffff7f ffffff7f") + framed(0x10, visit(0x2000)) +
        from_hex("ffffff7f 00000000 00000000 0000ffff"));
  EXPECT_THAT(decode(), ElementsAre("cpu 0: 0 => 1000 begin; gap; 0 => 2000 begin;"));
  EXPECT_THAT(lines_of(format_->troubles()), ElementsAre(HasSubstr("ids that no cpu has (0x7f)")));
}

TEST_F(Formats, TimestampsAreShownUnlessIgnored) {
  recording_.coresight({}, 0, {v4_block(0, kTimestamps), v4_block(1, kTimestamps)}).at(100).itrace_start().at(900);
  drain(framed(0x10, visit(0x1000, 1, timestamp(300))) + framed(0x12, visit(0x2000, 1, timestamp(200))));
  EXPECT_THAT(decode({.times = true}), ElementsAre("cpu 0: @300; 0 => 1000 begin;", "cpu 1: @200; 0 => 2000 begin;"));
  EXPECT_EQ(format_->merge_tick({}, 0), 100);
  EXPECT_THAT(lines_of(format_->troubles()), IsEmpty());
  EXPECT_THAT(decode({.times = true}, "Zb"), ElementsAre("cpu 0: 0 => 1000 begin;", "cpu 1: 0 => 2000 begin;"));
  EXPECT_FALSE(format_->traits(parse_itrace("Z")).timed);
}

TEST_F(Formats, TimestampsOfAnotherClockAreNamedAsSuch) {
  recording_.coresight({}, 0, {v4_block(0, kTimestamps)}).at(100).itrace_start().at(900);
  drain(visit(0x1000, 1, timestamp(70000)), kRaw);
  EXPECT_THAT(decode({.times = true}), ElementsAre("cpu 0: @70000; 0 => 1000 begin;"));
  EXPECT_THAT(lines_of(format_->troubles()), ElementsAre(HasSubstr("not from perf's clock")));
  EXPECT_EQ(format_->merge_tick({}, 0), 0);
  EXPECT_EQ(format_->merge_tick(parse_itrace("T"), 0), 100);
}

TEST_F(Formats, ACounterThatIsOffGivesNoTime) {
  recording_.coresight({}, 0, {v4_block(0, kTimestamps)}).at(100);
  drain(visit(0x1000, 1, timestamp(0)), kRaw);
  EXPECT_FALSE(open().traits({}).timed);
}

TEST_F(Formats, AThreadsTraceHasTimestampsAndMovesBetweenUnits) {
  recording_.coresight({.per_cpu = false, .timed = false}, 0, {v4_block(0, kTimestamps), v4_block(1, kTimestamps)});
  const auto first = framed(0x12, visit(0x1000, 99, timestamp(5)));  // a thread id from another pid namespace
  const auto second = framed(0x10, visit(0x2000, 99, timestamp(6)));
  recording_.thread(7).comm("demo").aux(0, first.size()).aux(first.size(), second.size()).trace(first + second);
  EXPECT_THAT(decode({.times = true, .tasks = true}),
              ElementsAre("cpu -1: @5; task 7/7; 0 => 1000 begin; @6; 0 => 2000 begin;"));
}

TEST_F(Formats, MissingTraceIsReported) {
  recording_.coresight({}, 0, {v4_block(0)}).at(10).aux(0, 4096);
  EXPECT_THAT(decode(), IsEmpty());
  EXPECT_THAT(lines_of(format_->troubles()), ElementsAre(HasSubstr("4096 bytes of trace that the file lacks")));
}

TEST_F(Formats, PacketsAreListed) {
  recording_.coresight({}, 0, {v4_block(0)}).at(10);
  drain(visit(0x1000), kRaw);
  std::string text;
  open().dump_packets([&](std::string_view lines) { text += lines; });
  EXPECT_THAT(text, HasSubstr("bytes of ETMv4"));
  EXPECT_THAT(text, HasSubstr("  0000000e  I_TRACE_ON"));
}

TEST_F(Formats, CoreSightSettingsThatAreCutShortAreRefused) {
  Words block = v4_block(0);
  block.pop_back();
  recording_.coresight({}, 0, {block}).at(10).itrace_start();
  EXPECT_THAT([&] { open(); }, ThrowsMessage<std::runtime_error>(HasSubstr("cut short")));
}

TEST_F(Formats, BtsSettingsThatAreAWordShortAreRefused) {
  recording_.event("intel_bts", 8, 0).aux_info(perf_file::kAuxIntelBts, {8, 0, 1, 0, 1}).at(10).itrace_start();
  EXPECT_THAT([&] { open(); }, ThrowsMessage<std::runtime_error>(HasSubstr("cut short")));
}

/// BTS records from each address to the next one up.
std::vector<u8> branches(std::initializer_list<u64> sources) {
  std::string digits;
  for (const u64 from : sources) digits += little_endian(from, 8) + little_endian(from + 1, 8) + little_endian(0, 8);
  return from_hex(digits);
}

TEST_F(Formats, BtsSnapshotsLoseTheirOverlap) {
  recording_.intel_bts({.per_cpu = false, .timed = false, .snapshot = true}).comm("demo");
  recording_.trace(branches({1, 3})).trace(branches({3, 5})).trace(branches({7}));
  EXPECT_THAT(decode(), ElementsAre("cpu -1: 1 => 2; 3 => 4; 5 => 6; gap; 7 => 8;"));
}

TEST_F(Formats, AMissingBtsBufferIsAnError) {
  recording_.intel_bts({.per_cpu = false, .timed = false}).comm("demo").trace(branches({1})).trace(branches({7}), 240);
  EXPECT_THAT(errors(), testing::Contains(HasSubstr("Lost trace data")));
  EXPECT_THAT(decode(), ElementsAre("cpu -1: 1 => 2; gap; 7 => 8;"));
  ASSERT_EQ(format_->troubles().size(), 1);
  EXPECT_THAT(format_->troubles()[0].cause, HasSubstr("216 bytes of trace that the file lacks"));
}

TEST_F(Formats, ACpusBtsBufferIsSplitByThread) {
  recording_.intel_bts({}).cpu(2).thread(7).at(10).comm("a").aux(0, 24).thread(8).at(20).comm("b").aux(24, 48);
  recording_.trace(branches({1, 3, 5}));
  EXPECT_THAT(decode({.tasks = true}), ElementsAre("cpu 2: task 7/7; 1 => 2; task 8/8; 3 => 4; 5 => 6;"));
}

}  // namespace
}  // namespace ptdecode::test
