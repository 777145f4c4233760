// `ptdecode record` on this machine's kernel, with software events and breakpoints. perf reads each file too.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <csignal>
#include <map>

#include "tests/support/paths.h"
#include "tests/support/process.h"

namespace ptdecode::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Key;
using testing::Not;

using Profile = std::map<std::string, int>;

std::string hottest(const Profile& profile) {
  return profile.empty() ? "" : std::ranges::max_element(profile, {}, &Profile::value_type::second)->first;
}

class Recorder : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    programs_ = std::make_unique<TempDir>();
    const std::string source = PTDECODE_SOURCE;
    const Outcome built = run({"gcc", "-O0", "-pie", "-fPIE", "-pthread", "-I", source,
                               source + "/tests/record/steps.c", "-o", *programs_ / "steps"});
    ASSERT_EQ(built.status, 0) << built.err;
  }

  static void TearDownTestSuite() { programs_.reset(); }

  /// In the test's folder, with ptdecode and steps on PATH.
  Outcome shell(const std::string& commands) const {
    return run({"bash", "-c", "cd \"$1\" && PATH=$2:$(dirname \"$3\"):$PATH && export HOME=$1 || exit; " + commands,
                "bash", folder_.path(), programs_->path(), PTDECODE_TOOL});
  }

  /// Samples by function, which perf and ptdecode must agree on, as on all else that they print of them.
  Profile profile() const {
    const std::string fields = " script -F comm,pid,tid,cpu,time,event,period,ip,sym,dso --ns";
    const Outcome ours = shell("ptdecode" + fields);
    const Outcome perfs = shell("perf" + fields + " --no-inline");
    EXPECT_EQ(perfs.status, 0) << perfs.err;
    EXPECT_EQ(ours.out, perfs.out);
    Profile counts;
    for (const std::string& line : split_lines(shell("ptdecode script -G -F ip,sym").out)) {
      ++counts[line.substr(line.rfind(' ') + 1)];
    }
    return counts;
  }

  static inline std::unique_ptr<TempDir> programs_;
  TempDir folder_;
};

TEST_F(Recorder, SamplesAProgramAndItsChildren) {
  const Outcome outcome = shell("ptdecode record -e cpu-clock -g -- sh -c 'steps warm; steps hot exit 7'");
  EXPECT_EQ(outcome.status, 7);
  EXPECT_THAT(outcome.err,
              AllOf(HasSubstr("sampling cpu-clock:u at"), ContainsRegex("wrote perf.data .*: [0-9]+ samples")));
  const Profile found = profile();
  EXPECT_EQ(hottest(found), "hot");
  EXPECT_THAT(found, Contains(Key("warm")));
  EXPECT_THAT(shell("ptdecode script -F ip,sym").out, ContainsRegex(" hot\n[^\n]* main\n"));
  EXPECT_EQ(shell("ptdecode report").err, "");
  EXPECT_EQ(shell("stat -c %a perf.data").out, "600\n");
  EXPECT_THAT(shell("perf buildid-list").out, AllOf(HasSubstr("/steps\n"), HasSubstr("[vdso]"), HasSubstr("libc.so")));
  EXPECT_EQ(shell("ls .debug/.build-id/*/*/").out, "vdso\n");
}

TEST_F(Recorder, AttachesToAProcessUntilItEnds) {
  // The process starts to work when the recorder's own program has started, which then outlives it.
  const Outcome outcome = shell(
      "steps thread touch ready await go warm join & steps await ready; mkfifo said; "
      "ptdecode record -e cpu-clock -g -p $! -- steps touch go await end 2>said & "
      "while read -r line; do [[ $line != *waiting* ]] || touch end; done <said; wait $!");
  EXPECT_EQ(outcome.status, 0);
  const Profile found = profile();
  EXPECT_EQ(hottest(found), "hot");
  EXPECT_THAT(found, Contains(Key("warm")));
}

