// The writers of each format, behind `write_difference`.
#pragma once

#include <span>

#include "output/text/json.h"
#include "ptdecode/diff.h"

namespace ptdecode::diffing {

/// `top` is the most rows of each table, or 0 for all.
template <class Row>
std::span<const Row> top_rows(const std::vector<Row>& rows, size_t top) {
  return std::span(rows).first(top != 0 ? std::min(top, rows.size()) : rows.size());
}

/// Such as "+12.5%"; "new" or "gone" if one side is 0, and "=" if both are equal.
std::string relative_change(const Difference::Change& change);

std::string difference_text(const Difference& difference, const DifferenceLayout& layout);
std::string difference_csv(const Difference& difference, size_t top);

/// The document that `diff --format json` prints.
Json difference_json(const Difference& difference, size_t top = 0);

/// Lines of a stack and its old and new weight, which flamegraph.pl draws as a differential flame graph.
void write_folded_difference(const Difference& difference, StackWeight weight, const TextSink& sink);
void write_flame_graph(const Difference& difference, StackWeight weight, const TextSink& sink);

}  // namespace ptdecode::diffing
