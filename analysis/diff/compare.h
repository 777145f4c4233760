#pragma once

#include "ptdecode/diff.h"

namespace ptdecode::diffing {

/// `diff` without the text of lines.
Difference compare(const Trace& before, const Trace& after, const DiffOptions& options);

inline std::uint64_t size_of(const Difference::Change& change) {
  return change.after > change.before ? change.after - change.before : change.before - change.after;
}

/// The column that orders rows.
const Difference::Change& column_of(const Difference::FunctionRow& row, DiffOrder order);

inline bool goes_by_instructions(DiffOrder order) {
  return order == DiffOrder::Instructions || order == DiffOrder::Calls;
}

template <class SourceRow>
const Difference::Change& column_of(const SourceRow& row, DiffOrder order) {
  return goes_by_instructions(order) ? row.instructions : row.time;
}

}  // namespace ptdecode::diffing
