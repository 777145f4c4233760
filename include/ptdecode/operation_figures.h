// The sum of some sampled operations.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <numeric>

#include "ptdecode/operation.h"

namespace ptdecode {

/// Latencies are sums, in cycles.
struct OperationFigures {
  void add(const Operation& operation) {
    const bool branch = operation.kind == Operation::Kind::Branch;
    ++operations;
    total_latency += operation.total_latency;
    issue_latency += operation.issue_latency;
    translation_latency += operation.translation_latency;
    translations += std::uint64_t{operation.has(Operation::kTranslationLatency)};
    loads_by_source[static_cast<std::size_t>(operation.source)] +=
        std::uint64_t{operation.kind == Operation::Kind::Load};
    stores += std::uint64_t{operation.kind == Operation::Kind::Store};
    branches += std::uint64_t{branch};
    mispredictions += std::uint64_t{branch && operation.had(Operation::kMispredicted)};
  }

  void operator+=(const OperationFigures& other) {
    operations += other.operations;
    total_latency += other.total_latency;
    issue_latency += other.issue_latency;
    translation_latency += other.translation_latency;
    translations += other.translations;
    for (std::size_t source = 0; source < loads_by_source.size(); ++source)
      loads_by_source[source] += other.loads_by_source[source];
    stores += other.stores;
    branches += other.branches;
    mispredictions += other.mispredictions;
  }

  std::uint64_t loads() const {
    return std::accumulate(loads_by_source.begin(), loads_by_source.end(), std::uint64_t{0});
  }

  bool operator==(const OperationFigures&) const = default;

  std::uint64_t operations = 0;
  std::uint64_t total_latency = 0;
  std::uint64_t issue_latency = 0;
  std::uint64_t translation_latency = 0;
  std::uint64_t translations = 0;                   ///< operations that have a translation latency
  std::array<std::uint64_t, 16> loads_by_source{};  ///< by Operation::Source, with room for more
  std::uint64_t stores = 0;
  std::uint64_t branches = 0;
  std::uint64_t mispredictions = 0;
};

}  // namespace ptdecode
