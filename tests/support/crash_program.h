// Simulates recordings of tests/analysis/programs/crash.c: a PIE program with a shared library and two threads.
#pragma once

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "ptdecode/trace.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"

namespace ptdecode::test {

class CrashProgram {
 public:
  enum class Machine { X86, Arm };

  explicit CrashProgram(Machine machine = Machine::X86) : arm_(machine == Machine::Arm) {
    shell(
        fmt::format("{0} -O2 -g -shared -fPIC \"$2/crash_library.c\" -o libcrash.so;"
                    "{0} -O2 -g -fPIE -pie -fno-stack-protector \"$2/crash.c\" -L. -lcrash -o crash",
                    arm_ ? "aarch64-linux-gnu-gcc" : "gcc"));
  }

  /// `how` is the program's argument, and `settings` are the simulator's. Returns the recording's path.
  std::string record(const std::string& how, const std::string& settings = "") {
    const std::string out = fmt::format("out{}", ++recordings_);
    const std::string root = arm_ ? "/usr/aarch64-linux-gnu" : "";
    shell(
        fmt::format("test -e {0} || {{ mkdir {0}; {1} -E LD_LIBRARY_PATH=. -seed 1 -plugin "
                    "\"$1/capture.so,dir={0},root={2}\" ./crash {0}; }};"
                    "\"$1/tracesim\" out={3} symfs=symfs programs=. run={0} counts_only {4}",
                    how, arm_ ? "qemu-aarch64 -L " + root : "qemu-x86_64", root, out, settings));
    return folder_ / out / "perf.data";
  }

  std::string symfs() const { return folder_ / "symfs"; }
  Trace open(const std::string& how, const std::string& settings = "") {
    return Trace::open(record(how, settings), {symfs()});
  }

  /// Such as "crash.c:26", for the line of crash.c that has this text.
  static std::string line_with(const std::string& text) {
    const std::vector<std::string> lines = split_lines(read_file(std::string(kSources) + "/crash.c"));
    const auto has_text = [&](const std::string& line) { return line.find(text) != std::string::npos; };
    return fmt::format("crash.c:{}", std::ranges::find_if(lines, has_text) - lines.begin() + 1);
  }

 private:
  static constexpr const char* kSources = PTDECODE_SOURCE "/tests/analysis/programs";

  void shell(const std::string& script) const {
    const std::string simulator = PTDECODE_CORPUS "/../sim";
    const Outcome outcome = run({"sh", "-ec", "cd \"$0\"; " + script, folder_.path(), simulator, kSources});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
  }

  bool arm_;
  TempDir folder_;
  int recordings_ = 0;
};

}  // namespace ptdecode::test
