// Drives the real gdb through recordings.
#include <gmock/gmock.h>

#include <filesystem>

#include "tests/support/crash_program.h"

namespace ptdecode::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

/// What gdb prints for each command, errors included.
std::vector<std::string> debug(const std::vector<std::string>& options, const std::vector<std::string>& commands) {
  std::vector<std::string> arguments{"sh", "-c", "exec \"$@\" 2>&1", "sh", PTDECODE_TOOL, "gdb"};
  arguments.insert(arguments.end(), options.begin(), options.end());
  // The C library's debug information, if this machine has it, is slow to read.
  arguments.insert(arguments.end(), {"--", "-nx", "-batch", "-iex", "set debug-file-directory /nonexistent"});
  for (const std::string& command : commands) arguments.insert(arguments.end(), {"-ex", "echo ~", "-ex", command});
  arguments.insert(arguments.end(), {"-ex", "echo ~"});
  const Outcome outcome = run(arguments);
  EXPECT_EQ(outcome.status, 0) << outcome.out;
  std::vector<std::string> answers;
  for (size_t start = outcome.out.find('~'), end = 0; (end = outcome.out.find('~', start + 1)) != std::string::npos;
       start = end) {
    answers.push_back(outcome.out.substr(start + 1, end - start - 1));
  }
  EXPECT_EQ(answers.size(), commands.size()) << outcome.out;
  answers.resize(commands.size());
  return answers;
}

auto has_frames(const std::vector<std::string>& functions) {
  std::string pattern;
  for (size_t frame = 0; frame < functions.size(); ++frame)
    pattern += fmt::format("#{} [^\n]* {} \\([^\n]*\n", frame, functions[frame]);
  return ContainsRegex(pattern);
}

auto is_at(const std::string& text) {
  return ContainsRegex("\n" + CrashProgram::line_with(text).substr(sizeof "crash.c") + "\t");
}

class Gdb : public testing::TestWithParam<std::string> {};

TEST_P(Gdb, RunsBackwardThroughALibraryAndTwoThreads) {
  CrashProgram program(GetParam().find("etm4") != std::string::npos ? CrashProgram::Machine::Arm
                                                                    : CrashProgram::Machine::X86);
  const std::vector<std::string> said =
      debug({program.record("null", GetParam()), "--symfs", program.symfs(), "--instructions", "30000"},
            {"info sharedlibrary", "info threads", "break fill", "reverse-continue", "bt", "reverse-finish", "delete",
             "reverse-finish", "reverse-step", "thread 2", "break fill", "reverse-continue", "bt", "print sink",
             "info registers", "delete", "finish", "continue", "continue"});
  EXPECT_THAT(said[0], HasSubstr("libcrash.so"));
  EXPECT_THAT(said[1], ContainsRegex("\\* 1 +Thread [0-9]+ \"crash\".*\n +2 +Thread [0-9]+ \"crash\""));
  EXPECT_THAT(said[3], ContainsRegex("Thread 1 [^\n]* hit Breakpoint 1, fill .*to\\[i\\] = value"));
  EXPECT_THAT(said[4], has_frames({"fill", "parse", "serve", "main"}));
  EXPECT_THAT(said[5], is_at("fill(fails"));
  EXPECT_THAT(said[7], is_at("return parse("));
  EXPECT_THAT(said[8], ContainsRegex("LATE|return parse"));
  EXPECT_THAT(said[11], ContainsRegex("Thread 2 [^\n]* hit Breakpoint 2, fill "));
  EXPECT_THAT(said[12], has_frames({"fill", "checksum", "help"}));
  EXPECT_THAT(said[13], ContainsRegex("<unavailable>|Cannot access memory"));
  EXPECT_THAT(said[14], ContainsRegex("sp +<unavailable>"));
  EXPECT_THAT(said[16], HasSubstr("checksum ("));
  EXPECT_THAT(said[18], HasSubstr("No more reverse-execution history"));
  EXPECT_THAT(said[18], Not(HasSubstr("Switching")));
}

INSTANTIATE_TEST_SUITE_P(Formats, Gdb, testing::Values("interrupt=300", "format=bts", "format=etm4 system_wide"));

TEST(GdbPlace, IsTheFaultOrTheCallThatWasChosen) {
  CrashProgram program;
  const std::string recording = program.record("null");
  const std::vector<std::string> at_end =
      debug({recording, "--symfs", program.symfs(), "--instructions", "10"}, {"bt", "x/i $pc"});
  EXPECT_THAT(at_end[0], has_frames({"fill", "parse", "serve", "main"})) << "the calls are older than the history";
  EXPECT_THAT(at_end[1], ContainsRegex("mov +%rsi,\\(%rdi\\)"));

  const std::vector<std::string> at_call =
      debug({recording, "--symfs", program.symfs(), "--call", "checksum#7", "--instructions", "2000"},
            {"bt", "break checksum", "ignore 1 100", "reverse-continue", "info breakpoints"});
  EXPECT_THAT(at_call[0], has_frames({"checksum", "help"}));
  EXPECT_THAT(at_call[4], HasSubstr("already hit 7 times"));

  EXPECT_THAT(debug({program.record("overrun"), "--symfs", program.symfs(), "--instructions", "100"}, {"bt"})[0],
              has_frames({"parse", "serve", "main"}));
}

TEST(GdbCommand, TakesOddPathsAsTheyAreAndSaysWhatIsMissing) {
  CrashProgram program;
  const std::string recording = program.record("null");
  const TempDir folder;
  const std::string odd = folder / "a b'\"$(c)<&>#*}; shell false";
  std::filesystem::copy(program.symfs(), odd, std::filesystem::copy_options::recursive);
  EXPECT_THAT(debug({recording, "--symfs", odd, "--instructions", "100"}, {"bt"})[0], has_frames({"fill", "parse"}));

  const Outcome no_gdb = run({PTDECODE_TOOL, "gdb", recording, "--symfs", odd, "--gdb", folder / "gdb"});
  EXPECT_EQ(no_gdb.status, 2);
  EXPECT_THAT(no_gdb.err, HasSubstr("cannot run"));
  std::filesystem::remove(odd + "/opt/demo/crash");
  EXPECT_THAT(run({PTDECODE_TOOL, "gdb", recording, "--symfs", odd}).err,
              HasSubstr("gdb needs the file of the program"));
}

}  // namespace
}  // namespace ptdecode::test
