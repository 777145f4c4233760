// Standing in for perf: the program does so when it is run through a link of that name.
#pragma once

#include <string_view>

namespace ptdecode::tools {

bool is_named_perf();

/// Whether perf has a subcommand of this name that means the same.
bool stands_in_for_perf(std::string_view command);

/// Whether throwing Unsupported would make the real perf, the first other one on PATH, run this command line.
bool can_hand_over();

/// Replaces the process with the real perf. Returns only if that fails.
void hand_over(char** argv);

}  // namespace ptdecode::tools
