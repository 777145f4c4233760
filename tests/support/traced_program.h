// Compiles a small C program and simulates a recording of it, for tests that need particular code.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <map>

#include "ptdecode/calls.h"
#include "ptdecode/stacks.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"

namespace ptdecode::test {

class TracedProgram {
 public:
  /// `source` is in tests/analysis/programs. It is built without tail calls, so that each function keeps its frame.
  /// `settings` are the simulator's.
  explicit TracedProgram(const std::string& source, const std::string& flags = "", const std::string& arguments = "",
                         const std::string& settings = "") {
    const std::string script =
        "cd \"$0\"; mkdir capture; gcc -O2 -g -fno-optimize-sibling-calls -mno-red-zone " + flags +
        " \"$2\" -o program;"
        "qemu-x86_64 -seed 1 -plugin \"$1/capture.so,dir=capture,root=\" ./program " +
        arguments + "; \"$1/tracesim\" out=out symfs=symfs programs=. run=capture counts_only " + settings;
    const std::string simulator = PTDECODE_CORPUS "/../sim";
    const Outcome outcome =
        run({"sh", "-ec", script, folder_.path(), simulator, PTDECODE_SOURCE "/tests/analysis/programs/" + source});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
  }

  std::string path() const { return folder_ / "out/perf.data"; }
  std::string symfs() const { return folder_ / "symfs"; }
  Trace open() const { return Trace::open(path(), {symfs()}); }

 private:
  TempDir folder_;
};

inline std::string stacks_text(const Trace& trace, const StackOptions& options = {}) {
  std::string text;
  write_stacks(trace, options, [&](std::string_view piece) { text += piece; });
  return text;
}

/// The instructions of the stacks that end in `leaf`. Frames outside `main` are left out.
inline std::map<std::string, std::uint64_t> stacks_of(const std::string& leaf, const std::string& folded) {
  std::map<std::string, std::uint64_t> found;
  for (const std::string& line : split_lines(folded)) {
    const std::string stack = ";" + line.substr(0, line.rfind(' '));
    const size_t main = stack.find(";main;");
    if (!stack.ends_with(";" + leaf)) continue;
    found[stack.substr(main != std::string::npos ? main + 1 : 1)] += std::stoull(line.substr(line.rfind(' ')));
  }
  return found;
}

inline FunctionCalls row_of(const std::string& function, const CallProfile& profile) {
  const auto row = std::ranges::find(profile.functions, function, &FunctionCalls::function);
  return row != profile.functions.end() ? *row : FunctionCalls{};
}

}  // namespace ptdecode::test