TEST_F(Recorder, AttachesToOneThread) {
  shell(
      "steps thread touch ready await go warm join touch done & steps await ready; "
      "ptdecode record -e cpu-clock -t $! -- steps touch go await done");
  const Profile found = profile();
  EXPECT_EQ(hottest(found), "warm");
  EXPECT_THAT(found, Not(Contains(Key("hot"))));
}

TEST_F(Recorder, StopsInTimeAndLeavesTheProcessRunning) {
  const Outcome outcome =
      shell("steps await go exit 5 & ptdecode record -e cpu-clock -p $! --seconds 0.05; touch go; wait $!");
  EXPECT_EQ(outcome.status, 5) << outcome.err;
  EXPECT_THAT(outcome.err, HasSubstr("wrote perf.data"));
}

TEST_F(Recorder, KeepsWhatComesBeforeACall) {
  const Outcome outcome =
      shell("ptdecode record -e cpu-clock -g --snapshot --on rare --keep 100 -- steps warm hot rare hotter");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.err, HasSubstr("before 1 trigger\n"));
  const Profile found = profile();
  EXPECT_EQ(hottest(found), "hot");
  EXPECT_THAT(found, AllOf(Contains(std::pair("rare", 1)), Not(Contains(Key("hotter")))));
}

TEST_F(Recorder, ForgetsOlderSamplesAndStopsAfterEnoughTriggers) {
  const Outcome outcome = shell(
      "ptdecode record -e cpu-clock --on getsid --keep 0.25 --triggers 2 -- steps warm sleep getsid getsid hot getsid");
  EXPECT_THAT(outcome.err, HasSubstr("before 2 triggers\n"));
  EXPECT_THAT(profile(), AllOf(Not(Contains(Key("warm"))), Not(Contains(Key("hot")))));
  EXPECT_EQ(shell("ptdecode script -F event | grep -c getsid").out, "2\n");
}

TEST_F(Recorder, TakesACallInARunningProcess) {
  shell(
      "steps touch ready await go warm rare hot touch done & steps await ready; "
      "ptdecode record -e cpu-clock --on rare --keep 100 -p $! -- steps touch go await done");
  EXPECT_EQ(hottest(profile()), "warm");
}

TEST_F(Recorder, ASignalAndACrashAreTriggers) {
  const Outcome outcome =
      shell(fmt::format("ulimit -c 0; ptdecode record -e cpu-clock --on rare --keep 100 -- steps measure hot signal {} "
                        "grow rare warm crash",
                        SIGUSR2));
  EXPECT_EQ(outcome.status, 128 + SIGSEGV);
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("before 3 triggers"), HasSubstr("Segmentation fault")));
  EXPECT_THAT(profile(), AllOf(Contains(Key("hot")), Contains(Key("warm"))));
  EXPECT_EQ(shell("ptdecode script -F tid,time --ns | uniq -d").out, "") << "no sample comes twice";
}

TEST_F(Recorder, AnInterruptFinishesTheFileAndReachesTheProgram) {
  EXPECT_EQ(shell(fmt::format("ptdecode record -e cpu-clock -- steps warm signal {} pause", SIGTERM)).status,
            128 + SIGTERM);
  EXPECT_EQ(hottest(profile()), "warm");
  EXPECT_EQ(shell("ptdecode script").err, "");
}

TEST_F(Recorder, AKilledRecorderLeavesAFileThatSaysSo) {
  shell(fmt::format("ptdecode record -e cpu-clock -- steps measure hot grow signal {}", SIGKILL));
  for (const std::string tool : {"ptdecode", "perf"}) {
    EXPECT_THAT(shell(tool + " script -F event,ip,sym").out, ContainsRegex("cpu-clock:u: +[0-9a-f]+ hot\n")) << tool;
  }
  EXPECT_THAT(shell("ptdecode script").err, HasSubstr("was not finished"));
}

