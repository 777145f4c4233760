#pragma once

#include <string>
#include <vector>

#include "analysis/common/code_matcher.h"
#include "ptdecode/filter.h"

namespace ptdecode {

/// Evaluates a Filter on one recording, in two halves so that either can be cached. Immutable and thread-safe.
/// Making one may read symbol tables, so give workers copies.
class SampleFilter {
 public:
  /// Adds a warning to the session for each name or number in `filter` that the recording does not have.
  SampleFilter(Session& session, const Filter& filter);

  bool tests_task() const { return !pids_.empty() || !tids_.empty() || !comms_.empty(); }
  bool tests_code() const { return !binaries_.empty() || !code_.empty(); }

  /// Whether `passes_code` can differ between two mappings of the same code.
  bool tests_addresses() const { return !code_.addresses().empty(); }

  bool passes_task(const Task& task) const;

  /// `location` is that of `address`, with its symbol.
  bool passes_code(u64 address, const Location& location) const;

  /// Whether any code of the function passes.
  bool passes_function(const Mapping& mapping, const Function& function) const;

  bool passes(Symbolizer& symbolizer, const Task& task, u64 address) const {
    return (!tests_task() || passes_task(task)) &&
           (!tests_code() || passes_code(address, symbolizer.resolve(task, address)));
  }

 private:
  bool passes_binary(const Binary& binary) const;

  // The lists are sorted.
  std::vector<int> pids_;
  std::vector<int> tids_;
  std::vector<std::string> comms_;
  std::vector<std::string> binaries_;  ///< paths and file names
  CodeMatcher code_;
};

}  // namespace ptdecode
