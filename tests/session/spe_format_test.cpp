// Arm SPE on records that are written here: packets, headers, damage, threads.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "decoder/spe/sources.h"
#include "ptdecode/c_api.h"
#include "ptdecode/check.h"
#include "ptdecode/errors.h"
#include "ptdecode/samples.h"
#include "ptdecode/script.h"
#include "tests/support/flow_harness.h"
#include "tests/support/recording_builder.h"
#include "tests/support/samples.h"

namespace ptdecode::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Source = Operation::Source;

constexpr u64 kType = RecordingBuilder::kTracerType;
constexpr u64 kCpuMagic = 0x1010101010101010;
constexpr u64 kNeoverseN1 = 0x413fd0c1;
constexpr u64 kAmpereOneA = 0xc00fac40;

/// A record of a user's load, with `more` packets in hex. Without a time, it has an End packet.
std::string record(u64 pc, u64 time, std::string_view more = "") {
  ByteWriter out;
  out.put(u8{0xb0}, pc | u64{1} << 63).append(from_hex("4900 521600 980900")).append(from_hex(more));
  return std::string((time != 0 ? out.put(u8{0x71}, time) : out.put(u8{1})).str());
}

std::string hex(std::string_view digits) {
  const std::vector<u8> bytes = from_hex(digits);
  return {bytes.begin(), bytes.end()};
}

class Spe : public testing::Test {
 protected:
  void start(const std::vector<u64>& info = {kType, 1}) {
    recording.event("arm_spe_0", kType, 1).time_conversion(0, 1, 0).aux_info(perf_file::kAuxArmSpe, info);
    recording.thread(7).at(10).comm("demo");
  }

  /// One AUX record and its buffer.
  void add(const std::string& trace, u64 flags = 0) {
    recording.at(1'000'000).aux(written, trace.size(), flags).trace(bytes_of(trace), written);
    written += trace.size();
  }

  Trace open() {
    file = recording.file();
    return Trace::from_memory(std::as_bytes(std::span(file)));
  }

  std::vector<Operation> operations() {
    std::vector<Operation> all;
    for (const Sample& sample : Samples(open(), {.itrace = "i1i"})) all.push_back(*sample.operation);
    return all;
  }

  /// The pc of each operation, and the code of each error.
  std::vector<u64> items(u64 chunk_bytes = 0) {
    std::vector<u64> all;
    for (const WholeSample& sample : all_samples(open(), options_for("i1ie", chunk_bytes != 0 ? 2 : 1, chunk_bytes))) {
      all.push_back(sample.kind == SampleKind::Error ? sample.payload : sample.ip);
    }
    return all;
  }

  std::string script(const ScriptOptions& options) {
    std::string text;
    write_script(open(), options, [&](std::string_view piece) { text += piece; });
    return text;
  }

  static constexpr u64 kBadPacket = static_cast<u64>(ErrorCode::BadPacket);
  static constexpr u64 kLostData = static_cast<u64>(ErrorCode::LostData);

  RecordingBuilder recording;
  std::string file;
  u64 written = 0;
};

TEST_F(Spe, ReadsEveryPacket) {
  start();
  add(
      hex("4a03 6509000000 6401000000 b0 00100000 0080ffc0 00 72 8200000000000100 2098 3400 991200 9a0500 9f0100 "
          "b1 0020000000000080 b2 08000000 0080ff2a b3 0030000000000080 b4 0040000000000080 23b7 0100000000000000 "
          "2000 6701000000 73 0e00000000000000 71 6400000000000000"));
  const Operation expected{.pc = 0xffff800000001000,
                           .target = 0x2000,
                           .previous_target = 0x4000,
                           .data_address = 0xffff800000000008,
                           .physical_address = 0x3000,
                           .events = 0x1000000000082,
                           .timestamp = 100,
                           .context = 9,
                           .source_code = 14,
                           .total_latency = 0x34,
                           .issue_latency = 0x12,
                           .translation_latency = 5,
                           .parts = Operation::kNamedSource - 1,
                           .kind = Operation::Kind::Branch,
                           .subclass = 3,
                           .exception_level = 2,
                           .tag = 0x2a,
                           .non_secure = true};
  EXPECT_THAT(operations(), ElementsAre(expected));
  EXPECT_THAT(script({.itrace = "b", .format = ScriptOptions::Format::JsonLines}),
              HasSubstr(R"("operation":{"kind":"branch","subclass":3,"exception_level":2,"non_secure":true,)"
                        R"("event_bits":"0x1000000000082","events":["retired","mispredicted","bit_48"],)"
                        R"("total_latency":52,"issue_latency":18,"translation_latency":5,"target":"0x2000",)"
                        R"("previous_target":"0x4000","data_address":"0xffff800000000008","tag":42,)"
                        R"("physical_address":"0x3000","source_code":14,"context":9,"timestamp":"0x64"}})"));
}

