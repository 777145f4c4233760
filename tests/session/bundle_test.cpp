#include "ptdecode/bundle.h"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <zstd.h>

#include <numeric>

#include "ptdecode/check.h"
#include "session/bundle/bundle.h"
#include "tests/sim/truth_reader.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"
#include "tests/support/recording_builder.h"

namespace ptdecode::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

constexpr char kFixture[] = PTDECODE_SOURCE "/testdata/formats/bundle-v1.tar.zst";
constexpr char kDemo[] = PTDECODE_SOURCE "/testdata/demo/perf.data";
constexpr char kDemoSymfs[] = PTDECODE_SOURCE "/testdata/demo/symfs";

std::string compressed(const std::string& bytes) {
  std::string packed(ZSTD_compressBound(bytes.size()), '\0');
  packed.resize(ZSTD_compress(packed.data(), packed.size(), bytes.data(), bytes.size(), 1));
  return packed;
}

/// A ustar member. `size` is what its header claims, if not 0.
std::string member(const std::string& name, std::string contents = "", char type = '0', u64 size = 0) {
  std::string header(512, '\0');
  const auto set = [&](size_t at, const std::string& field) { header.replace(at, field.size(), field); };
  set(0, name);
  set(100, "0000644");
  set(124, fmt::format("{:011o}", size != 0 ? size : contents.size()));
  set(148, std::string(8, ' ') + type + (type == '1' || type == '2' ? "perf.data" : ""));
  set(257, std::string("ustar") + '\0' + "00");
  set(148, fmt::format("{:06o}", std::accumulate(header.begin(), header.end(), 0)) + '\0');
  contents.resize((contents.size() + 511) / 512 * 512);
  return header + contents;
}

std::string start() { return member("ptdecode-bundle", "version 1\nlater setting\n") + member("perf.data", "x"); }

std::string refusal_of(const std::string& bytes) {
  try {
    return Bundle::from_memory(bytes_of(bytes)) ? "" : "no bundle at all";
  } catch (const std::runtime_error& error) {
    return error.what();
  }
}

std::string refusal_of_tar(const std::string& members) {
  return refusal_of(compressed(members + std::string(1024, '\0')));
}

std::string script(const std::string& recording, const std::string& symfs = "") {
  const Outcome outcome = run({PTDECODE_TOOL, "script", "--itrace=i1000ie", "-i", recording, "--symfs", symfs});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_GT(outcome.out.size(), 1000);
  return outcome.out + outcome.err;
}

class BundleCorpus : public testing::TestWithParam<std::string> {};

TEST_P(BundleCorpus, PrintsWhatTheOriginalDoes) {
  const TempDir folder;
  const std::string original = sim::perf_data_path(GetParam());
  const CheckResult health = check(Trace::open(original, {.symfs = sim::symfs_path()}));
  EXPECT_THAT(health.binaries, testing::IsEmpty());
  EXPECT_EQ(write_bundle(original, {.symfs = sim::symfs_path()}, folder / "b"), health.damage);
  EXPECT_TRUE(script(folder / "b") == script(original, sim::symfs_path()));
  write_bundle(folder / "b", {}, folder / "again");
  EXPECT_TRUE(read_file(folder / "again") == read_file(folder / "b"));
}

INSTANTIATE_TEST_SUITE_P(Corpus, BundleCorpus, testing::ValuesIn(sim::list_cases()));

TEST(Bundle, ReadsVersion1) {
  const Outcome outcome = run({PTDECODE_TOOL, "check", "-"}, kFixture);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr("6738060 instructions"));
}

TEST(Bundle, ReadsVersion1WithAChecksum) {
  const std::string fixture = PTDECODE_SOURCE "/testdata/formats/bundle-v1-checksum.tar.zst";
  EXPECT_TRUE(script(fixture) == script(kFixture));
}

TEST(Bundle, NoFlippedBitChangesWhatIsUnpacked) {
  const TempDir folder;
  write_bundle(kDemo, {.symfs = kDemoSymfs}, folder / "b");
  const std::string whole = read_file(folder / "b");
  for (size_t at = 0; at < whole.size(); at += at + 2000 < whole.size() ? 997 : at + 8 < whole.size() ? 199 : 1) {
    std::string damaged = whole;
    damaged[at] = static_cast<char>(damaged[at] ^ 4);
    EXPECT_NE(refusal_of(damaged), "") << at;
  }
  EXPECT_THAT(refusal_of(whole.substr(0, whole.size() - 2)), HasSubstr("cut short"));
}

