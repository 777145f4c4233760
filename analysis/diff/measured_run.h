#pragma once

#include "analysis/annotate/code_counts.h"
#include "analysis/diff/pairing.h"
#include "analysis/stacks/call_table.h"
#include "analysis/stacks/call_tree.h"

namespace ptdecode::diffing {

/// All that is compared of one recording, from one decode. It refers to the session.
struct MeasuredRun {
  MeasuredRun(Session& session, const DecodeOptions& decode, const DiffOptions& options, bool inlines);

  // Of an item of `functions`.
  const CallTable::Row& row_of(size_t function) const { return table.rows()[functions[function]]; }
  const FunctionInfo& info_of(size_t function) const { return names[functions[function]]; }
  u64 calls_of(size_t function) const {
    const auto& arrivals = row_of(function).arrivals;
    return arrivals[static_cast<size_t>(Arrival::Called)] + arrivals[static_cast<size_t>(Arrival::Jumped)];
  }

  FunctionNames names;
  CallTable table;
  CallTree tree;  ///< only with DiffOptions::stacks
  std::optional<annotating::CodeCounts> code;
  bool timed = false;

  /// Those that were on a stack, by binary. Those without a name are in order of address, and others by name.
  std::vector<FunctionId> functions;
};

using MeasuredRuns = OldAndNew<std::unique_ptr<const MeasuredRun>>;

}  // namespace ptdecode::diffing
