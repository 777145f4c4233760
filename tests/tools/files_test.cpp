// What the commands do to the user's files, and how they read the texts that people save.
#include <gmock/gmock.h>

#include "tests/output/script_text.h"
#include "tests/support/paths.h"

namespace ptdecode::test {
namespace {

using testing::HasSubstr;

/// A folder with a recording `x`. In its shell, `pt` is the program with the recording's binaries.
class Files : public testing::Test {
 protected:
  Files() { write_file(folder_ / "x", recording_); }

  Outcome shell(const std::string& commands) const {
    const std::string start =
        R"(cd "$1" || exit; umask 022; pt() { "$tool" "$@" --symfs "$symfs"; }; tool=$2 symfs=$3;)";
    return run({"bash", "-c", start + commands, "bash", folder_.path(), PTDECODE_TOOL, kDemo + "/symfs"});
  }

  void expect_refused(const std::string& command, const std::string& victim, const std::string& cause) const {
    const std::string before = read_file(folder_ / victim);
    const Outcome outcome = shell(command);
    EXPECT_EQ(outcome.status, 2) << command;
    EXPECT_THAT(outcome.err, HasSubstr(cause)) << command;
    EXPECT_TRUE(same_text(read_file(folder_ / victim), before)) << command;
  }

  const std::string recording_ = read_file(kDemo + "/perf.data");
  TempDir folder_;
};

TEST_F(Files, NoOutputReplacesAnInput) {
  ASSERT_EQ(shell("ln x hard; ln -s x soft; echo main >list; pt export --format counts x -o saved").status, 0);
  for (const char* command :
       {"pt export --format folded x -o x", "pt export --format chrome x -o soft", "pt inject --itrace=i1000i x -o ./x",
        "pt bundle x -o hard", "pt export --format pprof - -o x <x", "pt export --format folded x -o - >>x"}) {
    expect_refused(command, "x", "would replace the input");
  }
  expect_refused("pt export --format folded x -S file://list -o list", "list", "the input list");
  expect_refused("pt inject --itrace=i1000i x --kallsyms list -o list", "list", "the input list");
  expect_refused("pt export --format lcov saved -o saved", "saved", "the input saved");
  expect_refused("$tool merge saved list -o list", "list", "the input list");
  EXPECT_EQ(shell("$tool merge saved saved -o saved").status, 0) << "a running total loses nothing";
}

TEST_F(Files, NoOutputReplacesAnotherRecordingOrABinary) {
  const Outcome made = shell(
      "cp x y; gzip -k y; zstd -q y; pt bundle x -o packed; cp /bin/true program;"
      "mkdir d; cp x d/data; echo records >d/data.0");
  ASSERT_EQ(made.status, 0) << made.err;
  for (const std::string victim : {"y", "y.gz", "y.zst", "d/data.0", "packed", "program"}) {
    expect_refused("pt export --format folded x -o " + victim, victim, "would replace " + victim + ", which is a");
    expect_refused("pt inject --itrace=i1000i x -o " + victim, victim, "would replace " + victim + ", which is a");
  }
  expect_refused("pt bundle x -o y", "y", "which is a recording");
}

TEST_F(Files, AnEarlierOutputIsReplacedAndKeptIfItIsARecording) {
  const Outcome outcome = shell(
      "set -e; pt inject --itrace=i1000i x -o out; cp out first;"
      "pt inject --itrace=i2000i x -o out; cmp first out.old;"
      "pt export --format pprof x -o p; pt export --format pprof x -o p; echo *");
  EXPECT_EQ(outcome.out, "first out out.old p x\n") << outcome.err;
  expect_refused("cp x out.old; pt inject --itrace=i1000i x -o out", "out", "would replace out.old");
}

TEST_F(Files, AnOpenDescriptorIsAppendedTo) {
  const std::string stacks = shell("pt export --format folded x -o -").out;
  EXPECT_TRUE(same_text(shell("echo earlier >log; pt export --format folded x -o /dev/stdout >>log;"
                              "pt export --format folded x -o /dev/fd/7 7>>log; cat log")
                            .out,
                        "earlier\n" + stacks + stacks));
  EXPECT_EQ(shell("echo >log; pt inject --itrace=i1000i x -o /dev/stdout >>log;"
                  "pt inject --itrace=i1000i x | cmp -i 1:0 log -")
                .status,
            0);
}

TEST_F(Files, PermissionsAreKeptAndRecordingsStayPrivate) {
  EXPECT_EQ(shell("echo old >kept; chmod 640 kept; chmod 600 x; pt export --format folded x -o kept;"
                  "pt export --format folded x -o new; pt inject --itrace=i1000i x -o injected; pt bundle x -o packed;"
                  "stat -c %a kept new injected packed")
                .out,
            "640\n644\n600\n600\n");
}

TEST_F(Files, PartsOfAnEarlierTimelineAreNamed) {
  const Outcome outcome = shell("touch c.1.json c.2.json; pt export --format chrome --split 99999999 x -o c.json");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("c.1.json to c.2.json are left from an earlier run"));
}

TEST_F(Files, CountsAndRecordingsAreToldApartOnAPipe) {
  const Outcome outcome = shell(
      "set -e; pt export --format counts x -o saved; out='export --format counts -o -';"
      "cat saved | pt $out - | cmp saved; pt $out <(cat saved) | cmp saved;"
      "pt $out - <saved | cmp saved; cat x | pt $out - | cmp saved");
  EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
}

TEST_F(Files, ListsAreReadAsPeopleSaveThem) {
  const auto with_list = [&](const std::string& list) {
    write_file(folder_ / "list", list);
    return shell("pt script x --itrace=c -S file://list");
  };
  const std::string expected = shell("pt script x --itrace=c -S main,_start").out;
  for (const char* list : {"main\n_start\n", "\uFEFFmain\r\n\r\n_start", " main \r_start\t\r"}) {
    EXPECT_TRUE(same_text(with_list(list).out, expected)) << list;
  }
  EXPECT_THAT(with_list("\n").err, HasSubstr("the list list is empty"));
  EXPECT_THAT(with_list({"\xff\xfem\0", 4}).err, HasSubstr("is not UTF-8 text"));
  EXPECT_THAT(shell("pt script x -S file://.").err, HasSubstr("Is a directory"));
}

}  // namespace
}  // namespace ptdecode::test
