// A report's options, parsed and checked.
#pragma once

#include <string_view>
#include <vector>

#include "decoder/bytes.h"
#include "ptdecode/report.h"

namespace ptdecode::report {

enum class Field : u8 {
  Comm,
  Thread,
  Process,
  Cpu,
  Dso,
  Symbol,
  Srcline,
  Address,
  Cycles,
  Mispredict,
  // These are of a sampled operation.
  DataAddress,
  DataLine,
  DataPage,
  Source,
  OperationKind
};

constexpr bool is_of_operation(Field field) { return field >= Field::DataAddress; }

/// The bits of a data address that a key tells apart.
constexpr u64 data_mask_of(Field field) {
  return field == Field::DataAddress ? ~u64{0}
         : field == Field::DataLine  ? ~u64{63}
         : field == Field::DataPage  ? ~u64{4095}
                                     : 0;
}

/// Whether one of these keys of --sort is of a sampled operation.
bool sorts_by_operation(const std::vector<std::string>& keys);

/// Which address a key looks at. The own address of a branch is its target.
enum class Side : u8 { Own, From, To };

/// One key of --sort, and so one column.
struct Key {
  std::string_view name;
  Field field;
  Side side;
  std::string_view heading;
  std::string_view column;  ///< in CSV and JSON
};

/// The value of -g.
struct GraphStyle {
  enum class Shape : u8 { None, Graph, Flat, Folded };
  enum class Value : u8 { Percent, Period, Count };

  Shape shape = Shape::Graph;
  Value value = Value::Percent;
  std::optional<bool> callers_first;
  std::optional<double> threshold;  ///< in percent
};

/// Throws Unsupported on a word that it does not know.
GraphStyle parse_graph_style(std::string_view text);

struct Plan {
  /// Throws Unsupported on an unknown key, and std::runtime_error on other bad options.
  Plan(const ReportLayout& chosen, bool by_branch);

  bool has(Field field) const;
  bool is_text() const { return layout.format == ReportLayout::Format::Text; }
  bool has_graphs() const { return graph.shape != GraphStyle::Shape::None; }
  bool uses_chains() const { return children || has_graphs(); }

  ReportLayout layout;
  std::vector<Key> keys;
  bool branches;  ///< each entry of a branch stack counts, in place of its sample
  bool children = false;
  bool inlines = false;
  bool operations = false;  ///< sampled operations count, with their figures, and nothing else does

  GraphStyle graph{.shape = GraphStyle::Shape::None};
  bool callers_first = false;
  double threshold = 0;
  size_t max_stack = 0;
};

}  // namespace ptdecode::report