TEST_F(Recorder, CountsEachLostRecord) {
  const Outcome outcome = shell("ptdecode record -e page-faults -c 1 -m 1 -- steps fault");
  EXPECT_THAT(outcome.err, HasSubstr("because a buffer was full; record with a larger one (-m "));
  const int lost = std::stoi(outcome.err.substr(outcome.err.find("lost ") + 5));
  const Outcome decoded = shell("ptdecode script -F ip");
  EXPECT_THAT(decoded.err, HasSubstr(fmt::format("dropped {} records", lost)));
  EXPECT_THAT(lost + std::ssize(split_lines(decoded.out)), AllOf(testing::Ge(5000), testing::Lt(5500)));
}

TEST_F(Recorder, WritesToAPipe) {
  const Outcome outcome =
      shell("ptdecode record -e cpu-clock -o - -- sh -c 'echo noise; exec steps warm' | cat >perf.data");
  EXPECT_THAT(outcome.err, HasSubstr("noise"));
  EXPECT_EQ(hottest(profile()), "warm");
}

TEST_F(Recorder, BundlesTheBinaries) {
  EXPECT_THAT(
      shell("cp $(command -v steps) copy; ptdecode record -e cpu-clock --bundle ./copy warm; rm copy perf.data; "
            "ptdecode report perf.data.tar.zst")
          .out,
      HasSubstr("[.] warm"));
}

TEST_F(Recorder, KeepsTheEarlierRecordingAndReplacesNothingElse) {
  const std::string record = "ptdecode record -e cpu-clock ";
  EXPECT_EQ(shell(record + "true; chmod 644 perf.data; cp perf.data first; " + record +
                  "true; cmp first perf.data.old && "
                  "stat -c %a perf.data")
                .out,
            "600\n");
  EXPECT_THAT(shell("cp /bin/true program; " + record + "-o program -- touch ran").err,
              HasSubstr("would replace program"));
  EXPECT_THAT(shell("mkdir d; cp first d/data; touch d/notes; " + record + "-o d true").err,
              HasSubstr("would replace d,"));
  EXPECT_EQ(shell("rm d/notes; " + record + "-o d true; cmp first d.old/data && test -f d && test ! -e ran").status, 0);
}

TEST_F(Recorder, PassesArgumentsOnAsTheyAre) {
  EXPECT_EQ(shell("ptdecode record -e cpu-clock -- printf '%s|' -g --a= '[x,y]' -- '' ++ --help").out,
            "-g|--a=|[x,y]|--||++|--help|");
}

TEST_F(Recorder, RefusesWithOneLineAndNoFile) {
  const std::tuple<const char*, int, const char*> cases[] = {
      {"", 2, "say what to record"},
      {"-e cpu-clock -- ./missing", 127, "cannot run ./missing: No such file"},
      {"-e cpu-clock -- /etc/passwd", 126, "Permission denied"},
      {"-e cpu-clock steps -g", 2, "put -- before the program"},
      {"-e cpu-clok -- true", 2, "there is no event 'cpu-clok'; there are cpu-clock"},
      {"-e cpu-clock:pp -- true", 2, "may end only in"},
      {"-e cpu-clock -p 2147483647", 2, "there is no process 2147483647"},
      {"-e cpu-clock -m 3X -- true", 2, "bad size '3X'"},
      {"-e cpu-clock --filter main -- true", 2, "only a trace can be limited"},
      {"-e cpu-clock --on hottter -- steps touch perf.data", 2, "did you mean hotter"},
      {"-g -- true", 2, "-F and -g are for samples"},
  };
  for (const auto& [arguments, status, cause] : cases) {
    const Outcome outcome = shell(fmt::format("ptdecode record {}", arguments));
    EXPECT_EQ(outcome.status, status) << arguments;
    EXPECT_THAT(split_lines(outcome.err), testing::ElementsAre(HasSubstr(cause)));
    EXPECT_FALSE(exists(folder_ / "perf.data")) << arguments;
  }
}

TEST_F(Recorder, TracesOrSaysWhatWorksInstead) {
  const Outcome outcome = shell("ptdecode record -- true");
  EXPECT_THAT(outcome.err,
              ContainsRegex(outcome.status == 0 ? "tracing with" : "there is no trace unit.*Samples work here"));
}

}  // namespace
}  // namespace ptdecode::test
