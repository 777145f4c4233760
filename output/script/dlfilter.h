#pragma once

#include <memory>

#include "output/script/plan.h"

namespace ptdecode::script {

/// A running plug-in with the interface of perf's --dlfilter. Not thread-safe. Every function throws
/// std::runtime_error if the plug-in cannot be loaded or returns an error.
class Dlfilter {
 public:
  /// Calls `start`.
  explicit Dlfilter(const Plan& plan);

  /// Calls `stop`, if `finish` has not.
  ~Dlfilter();

  /// Whether the plug-in keeps the sample. `early` is the call before the other filters.
  bool keeps(const Batch& batch, const RawSample& sample, bool early);

  void finish();

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace ptdecode::script
