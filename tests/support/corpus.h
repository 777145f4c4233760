// The cases of the simulated corpus, by name.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ptdecode/trace.h"
#include "tests/support/process.h"

namespace ptdecode::test {

Trace open_case(std::string_view name);

/// Runs the command with these arguments, then the corpus's binaries and the case's recording.
Outcome run_on_case(std::string_view name, std::vector<std::string> arguments);

}  // namespace ptdecode::test
