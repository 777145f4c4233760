// The shortcuts of the PT decoder change nothing: the hot loop, coarse times, and skipping trace.
#include <gtest/gtest.h>

#include <random>

#include "auxtrace/samples/period.h"
#include "decoder/pt/decoder.h"
#include "tests/support/pt_packets.h"

namespace ptdecode::test {
namespace {

/// A flow without what depends on where chunks end.
struct Course {
  struct Moment {
    u64 instructions;
    u64 time;
    u64 value;   ///< the cycles, or the kind of mark
    i32 detail;  ///< whether the cycles are exact, or the thread

    bool operator==(const Moment&) const = default;
  };

  std::vector<Moment> stamps;
  std::vector<Moment> marks;
  std::vector<u64> sampled;  ///< by a time period
};

/// A loop that runs at an uneven pace, so that its cycles often carry the clock past the next MTC.
class FastPath : public testing::TestWithParam<int> {
 protected:
  static constexpr u64 kStart = 1'000'000;
  static constexpr u64 kPeriod = 2048;
  static constexpr u64 kTicksPerMtc = 400;

  FastPath() {
    context.map(0x1000, from_hex("7402"     // 1000 je 1004
                                 "9090"     // 1002 nop; nop
                                 "eb00"     // 1004 jmp 1006
                                 "75f8"     // 1006 jne 1000
                                 "ffe0"));  // 1008 jmp *rax
    config = {.cyc = GetParam() % 3 != 0,
              .cyc_threshold = GetParam() % 3 == 2,
              .ctc_numerator = kTicksPerMtc,
              .ctc_denominator = 1,
              .nonturbo_ratio = 20,
              .timed = true,
              .period_ticks = kPeriod};
    for (i32 tid = 2; tid < 6; ++tid) context.switch_to(tid, kStart + 40'000 * tid + random() % 1000);
    for (int round = 0; round < 4000; ++round) add_round(round);
  }

  void add_cycles() {
    if (config.cyc && (!config.cyc_threshold || random() % 3 == 0))
      trace.cyc(random() % 50 == 0 ? 5000 : random() % 70);
  }

  void add_round(int round) {
    if (round % 500 == 0) {
      trace.psb().tsc(kStart + crystal * kTicksPerMtc).tma(crystal, 0).cbr(30).mode(64).fup(0x1000).psbend();
    }
    if (random() % 6 == 0) {
      add_cycles();
      trace.mtc(crystal += 1 + random() % 2);
    }
    if (random() % 40 == 0) trace.fup(0x1000).pgd().mtc(++crystal).raw("0000").pge(0x1000);
    const bool leaves = random() % 4 == 0;
    add_cycles();
    trace.tnt(std::string(random() % 2 == 0 ? "T" : "N") + (leaves ? "N" : "T"));
    if (!leaves) return;
    add_cycles();
    trace.tip(0x1000);
  }

  std::unique_ptr<ChunkDecoder> decoder(u64 chunk_bytes) {
    source.emplace(trace.bytes());
    Stream stream(*source);
    stream.append({0, trace.bytes().size()});
    config.chunk_bytes = chunk_bytes;
    return pt::make_decoder(config, std::move(stream), context);
  }

  Course decode() {
    const std::unique_ptr<ChunkDecoder> chunks = decoder(5000);
    Course course;
    Period period = Period::of_ticks(kPeriod);
    Flow flow;
    std::shared_ptr<const Seam> entry;
    u64 instructions = 0;
    u64 cycles = 0;
    for (size_t chunk = 0; chunk < chunks->chunk_count(); ++chunk) {
      chunks->decode(chunk, entry.get(), builder, flow);
      entry = flow.exit;
      for (const Stamp& stamp : flow.stamps) {
        course.stamps.push_back(
            {instructions + stamp.instructions, stamp.time, cycles + stamp.cycles, static_cast<i32>(stamp.new_cycles)});
      }
      for (const Mark& mark : flow.marks) {
        const i32 tid = mark.kind == MarkKind::Context ? flow.layouts[mark.payload].task().tid : 0;
        if (mark.kind == MarkKind::End || &mark == flow.marks.data()) continue;
        course.marks.push_back({instructions + mark.instructions, mark.time, static_cast<u64>(mark.kind), tid});
      }
      period.begin(flow, cache.blocks());
      for (u64 due = period.next(); due != kNever; due = period.next()) course.sampled.push_back(instructions + due);
      instructions += flow.marks.back().instructions;
      cycles += flow.cycle_base_step;
    }
    return course;
  }

  std::mt19937 random{static_cast<unsigned>(GetParam())};
  MemoryContext context;
  pt::Config config;
  PtPackets trace;
  u16 crystal = 0;
  std::optional<MemorySource> source;
  BlockCache cache;
  FlowBuilder builder{cache};
};

TEST_P(FastPath, TheHotLoopTellsTheTimesAndCyclesThatTheInterpreterDoes) {
  config.count_cycles = true;
  config.hot_loop = false;
  const Course wanted = decode();
  config.hot_loop = true;
  const Course got = decode();
  ASSERT_GT(wanted.stamps.size(), 500);
  EXPECT_TRUE(got.stamps == wanted.stamps);
  EXPECT_TRUE(got.marks == wanted.marks);
  EXPECT_EQ(got.sampled, wanted.sampled);
}

TEST_P(FastPath, CoarseTimesKeepMarksAndPeriods) {
  const Course wanted = decode();
  config.coarse_times = true;
  const Course got = decode();
  ASSERT_GT(wanted.sampled.size(), 50);
  if (config.cyc) {
    EXPECT_LT(got.stamps.size(), wanted.stamps.size());
  }
  EXPECT_TRUE(got.marks == wanted.marks);
  EXPECT_EQ(got.sampled, wanted.sampled);
}

TEST_P(FastPath, AChunkAfterSkippedOnesHasTheTrueClock) {
  const std::unique_ptr<ChunkDecoder> chunks = decoder(1500);
  const auto times = [](const Flow& flow) {
    std::vector<u64> all;
    all.reserve(flow.stamps.size());
    for (const Stamp& stamp : flow.stamps) all.push_back(stamp.time);
    return all;
  };
  Flow flow;
  Flow sought;
  std::vector<std::shared_ptr<const Seam>> exits{nullptr};
  size_t compared = 0;
  for (size_t chunk = 0; chunk < chunks->chunk_count(); ++chunk) {
    chunks->decode(chunk, exits.back().get(), builder, flow);
    exits.push_back(flow.exit);
    if (chunk == 0 || !chunks->decode_after_skip(chunk, exits[random() % chunk].get(), builder, sought)) continue;
    EXPECT_EQ(times(sought), times(flow)) << "chunk " << chunk;
    ++compared;
  }
  EXPECT_GT(compared, 2);
}

INSTANTIATE_TEST_SUITE_P(Seeds, FastPath, testing::Range(0, 6));

}  // namespace
}  // namespace ptdecode::test
