#include "ptdecode/check.h"

#include <gmock/gmock.h>

#include "analysis/check/verify.h"
#include "output/text/json.h"
#include "tests/sim/truth_reader.h"
#include "tests/support/corpus.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"
#include "tests/support/pt_packets.h"
#include "tests/support/recording_builder.h"

namespace ptdecode::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

constexpr char kDemo[] = PTDECODE_SOURCE "/testdata/demo";

Trace open_demo(const std::string& name, const std::string& symfs = std::string(kDemo) + "/symfs") {
  return Trace::open(std::string(kDemo) + "/" + name, {.symfs = symfs});
}

Outcome run_check(const std::string& recording, const std::string& symfs, const char* option = "-f") {
  return run({PTDECODE_TOOL, "check", recording, "--symfs", symfs, option});
}

class CheckCorpus : public testing::TestWithParam<std::string> {};

TEST_P(CheckCorpus, CountsWhatRanAndAgreesWithTheReference) {
  const sim::Truth truth = sim::load_truth(GetParam());
  const Trace trace = open_case(GetParam());
  const CheckResult result = check(trace, {.verify = true});
  std::string text;
  write_check_text(result, [&](std::string_view piece) { text += piece; });
  SCOPED_TRACE(text);
  EXPECT_EQ(result.recording.format, truth.format);
  EXPECT_THAT(text, Not(HasSubstr("Disagreement")));
  EXPECT_EQ(is_whole(trace.troubles()), result.ok());
  if (truth.damaged || truth.events.contains("overflows") || truth.events.contains("truncations")) {
    EXPECT_FALSE(result.ok());
  } else if (truth.format == "intel_bts") {
    EXPECT_TRUE(result.ok());
    EXPECT_THAT(text, HasSubstr("no reference decoder for Intel BTS"));
  } else {
    EXPECT_EQ(result.ok(), !truth.events.contains("collisions") && !truth.events.contains("cut_records"));
    EXPECT_EQ(result.instructions, truth.instructions);
    EXPECT_THAT(text, HasSubstr("agrees on " + std::to_string(truth.instructions) + " instructions"));
  }
}

INSTANTIATE_TEST_SUITE_P(Corpus, CheckCorpus, testing::ValuesIn(sim::list_cases()));

TEST(Check, NamesAMissingBinary) {
  const TempDir empty;
  for (const char* name : {"perf.data", "bts.data", "coresight.data"}) {
    const CheckResult result = check(open_demo(name, empty.path()));
    EXPECT_FALSE(result.ok());
    ASSERT_EQ(result.binaries.size(), 1) << name;
    const CheckResult::Binary& binary = result.binaries[0];
    EXPECT_THAT(binary.name, HasSubstr("/opt/demo/raytrace"));
    EXPECT_EQ(binary.wanted_build_id.size(), 40);
    EXPECT_THAT(binary.tried, Contains(empty.path().string() + binary.name));
    EXPECT_GT(binary.lost_bytes, result.trace_bytes / 2) << name;
    EXPECT_THAT(binary.remedy, HasSubstr("--symfs"));
  }
}

TEST(Check, GivesBothBuildIdsOfAnotherBuild) {
  const TempDir symfs;
  const std::string other = std::string(kDemo) + "/symfs/opt/demo/raytrace-a64";
  write_file(symfs / "opt/demo/raytrace", read_file(other));
  const CheckResult result = check(open_demo("perf.data", symfs.path()));
  ASSERT_EQ(result.binaries.size(), 1);
  EXPECT_EQ(result.binaries[0].found_build_id, open_binary(other)->build_id());
  EXPECT_EQ(result.binaries[0].wanted_build_id,
            open_binary(std::string(kDemo) + "/symfs/opt/demo/raytrace")->build_id());
}

