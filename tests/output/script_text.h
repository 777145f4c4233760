// Helpers of the suites that print recordings.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>

#include "ptdecode/script.h"
#include "tests/support/process.h"

namespace ptdecode::test {

inline const std::string kDemo = PTDECODE_SOURCE "/testdata/demo";

inline std::string script_text(const Trace& trace, const ScriptOptions& options) {
  std::string text;
  write_script(trace, options, [&](std::string_view piece) { text += piece; });
  return text;
}

/// Shows only the first line that differs: these texts are long.
inline testing::AssertionResult same_text(const std::string& actual, const std::string& expected) {
  if (expected.empty()) return testing::AssertionFailure() << "there is nothing to compare with";
  if (actual == expected) return testing::AssertionSuccess();
  const size_t at =
      std::mismatch(actual.begin(), actual.end(), expected.begin(), expected.end()).first - actual.begin();
  const size_t start = at == 0 ? 0 : actual.rfind('\n', at - 1) + 1;
  const auto line = [&](const std::string& text) { return text.substr(start, text.find('\n', at) - start); };
  return testing::AssertionFailure() << "at byte " << at << "\n  actual:   " << line(actual)
                                     << "\n  expected: " << line(expected);
}

/// Runs `program script` on a recording. `options` has spaces between its words.
inline Outcome run_script(const std::string& program, const std::string& recording, const std::string& symfs,
                          const std::string& options) {
  std::vector<std::string> words = {program, "script", "-f", "-i", recording};
  if (!symfs.empty()) words.insert(words.end(), {"--symfs", symfs});
  for (size_t at = 0; at < options.size();) {
    words.push_back(options.substr(at, options.find(' ', at) - at));
    at += words.back().size() + 1;
  }
  return run(words);
}

/// Whether the lines are the same but for the names that we give to PLT stubs, and for the padding that those change.
inline bool same_but_for_stubs(std::string_view ours, std::string perfs) {
  std::erase(perfs, ' ');
  size_t matched = 0;
  for (bool first = true;; first = false) {
    const size_t ending = ours.find("@plt");
    const bool last = ending == std::string_view::npos;
    std::string between(last ? ours : ours.substr(0, ours.find_last_of(" \t/", ending) + 1));
    std::erase(between, ' ');
    if (last) return !first && perfs.substr(matched).ends_with(between);
    matched = first && !perfs.starts_with(between) ? std::string::npos : perfs.find(between, matched);
    if (matched == std::string::npos) return false;
    matched += between.size();
    ours.remove_prefix(std::min(ours.find_first_of(" \t/(:", ending), ours.size()));
  }
}

/// Our text, with perf's line wherever it differs only because perf misnames a PLT stub.
inline std::string with_perfs_stubs(const std::string& ours, const std::string& perfs) {
  if (ours.find("@plt") == std::string::npos) return ours;
  const std::vector<std::string> their_lines = split_lines(perfs);
  std::string text;
  size_t index = 0;
  for (const std::string& line : split_lines(ours)) {
    const bool excused = index < their_lines.size() && line.find("@plt") != std::string::npos &&
                         same_but_for_stubs(line, their_lines[index]);
    text.append(excused ? their_lines[index] : line) += '\n';
    ++index;
  }
  return text;
}

inline void expect_perfs_text(const std::string& recording, const std::string& symfs, const std::string& options) {
  const Outcome ours = run_script(PTDECODE_TOOL, recording, symfs, options);
  const Outcome perfs = run_script("perf", recording, symfs, options);
  EXPECT_EQ(perfs.status, 0) << options << ": " << perfs.err;
  EXPECT_EQ(ours.status, 0) << options << ": " << ours.err;
  EXPECT_TRUE(same_text(with_perfs_stubs(ours.out, perfs.out), perfs.out)) << options;
}

}  // namespace ptdecode::test