TEST_F(Spe, EachCpuHasItsOwnSourceCodes) {
  // A longer header and longer blocks, as a later version might have.
  start({3,  5,         kType, 3, 99,          kCpuMagic, 0,    5,         kNeoverseN1, kType, 1024,      0,
         99, kCpuMagic, 1,     3, kAmpereOneA, kType,     1024, kCpuMagic, 2,           1,     0x610f0000});
  for (const i32 cpu : {0, 1, 2}) {
    const std::string trace = record(0x1000, 100 + cpu, "4308") + record(0x1000, 200 + cpu);
    recording.cpu(cpu).trace(bytes_of(trace));
  }
  std::vector<Source> sources;
  for (const Operation& operation : operations()) sources.push_back(operation.source);
  // An unknown cpu, and a load without the packet, go by the events.
  EXPECT_THAT(sources, ElementsAre(Source::L2, Source::L1, Source::L1, Source::L1, Source::L1, Source::L1));
}

TEST(SpeSources, FollowTheEventsOfAnUnknownCpu) {
  const auto source_of = [](u64 events) {
    Operation load{.events = events, .kind = Operation::Kind::Load};
    spe::find_source(load, nullptr);
    return load.source;
  };
  constexpr u64 kPastL1 = Operation::kL1dAccess | Operation::kL1dMiss;
  EXPECT_EQ(source_of(0), Source::Unknown);
  EXPECT_EQ(source_of(kPastL1), Source::Missed);
  EXPECT_EQ(source_of(kPastL1 | Operation::kL2dAccess), Source::L2);
  EXPECT_EQ(source_of(kPastL1 | Operation::kLlcAccess), Source::L3);
  EXPECT_EQ(source_of(kPastL1 | Operation::kLlcAccess | Operation::kLlcMiss), Source::Missed);
  EXPECT_EQ(source_of(kPastL1 | Operation::kRemoteAccess), Source::Remote);
}

TEST_F(Spe, RefusesAHeaderThatIsCutShort) {
  start({2, 4, kType, ~u64{0}, kCpuMagic, 0, 4, kNeoverseN1});
  EXPECT_THAT([&] { open(); }, testing::ThrowsMessage<BadInput>(HasSubstr("Arm SPE settings")));
}

TEST_F(Spe, LosesOnlyTheDamagedRecord) {
  start();
  add(record(0x1000, 100) + record(0x2000, 200, "ff") + record(0x3000, 300) + record(0x4000, 400).substr(0, 14) +
      record(0x5000, 500) + record(0x6000, 600).substr(0, 11));
  EXPECT_THAT(items(), ElementsAre(0x1000, kBadPacket, 0x3000, kBadPacket, 0x5000, kBadPacket));
  const CheckResult health = check(open());
  EXPECT_FALSE(health.ok());
  EXPECT_EQ(health.operations, 3);
  EXPECT_GT(health.lost_bytes, 0);
}

TEST_F(Spe, JoinsARecordAcrossBuffersButNotAcrossALoss) {
  start();
  const std::string split = record(0x1000, 100);
  add(split.substr(0, 13));
  add(split.substr(13) + record(0x2000, 200).substr(0, 12), PERF_AUX_FLAG_TRUNCATED);
  add(record(0x3000, 300), PERF_AUX_FLAG_COLLISION);
  written += 4096;
  add(record(0x4000, 400).substr(5) + record(0x5000, 500));
  EXPECT_THAT(items(), ElementsAre(0x1000, 0x3000, kLostData, 0x5000, kLostData));
  EXPECT_THAT(open().warnings(), Contains(HasSubstr("in 1 of 4 AUX records the cpu dropped samples")));
}

