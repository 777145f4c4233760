// The program's frame: arguments, failures, pipes, the pager, and standing in for perf.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/output/script_text.h"
#include "tests/support/paths.h"
#include "tests/support/recording_builder.h"

namespace ptdecode::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

/// The shell's $1 is the program, $2 a recording, $3 its symfs, and the current folder is a new one.
Outcome shell(const std::string& commands) {
  const TempDir folder;
  return run({"bash", "-o", "pipefail", "-c", "cd \"$4\" || exit; " + commands, "bash", PTDECODE_TOOL,
              kDemo + "/perf.data", kDemo + "/symfs", folder.path()});
}

TEST(Command, FindsItsInputInEveryWay) {
  const Outcome expected = shell("$1 script --symfs $3 -i $2");
  EXPECT_EQ(expected.err, "");
  for (const char* commands : {"$1 script $2 --symfs=$3", "ln -s $2 perf.data; $1 script -f --symfs $3",
                               "$1 script --symfs $3 - <$2", "cat $2 | $1 script --symfs $3",
                               "$1 script --symfs $3 --itrace $2", "$1 script -fi$2 --binaries $3 --jobs 3"}) {
    EXPECT_TRUE(same_text(shell(commands).out, expected.out)) << commands;
  }
}

TEST(Command, LaterOptionsWin) {
  const auto first_line = [](const std::string& options) {
    return shell("$1 script $2 --symfs $3 " + options + " | head -1").out;
  };
  EXPECT_EQ(first_line("--insn-trace -F ip"), "           401070\n");
  EXPECT_THAT(first_line("-F ip --insn-trace"), StartsWith("           401070 insn: "));
  EXPECT_EQ(first_line("--itrace=b --no-itrace"), "");
  EXPECT_EQ(first_line("--itrace="), "") << "an empty value selects nothing";
}

TEST(Command, FailsWithOneLine) {
  const std::pair<const char*, const char*> cases[] = {
      {"$1 scirpt", "did you mean script?"},
      {"$1 help reprot", "did you mean report?"},
      {"$1 script $2 --itarce=b", "did you mean --itrace?"},
      {"$1 script $2 -F +srclin", "did you mean srcline?"},
      {"$1 script $2 --time 1.5ns,2ms", "bad --time"},
      {"$1 export $2 -o out.txt", "needs --format"},
      {"$1 cut $2 -o piece.data", "choose a part"},
      {"cp $2 a.data; $1 cut a.data --time 10% -o ./a.data", "a.data"},
      {"$1 kmem", "no command 'kmem'"},
      {"$1 script", "perf.data"},
      {"$1 script $1", "perf.data"},
      {"$1 script $2 $2", "expected one recording"},
      {"$1 script $2 --stitch-lbr", "does not support '--stitch-lbr'"},
      {"$1 script $2 --ns=1", "takes no value"},
      {"$1 script $2 -F", "--fields"},
      {"$1 script $2 --itrace=bz", "itrace"},
      {"$1 script $2 --jobs many", "bad number 'many' for --jobs"},
      {"$1 script $2 --time 5", "bad --time"},
      {"$1 script $2 --reltime --deltatime", "exclude each other"},
      {"$1 script $2 --format jsonl -F ip", "takes only"},
      {"$1 script $2 --dlarg x", "needs --dlfilter"},
      {"$1 script $'\\e[2J'", "\\x1b[2J"},
      {"$1 script $2 --symfs $3 >/dev/full", "No space left on device"}};
  for (const auto& [commands, cause] : cases) {
    const Outcome outcome = shell(commands);
    EXPECT_EQ(outcome.status, 2) << commands;
    EXPECT_EQ(outcome.out, "") << commands;
    EXPECT_THAT(split_lines(outcome.err), ElementsAre(AllOf(StartsWith("ptdecode: "), HasSubstr(cause)))) << commands;
  }
}

