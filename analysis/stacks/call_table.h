#pragma once

#include "analysis/stacks/histogram.h"
#include "analysis/stacks/stack.h"

namespace ptdecode {

/// Sums the calls of each function.
class CallTable final : public StackObserver {
 public:
  void leave(const Stack& stack, bool whole) override;
  void call_locally(const Stack& stack) override { ++row_of(stack.top().function).local_calls; }

  /// Both must number their functions alike.
  void merge(const CallTable& other);

  /// Lists the functions that pass the filter and, unless it is empty, have this name.
  CallProfile profile(const FunctionNames& functions, bool timed, std::string_view name = {}) const;

  /// Of all functions of this name.
  Histogram durations(const FunctionNames& functions, std::string_view name) const;

 private:
  struct Row {
    std::array<u64, 3> arrivals{};  ///< by Arrival
    u64 local_calls = 0;
    Cost self;
    Cost total;
    Histogram durations;
  };

  Row& row_of(FunctionId function) {
    if (function >= rows_.size()) rows_.resize(function + 1);
    return rows_[function];
  }

  std::vector<Row> rows_ = std::vector<Row>(kAbsences);
};

}  // namespace ptdecode