TEST_F(Spe, SnapshotsBeginAnywhereAndMayOverlap) {
  start();
  std::string ring;
  for (u64 n = 1; n <= 9; ++n) ring += record(n << 12, 100 * n);
  const size_t size = ring.size() / 9;
  recording.trace(bytes_of(ring.substr(4, 3 * size - 4)), 4);
  recording.trace(bytes_of(ring.substr(size + 9, 4 * size - 9)), 8);
  recording.trace(bytes_of(ring.substr(6 * size + 1)), 8);
  EXPECT_THAT(items(), ElementsAre(0x2000, 0x3000, 0x4000, 0x5000, 0x8000, 0x9000));
}

TEST_F(Spe, DamageGivesTheSameInChunksOfAnySize) {
  start();
  std::mt19937 random(1);
  std::string trace;
  for (u64 n = 1; n <= 2000; ++n)
    trace += record(4 * n, 100 + n, n % 7 == 0 ? "6507000000" : "") + std::string(n % 40, 0);
  for (int n = 0; n < 100; ++n) trace[random() % trace.size()] = static_cast<char>(random());
  add(trace);
  const std::vector<u64> whole = items();
  EXPECT_GT(whole.size(), 1950);
  EXPECT_THAT(whole, Contains(kBadPacket));
  for (const u64 chunk_bytes : {37, 600, 4096}) EXPECT_EQ(items(chunk_bytes), whole) << chunk_bytes;
}

TEST_F(Spe, SaysWhenThreadsAreAGuess) {
  start();
  add(record(0x1000, 100));
  EXPECT_THAT(open().warnings(), ElementsAre(HasSubstr("no thread ids")));
  recording.at(1'000'001).switch_in();
  EXPECT_THAT(open().warnings(), IsEmpty());
}

TEST_F(Spe, PeriodsCountRecordsAndStacksAreRefused) {
  start();
  for (u64 n = 1; n <= 6; ++n) add(record(n << 12, 100 * n, "6507000000"));
  const auto ips = [&](const char* itrace) { return script({.itrace = itrace, .fields = {"period,ip"}}); };
  EXPECT_EQ(ips("i3i"), "         3              3000\n         3              6000\n");
  EXPECT_EQ(ips("Ms5"), "         1              6000\n");
  EXPECT_EQ(ips("i1usg"), ips("i1i"));
  EXPECT_THAT([&] { script({.fields = {"+callindent"}}); },
              testing::ThrowsMessage<CannotAnswer>(HasSubstr("no control flow")));
}

TEST_F(Spe, ABranchStackHasTheBranchAndThePreviousTarget) {
  start();
  add(hex("b0 0010000000000080 4a01 52c200 980800 b4 000f000000000080 71 6400000000000000") +
      hex("b0 0410000000000080 4a0a 520200 980300 b1 0020000000000080 71 6500000000000000") + record(0x2000, 200));
  EXPECT_EQ(script({.itrace = "bl", .fields = {"pid,brstack"}}),
            "    7  0x1000/0x1004/MN/-/-/8/COND  0x0/0xf00/-/-/-/0/ \n    7  0x1004/0x2000/P/-/-/3/IND_CALL \n");
}

TEST_F(Spe, TheCInterfaceHasTheRecord) {
  start();
  add(record(0x1000, 100, "990400") + hex("ff"));
  open();
  ptdecode_trace* trace = ptdecode_open_memory(file.data(), file.size(), nullptr, nullptr);
  ptdecode_samples* samples = ptdecode_samples_new(trace, "Me", nullptr, nullptr);
  const ptdecode_sample* batch = nullptr;
  ptdecode_operation operation{};
  EXPECT_EQ(ptdecode_samples_next(samples, &batch, nullptr), 2);
  EXPECT_EQ(ptdecode_samples_operation(samples, 0, &operation, nullptr), 1);
  EXPECT_EQ(ptdecode_samples_operation(samples, 1, &operation, nullptr), 0);
  EXPECT_EQ(ptdecode_samples_operation(samples, 2, &operation, nullptr), -1);
  EXPECT_EQ(operation.kind, PTDECODE_OPERATION_LOAD);
  EXPECT_EQ(operation.source, PTDECODE_SOURCE_L1);
  EXPECT_EQ(operation.total_latency, 9);
  EXPECT_EQ(operation.issue_latency, 4);
  ptdecode_samples_free(samples);
  ptdecode_close(trace);
}

}  // namespace
}  // namespace ptdecode::test