TEST(Command, NamesAMissingBinaryAfterTheRun) {
  const Outcome outcome = shell("$1 script $2 --symfs .");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("/opt/demo/raytrace"));
}

TEST(Command, EndsQuietlyWhenThePipeCloses) {
  const Outcome outcome = shell("$1 script $2 --symfs $3 --itrace=b | head -1");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.err, "");
  EXPECT_EQ(split_lines(outcome.out).size(), 1U);
}

TEST(Command, PagesOnlyOnATerminal) {
  const std::string command = "PERF_PAGER='sed s/^/paged:/' $1 buildid-list $2";
  EXPECT_THAT(shell("script -qec \"" + command + "\" /dev/null").out, StartsWith("paged:"));
  EXPECT_THAT(shell(command).out, testing::MatchesRegex("[0-9a-f]{40} /opt/demo/raytrace\n"));
}

TEST(Command, ShowsProgressOnlyOnATerminal) {
  // A late reader makes the run long.
  const std::string command = "$1 script $2 --symfs $3 --itrace=b | (sleep 0.7; cat >/dev/null)";
  EXPECT_THAT(shell("script -qec \"" + command + "\" /dev/null").out, StartsWith("\rdecoding ["));
  EXPECT_EQ(shell(command).err, "");
}

TEST(Command, Helps) {
  EXPECT_THAT(shell("$1 --help").out, HasSubstr("\n  script "));
  EXPECT_THAT(shell("$1 --version").out, StartsWith("ptdecode "));
  EXPECT_THAT(shell("$1 script --help").out, AllOf(HasSubstr("--itrace[=LETTERS]"), HasSubstr("-F,--fields LIST")));
  EXPECT_EQ(shell("$1").out, shell("$1 help").out);
  EXPECT_EQ(shell("$1").status, 2);
  EXPECT_EQ(shell("$1 -V").out, shell("$1 --version").out);
  EXPECT_EQ(shell("$1 help script").out, shell("$1 script --help").out);
  EXPECT_THAT(shell("$1 help script").out, AllOf(HasSubstr("Letters of --itrace"), HasSubstr(" callindent ")));
}

// Where there is no recording, a command line that is right gets as far as looking for its input.
TEST(Command, HasExamplesThatItAccepts) {
  for (const std::string& name : split_lines(shell("$1 __complete help '' | cut -f1").out)) {
    const auto examples = split_lines(shell("$1 help " + name + " | sed -n 's/^  ptdecode //p'").out);
    EXPECT_FALSE(examples.empty()) << name;
    for (const std::string& example : examples) EXPECT_THAT(shell("$1 " + example).err, HasSubstr("No such file"));
  }
}

TEST(Command, ListsOnlySortKeysThatExist) {
  const auto report = [](const std::string& keys, const std::string& input) {
    const Outcome outcome = shell("$1 report " + input + " -s $($1 __complete report --sort '' | cut -f1 | sed '" +
                                  keys + "' | paste -sd,)");
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.out;
  };
  EXPECT_THAT(report("/^data_address/,/^operation/d", "$2 --symfs $3 --itrace=i1msl -b"),
              HasSubstr("Branch Mispredicted"));
  EXPECT_THAT(report("/^dso_from/,$d", "'" PTDECODE_CORPUS "/spe-solo/perf.data'"), HasSubstr("Latency"));
}

TEST(Command, Completes) {
  const auto choices = [](const std::string& words) { return shell("$1 __complete " + words + " | cut -f1").out; };
  EXPECT_EQ(choices("scr"), "script\n");
  EXPECT_EQ(choices("script --itr"), "--itrace\n");
  EXPECT_EQ(choices("script -F ip,+srcl"), "ip,+srcline\n");
  EXPECT_EQ(choices("export --format=ppr"), "--format=pprof\n");
  EXPECT_EQ(choices("script --symfs ''"), "") << "the shell completes files";
}

