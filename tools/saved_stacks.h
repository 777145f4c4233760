// Saved stacks as the input of a subcommand.
#pragma once

#include "ptdecode/stack_profile.h"
#include "tools/shared_options.h"

namespace ptdecode::tools {

bool has_saved_stacks(const InputOptions& input);

/// The sum of saved stacks and recordings. Throws BadOption if there are saved ones and `decode` chooses only a part.
StackProfile sum_stacks(const InputOptions& input, const DecodeChoice& decode, bool inlines);

}  // namespace ptdecode::tools