TEST(Check, ExitsByWhatDecodes) {
  const TempDir folder;
  const std::string recording = std::string(kDemo) + "/perf.data";
  const std::string symfs = std::string(kDemo) + "/symfs";
  EXPECT_EQ(run_check(recording, symfs).status, 0);
  EXPECT_EQ(run_check(recording, folder.path()).status, 1);
  EXPECT_EQ(run_check(folder / "none", symfs).status, 2);

  const std::string whole = read_file(recording);
  write_file(folder / "cut", whole.substr(0, whole.size() / 2));
  const Outcome cut = run_check(folder / "cut", symfs);
  EXPECT_EQ(cut.status, 1);
  EXPECT_THAT(cut.out, HasSubstr("cut short"));

  write_file(folder / "plain", RecordingBuilder().event("cycles", 0, 0).comm("a").file());
  const Outcome plain = run_check(folder / "plain", symfs);
  EXPECT_EQ(plain.status, 1);
  EXPECT_THAT(plain.out, HasSubstr("nothing to decode"));
}

TEST(Check, KeepsNamesTextAndJsonToVersion1) {
  const TempDir folder;
  RecordingBuilder recording;
  recording.intel_pt().thread(7).at(100).mmap(0x1000, 0x1000, "/a\x1b[2J\"\n").itrace_start();
  recording.record(PERF_RECORD_LOST, 0, ByteWriter().put(u64{100}, u64{3}));
  recording.at(900).trace(PtPackets().sync(0, 200).pge(0x1000).tnt("TT").pgd().bytes());
  write_file(folder / "perf.data", recording.file());
  EXPECT_THAT(run_check(folder / "perf.data", "/none").out, AllOf(HasSubstr("/a\\x1b[2J"), Not(HasSubstr("\x1b"))));
  EXPECT_EQ(Json::parse(run_check(folder / "perf.data", "/none", "--json").out),
            Json::parse(read_file(PTDECODE_SOURCE "/testdata/formats/check-v1.json")));
}

/// Decodes as another decoder does, but with a fault.
class FaultyDecoder final : public ChunkDecoder {
 public:
  enum class Fault { WrongBlock, FalseError, EarlyEnd };

  FaultyDecoder(std::unique_ptr<ChunkDecoder> decoder, Fault fault) : decoder_(std::move(decoder)), fault_(fault) {}

  size_t chunk_count() const override { return fault_ == Fault::EarlyEnd ? 1 : decoder_->chunk_count(); }
  u64 start_tick(size_t chunk) const override { return decoder_->start_tick(chunk); }

  bool decode(size_t chunk, const Seam* entry, FlowBuilder& builder, Flow& flow) const override {
    const bool decoded = decoder_->decode(chunk, entry, builder, flow);
    if (chunk != 1) return decoded;
    if (fault_ == Fault::WrongBlock) {
      Edge* edge = flow.edges.end() - 1;
      while (edge[0].block() == edge[-1].block()) --edge;
      edge[0] = edge[-1];
    } else {
      Mark error = flow.marks.front();
      error.kind = MarkKind::Error;
      error.payload = static_cast<u64>(ErrorCode::Mismatch);
      flow.marks.insert(flow.marks.begin() + 1, error);
    }
    return decoded;
  }

 private:
  std::unique_ptr<ChunkDecoder> decoder_;
  Fault fault_;
};

CheckResult::Disagreement disagreement_with(const char* name, FaultyDecoder::Fault fault) {
  const Trace trace = open_demo(name);
  std::vector<Queue> queues = session_of(trace).format()->queues({.chunk_bytes = 4096});
  const auto largest = std::ranges::max_element(queues, {}, &Queue::bytes);
  largest->decoder = std::make_unique<FaultyDecoder>(std::move(largest->decoder), fault);
  CheckResult result = check(trace);
  EXPECT_TRUE(result.ok());
  const CheckResult::Verification verification = verify(session_of(trace), queues);
  result.verification = verification;
  EXPECT_FALSE(result.ok());
  CheckResult::Disagreement found = verification.disagreement.value_or(CheckResult::Disagreement{});
  EXPECT_EQ(found.queue, largest - queues.begin());
  EXPECT_LT(found.offset, largest->bytes / 2);
  return found;
}

