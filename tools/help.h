// What the program says about itself: to people, and to the completion scripts of their shells.
#pragma once

#include <span>

#include "tools/command.h"

namespace ptdecode::tools {

/// The list of subcommands.
std::string usage();

/// What follows a subcommand's options in its help: its notes and examples.
std::string help_ending(const Registration& command, const Options& options);

/// What the last of `words` may become, a line each: the word, a tab and a description. `words` are those of a command
/// line after the program's name. Nothing where a file's name is the best guess.
std::string completions(std::span<const std::string> words);

}  // namespace ptdecode::tools
