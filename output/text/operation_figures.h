// The figures of sampled operations as columns, for every table that shows them.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "analysis/common/operations.h"

namespace ptdecode {

/// For people: each heading is as wide as the cells of its column.
std::vector<std::string> figure_headings();

/// Mean latencies, and shares of the loads and of the branches; "-" where there is nothing to divide by.
std::vector<std::string> figure_cells(const OperationFigures& figures);

/// For programs: the sums, by their names in CSV and JSON.
std::vector<std::pair<std::string, u64>> figure_values(const OperationFigures& figures);

}  // namespace ptdecode