TEST(Verify, FindsAWrongBlock) {
  for (const char* name : {"perf.data", "coresight.data"}) {
    const CheckResult::Disagreement found = disagreement_with(name, FaultyDecoder::Fault::WrongBlock);
    EXPECT_TRUE(found.ours && found.theirs && found.ours != found.theirs) << name;
    EXPECT_GE(found.offset, 2048) << name;
  }
}

TEST(Verify, FindsAnEarlyEnd) {
  for (const char* name : {"perf.data", "coresight.data"}) {
    const CheckResult::Disagreement found = disagreement_with(name, FaultyDecoder::Fault::EarlyEnd);
    EXPECT_TRUE(!found.ours && found.theirs) << name;
  }
}

TEST(Verify, FindsAnErrorThatIsNone) {
  EXPECT_THAT(disagreement_with("perf.data", FaultyDecoder::Fault::FalseError).detail, HasSubstr("ptdecode stopped"));
}

/// Verifies `packets` on `code`, which lies at 0x1000 and is entered at 0x1002.
CheckResult::Verification verified(const std::string& code, const PtPackets& packets) {
  const TempDir folder;
  write_file(folder / "code", "MZ" + code);
  RecordingBuilder recording;
  recording.intel_pt().thread(7).at(100).mmap(0x1000, 2 + code.size(), "/code").itrace_start();
  write_file(folder / "perf.data", recording.at(900).trace(packets.bytes()).file());
  const CheckResult result = check(Trace::open(folder / "perf.data", {.symfs = folder.path()}), {.verify = true});
  EXPECT_TRUE(result.ok());
  return result.verification.value_or(CheckResult::Verification{});
}

TEST(Verify, FollowsReturnsThatGoElsewhere) {
  using namespace std::string_literals;
  // 1002: call 1009; jmp *%rax; 1009: call 100f; int3; 100f: FOUR BYTES; ret, to 1014; 1014: ret, compressed
  const auto code = [](const std::string& four) { return "\xe8\2\0\0\0\xff\xe0\xe8\1\0\0\0\xcc"s + four + "\xc3\xc3"; };
  PtPackets packets;
  packets.sync(0, 200).pge(0x1002).tip(0x1014).tnt("T").pgd();

  const CheckResult::Verification retpoline = verified(code("\x48\x89\x04\x24"), packets);  // mov %rax,(%rsp)
  EXPECT_EQ(retpoline.agreed_instructions, 6);
  EXPECT_THAT(retpoline.unverified, ElementsAre());
  const CheckResult::Verification other = verified(code("\x48\x87\x04\x24"), packets);  // xchg %rax,(%rsp)
  EXPECT_THAT(other.unverified, ElementsAre(HasSubstr("abandoned call")));
}

TEST(Verify, DoesNotCompareOpenCsdWithItself) {
  const Trace trace = open_demo("coresight.data");
  std::vector<Queue> queues = queues_to_verify(session_of(trace));
  for (Queue& queue : queues) queue.by_second_decoder = true;
  const CheckResult::Verification verification = verify(session_of(trace), queues);
  EXPECT_EQ(verification.decoder, "");
  EXPECT_EQ(verification.agreed_instructions, 0);
  EXPECT_THAT(verification.unverified, ElementsAre(HasSubstr("only OpenCSD")));
}

TEST(Verify, SaysWhatFollowsAPacketThatLibiptLacks) {
  constexpr char kEventData[] = "0253 00 0000000000000000";
  const std::string code = "\x74\xfe\xff\xe0";  // 1: jz 1b; jmp *%rax
  EXPECT_THAT(
      verified(code, PtPackets().sync(0, 200).pge(0x1002).tnt("TT").raw(kEventData).tnt("TTTN").pgd()).unverified,
      ElementsAre(HasSubstr("a packet that libipt does not know")));
}

}  // namespace
}  // namespace ptdecode::test
