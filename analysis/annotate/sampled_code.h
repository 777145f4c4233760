// What `annotate` shows of a recording that has sampled operations in place of a flow.
#pragma once

#include "analysis/annotate/code_counts.h"

namespace ptdecode::annotating {

/// As `count_code`, but it fills FunctionCounts::sampled, and functions are by falling latency.
CodeCounts count_sampled_code(Session& session, FunctionNames& names, const DecodeOptions& decode,
                              const Filter& filter);

/// For each of the functions, the cache lines on which its loads and stores had the most latency in all. To hold the
/// figures of only those, it decodes twice.
std::vector<std::vector<AnnotatedFunction::DataLine>> costliest_data(Session& session,
                                                                     std::span<const FunctionCounts* const> functions,
                                                                     const DecodeOptions& decode, const Filter& filter);

}  // namespace ptdecode::annotating
