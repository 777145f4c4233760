#pragma once

#include "analysis/stacks/histogram.h"
#include "analysis/stacks/summing_observer.h"

namespace ptdecode {

/// Sums the calls of each function.
class CallTable final : public SummingObserver {
 public:
  struct Row {
    std::array<u64, 3> arrivals{};  ///< by Arrival
    u64 local_calls = 0;
    Cost self;
    Cost total;
    Histogram durations;

    bool empty() const { return arrivals == decltype(arrivals){}; }
    void operator+=(const Row& other);
  };

  /// By function; those past the end are empty.
  const std::vector<Row>& rows() const { return rows_; }

  Row& row_of(FunctionId function) {
    if (function >= rows_.size()) rows_.resize(function + 1);
    return rows_[function];
  }

  void leave(const Stack& stack, bool whole) override;
  void call_locally(const Stack& stack) override { ++row_of(stack.top().function).local_calls; }

  std::unique_ptr<Summariser> make_summariser() const override;
  void absorb(const Stack& stack, const PieceSums& sums, u32 piece) override;

  /// Both must number their functions alike.
  void merge(const CallTable& other);

  /// Lists the functions that pass the filter and, unless it is empty, have this name.
  CallProfile profile(const FunctionNames& functions, bool timed, std::string_view name = {}) const;

  /// One function's part of that, if it is listed.
  std::optional<FunctionCalls> calls_of(const FunctionNames& functions, FunctionId id) const;

  /// Of all functions of this name.
  Histogram durations(const FunctionNames& functions, std::string_view name) const;

 private:
  class Worker;
  struct Sums;

  std::vector<Row> rows_ = std::vector<Row>(kAbsences);
};

}  // namespace ptdecode
