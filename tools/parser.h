#pragma once

#include "tools/command.h"

namespace ptdecode::tools {

/// Runs the options' actions for the arguments after the subcommand's name, or returns the help if they ask for it.
/// Throws Unsupported, before any action, if an argument is not one of the options.
std::optional<std::string> parse(const Registration& command, const Options& options,
                                 std::vector<std::string> arguments, bool allow_positional);

}  // namespace ptdecode::tools
