#include "output/text/operation_figures.h"

#include <fmt/core.h>

namespace ptdecode {

std::vector<std::string> figure_headings() {
  return {"Latency", " Issue", " Xlat",  "   Loads", "  L1",     "  L2",   "  L3",
          "Peer",    "DRAM",   "Remote", "Other",    "Branches", "Mispred"};
}

std::vector<std::string> figure_cells(const OperationFigures& figures) {
  using Source = Operation::Source;
  const auto quotient = [](u64 sum, u64 count) { return static_cast<double>(sum) / static_cast<double>(count); };
  const auto mean = [&](u64 sum, u64 count) { return count != 0 ? fmt::format("{:.1f}", quotient(sum, count)) : "-"; };
  const u64 loads = figures.loads();
  const auto share = [&](std::initializer_list<Source> sources) -> std::string {
    u64 served = 0;
    for (const Source source : sources) served += figures.loads_by_source[static_cast<size_t>(source)];
    if (served == 0) return "-";
    return 100 * served < loads ? "<1%" : fmt::format("{:.0f}%", quotient(100 * served, loads));
  };
  std::vector<std::string> cells{
      mean(figures.total_latency, figures.operations),
      mean(figures.issue_latency, figures.operations),
      mean(figures.translation_latency, figures.translations),
      std::to_string(loads),
      share({Source::L1}),
      share({Source::L2}),
      share({Source::L3}),
      share({Source::PeerCore, Source::LocalCluster, Source::PeerCluster}),
      share({Source::Dram}),
      share({Source::Remote}),
      share({Source::Device, Source::Missed, Source::Unknown}),
      std::to_string(figures.branches),
      figures.branches != 0 ? mean(100 * figures.mispredictions, figures.branches) + "%" : "-"};
  static const std::vector<std::string> kHeadings = figure_headings();
  for (size_t column = 0; column < cells.size(); ++column) {
    cells[column] = fmt::format("{:>{}}", cells[column], kHeadings[column].size());
  }
  return cells;
}

std::vector<std::pair<std::string, u64>> figure_values(const OperationFigures& figures) {
  std::vector<std::pair<std::string, u64>> values{{"total_latency", figures.total_latency},
                                                  {"issue_latency", figures.issue_latency},
                                                  {"translation_latency", figures.translation_latency},
                                                  {"translations", figures.translations},
                                                  {"loads", figures.loads()},
                                                  {"stores", figures.stores},
                                                  {"branches", figures.branches},
                                                  {"mispredictions", figures.mispredictions}};
  for (size_t source = 0; source < kSourceCount; ++source) {
    values.emplace_back(fmt::format("loads_{}", name_of(static_cast<Operation::Source>(source))),
                        figures.loads_by_source[source]);
  }
  return values;
}

}  // namespace ptdecode
