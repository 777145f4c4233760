// Running programs from tests.
#pragma once

#include <string>
#include <vector>

namespace ptdecode::test {

struct Outcome {
  int status = 0;  ///< the exit status, or 128 plus the signal
  std::string out;
  std::string err;
};

/// Runs a program from PATH with no debuginfod server and no perf configuration. `input` names its standard input.
Outcome run(const std::vector<std::string>& arguments, const std::string& input = "/dev/null");

std::vector<std::string> split_lines(const std::string& text);

}  // namespace ptdecode::test
