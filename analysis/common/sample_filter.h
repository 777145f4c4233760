#pragma once

#include <string>
#include <vector>

#include "analysis/common/symbolizer.h"
#include "ptdecode/filter.h"

namespace ptdecode {

/// Evaluates a Filter, in two halves so that either can be cached. Immutable and thread-safe.
class SampleFilter {
 public:
  explicit SampleFilter(Filter filter);

  bool tests_task() const { return !filter_.pids.empty() || !filter_.tids.empty() || !filter_.comms.empty(); }
  bool tests_code() const { return !filter_.dsos.empty() || !filter_.symbols.empty(); }

  /// Whether `passes_code` can differ between two mappings of the same code.
  bool tests_addresses() const { return !addresses_.empty(); }

  bool passes_task(const Task& task) const;

  /// `location` is that of `address`, with its symbol.
  bool passes_code(u64 address, const Location& location) const;

  bool passes(Symbolizer& symbolizer, const Task& task, u64 address) const {
    return (!tests_task() || passes_task(task)) &&
           (!tests_code() || passes_code(address, symbolizer.resolve(task, address)));
  }

 private:
  Filter filter_;               ///< with its lists sorted
  std::vector<u64> addresses_;  ///< the symbols that can be read as numbers
};

}  // namespace ptdecode
