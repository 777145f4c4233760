#pragma once

#include "analysis/diff/measured_run.h"

namespace ptdecode::diffing {

/// Which binaries and functions of two runs are the same, wherever they were loaded and whatever has moved in them.
class FunctionPairs {
 public:
  /// Keeps a reference to the runs.
  explicit FunctionPairs(const MeasuredRuns& runs);

  /// Of the items of MeasuredRun::functions.
  const Pairing& functions() const { return functions_; }

  /// The start of a key, which is equal for the two binaries of a pair.
  std::string binary_key(Side side, const FunctionInfo& function) const;

  /// Whether the function's binary is known to be the same file in both runs.
  bool is_same_build(Side side, const FunctionInfo& function) const;

 private:
  const FunctionInfo& info_of(Side side, size_t function) const { return side_of(runs_, side)->info_of(function); }
  size_t binary_index(Side side, const FunctionInfo& function) const;
  Pairing pair_binaries() const;
  void pair_named_functions();
  void pair_stripped_functions();

  const MeasuredRuns& runs_;
  OldAndNew<std::vector<const FunctionInfo*>> binaries_;  ///< a function of each, by path
  Pairing binary_pairs_;
  Pairing functions_;
};

}  // namespace ptdecode::diffing
