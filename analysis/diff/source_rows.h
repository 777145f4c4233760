// The rows for lines and inlined functions, from the counts of instructions and the debug information.
#pragma once

#include <set>

#include "analysis/diff/function_pairs.h"

namespace ptdecode::diffing {

/// Names of functions on each side; nothing stands for all.
using ChosenNames = std::optional<OldAndNew<std::set<std::string_view>>>;

/// Adds them in no particular order, for the code in the chosen functions, be they real or inlined.
void add_source_rows(const MeasuredRuns& runs, const FunctionPairs& pairs, const ChosenNames& chosen,
                     Difference& difference);

}  // namespace ptdecode::diffing