TEST(Bundle, MayHaveSeveralFrames) {
  EXPECT_EQ(refusal_of(compressed(start()) + compressed(member("a", "x") + std::string(1024, '\0'))), "");
}

TEST(Bundle, IsNotACompressedRecording) {
  EXPECT_EQ(refusal_of(compressed(read_file(kDemo))), "no bundle at all");
  EXPECT_EQ(refusal_of(read_file(kDemo)), "no bundle at all");
  EXPECT_EQ(refusal_of(""), "no bundle at all");
}

TEST(Bundle, SaysWhatItLacksAndTakesItFromASymfs) {
  const TempDir folder;
  EXPECT_THAT(write_bundle(kDemo, {.symfs = folder.path()}, folder / "b"),
              testing::ElementsAre(HasSubstr("/opt/demo/raytrace: no file")));
  EXPECT_TRUE(script(folder / "b", kDemoSymfs) == script(kDemo, kDemoSymfs));
}

TEST(Bundle, RefusesMembersThatCouldLeadOut) {
  const TempDir folder;
  EXPECT_EQ(refusal_of_tar(start() + member("./symfs/", "", '5') + member("symfs/a//..b", "x")), "");
  for (const std::string& name : std::vector<std::string>{folder / "out", "../out", "symfs/a/../../../out"}) {
    EXPECT_THAT(refusal_of_tar(start() + member(name, "x")), HasSubstr("leads out"));
  }
  EXPECT_TRUE(fs::is_empty(folder.path()));
  for (const char type : {'1', '2', '3', '4', '6'}) {
    EXPECT_THAT(refusal_of_tar(start() + member("symfs", "", type)), HasSubstr("a link or a device")) << type;
  }
}

TEST(Bundle, NamesWhatElseIsWrong) {
  EXPECT_THAT(refusal_of_tar(member("perf.data", "x")), HasSubstr("but no bundle"));
  EXPECT_THAT(refusal_of_tar(member("ptdecode-bundle", "version 12\n")), HasSubstr("'version 12'"));
  EXPECT_THAT(refusal_of_tar(member("ptdecode-bundle", "version 1\n")), HasSubstr("no perf.data"));
  EXPECT_THAT(refusal_of_tar(start() + member("perf.data", "y")), HasSubstr("File exists"));
  EXPECT_THAT(refusal_of_tar(start() + member("huge", "", '0', u64{1} << 32)), HasSubstr("2000 times"));
  const std::string whole = read_file(kFixture);
  EXPECT_NE(refusal_of(whole.substr(0, whole.size() - 20)), "");
}

TEST(Bundle, LeavesNoHalfFile) {
  const TempDir folder;
  const Outcome full = run({"sh", "-c", R"(ulimit -f 8; exec "$0" bundle "$1" --symfs "$2" -o "$3")", PTDECODE_TOOL,
                            kDemo, kDemoSymfs, folder / "b"});
  EXPECT_EQ(full.status, 2);
  EXPECT_THAT(full.err, HasSubstr("cannot write"));
  EXPECT_TRUE(fs::is_empty(folder.path()));

  fs::copy(kDemo, folder / "perf.data");
  EXPECT_THROW(write_bundle(folder / "perf.data", {}, folder / "perf.data"), std::runtime_error);
}

TEST(Bundle, CleansUpHoweverTheRunEnds) {
  // The reader takes one line, so the run is blocked on its output while the files are listed.
  constexpr char kScript[] = R"(
    export TMPDIR="$2/tmp"; mkdir "$TMPDIR"; mkfifo "$2/out"
    "$0" script --itrace=i1i -i "$1" > "$2/out" & run=$!
    exec 3< "$2/out"; read -r line <&3; ls "$TMPDIR" | wc -l
    if [ "$3" = close ]; then exec 3<&-; else kill -"$3" $run; fi
    wait $run
    for attempt in $(seq 200); do rmdir "$TMPDIR" && exit 0; sleep 0.05; done; exit 1)";
  const TempDir bundles;
  write_bundle(kDemo, {.symfs = kDemoSymfs}, bundles / "b");
  for (const char* end : {"close", "TERM", "KILL"}) {
    const TempDir folder;
    const Outcome outcome = run({"sh", "-c", kScript, PTDECODE_TOOL, bundles / "b", folder.path(), end});
    EXPECT_EQ(outcome.out, "1\n") << end;
    EXPECT_EQ(outcome.status, 0) << end;
  }
}

}  // namespace
}  // namespace ptdecode::test