TEST(Command, TakesTimesWithUnits) {
  const auto times = [](const std::string& range) {
    return split_lines(
        shell("$1 script $2 --symfs $3 --itrace=b --ns -F time --time '" + range + "' | tr -d ' :'").out);
  };
  const std::vector<std::string> window = times("+5ms,+20us");
  ASSERT_GT(window.size(), 10U);
  EXPECT_NEAR(std::stod(window.back()) - std::stod(window.front()), 17e-6, 3e-6);
  std::string nanoseconds = window.front();
  std::erase(nanoseconds, '.');
  EXPECT_EQ(times(nanoseconds + "ns," + window.back() + "s"), window);
  EXPECT_THAT(shell("$1 script $2 --time 5ms,6ms").err, HasSubstr("before the recording"));
}

TEST(Command, SaysWhenNoSamplePasses) {
  EXPECT_THAT(shell("$1 script $2 --symfs $3 --itrace=r -S _start+0").err, HasSubstr("no sample passes"));
  EXPECT_EQ(shell("$1 script $2 --symfs $3 --itrace=c -S _start --format jsonl").err, "");
}

TEST(Command, ExportsByTheOutputsName) {
  for (const auto& [name, format] : {std::pair("a.folded", "folded"), std::pair("a.pb.gz", "pprof")}) {
    const Outcome outcome = shell(fmt::format(
        "$1 export $2 --symfs $3 -o {0} && $1 export $2 --symfs $3 --format {1} -o - | cmp - {0}", name, format));
    EXPECT_EQ(outcome.status, 0) << outcome.err;
  }
}

TEST(Command, CutsIntoAPipe) {
  const std::string script = " --symfs $3 --itrace=b -F ip,addr";
  const std::string ours = shell("$1 cut $2 --symfs $3 --time 50%-51% -o a.data && $1 script a.data" + script).out;
  EXPECT_TRUE(same_text(shell("$1 cut $2 --symfs $3 --time 50%-51% -o - | perf script -i -" + script).out, ours));
}

/// The link comes first on PATH, and then a perf that only prints its arguments.
Outcome as_perf(const std::string& arguments) {
  return shell(
      "mkdir real; printf '#!/bin/sh\\necho real \"$@\"' >real/perf; chmod +x real/perf; ln -s $2 perf.data; "
      "PATH=${1%/*}/perf-link:real:$PATH; perf " +
      arguments);
}

TEST(PerfLink, ServesWhatItCan) {
  EXPECT_TRUE(same_text(as_perf("script --symfs $3").out, shell("$1 script $2 --symfs $3").out));
  EXPECT_THAT(as_perf("buildid-list").out, HasSubstr(" /opt/demo/raytrace"));
  EXPECT_THAT(as_perf("script -i missing").err, StartsWith("ptdecode: missing"));
}

TEST(PerfLink, HandsOverTheRest) {
  for (const std::string arguments : {"--version", "record -e cycles true", "dump", "script --stitch-lbr", "script -h",
                                      "script syscall-counts", "script -F +metric", "buildid-list -k"}) {
    EXPECT_EQ(as_perf(arguments).out, "real " + arguments + "\n");
  }
}

TEST(PerfLink, HandsOverRecordingsThatPerfPrintsMoreOf) {
  RecordingBuilder recording;
  recording.event("sched:sched_waking", PERF_TYPE_TRACEPOINT, 300).at(5).sample({});
  const TempDir folder;
  const std::string path = folder / "perf.data";
  write_file(path, recording.file());
  EXPECT_EQ(as_perf("script -i " + path).out, "real script -i " + path + "\n");
  EXPECT_THAT(shell("$1 script " + path).err, HasSubstr("sched:sched_waking are not printed"));
}

TEST(PerfLink, SaysSoWhenThereIsNoOtherPerf) {
  const Outcome outcome = shell("PATH=${1%/*}/perf-link; perf stat");
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("no other perf on PATH"));
}

}  // namespace
}  // namespace ptdecode::test
