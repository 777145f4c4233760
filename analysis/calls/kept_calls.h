// The single calls that are worth keeping out of very many: the slowest, and some typical ones.
#pragma once

#include <map>
#include <memory>

#include "analysis/calls/causes.h"
#include "analysis/stacks/histogram.h"

namespace ptdecode {

/// What CallOptions::slower_than says.
struct SlowLimit {
  /// Throws BadOption.
  static SlowLimit parse(const std::string& text);

  /// Throws BadOption if the limit is a time and durations are not, or the reverse.
  void check_unit(bool timed) const;

  std::optional<double> percentile;
  u64 duration = 0;  ///< if there is no percentile
  bool has_unit = false;
};

struct KeptCall {
  Call call;
  FunctionId function = 0;
  bool inlined = false;
  std::shared_ptr<const u64> number;  ///< of its id, which is settled later; null for a span
  std::vector<Charge> charges;        ///< these become `times` before the recording is closed
  std::vector<NodeTime> times;
};

/// The calls with the highest scores, as many as fit. Of equal ones, the first stay.
class CallPool {
 public:
  using Calls = std::multimap<u64, std::shared_ptr<KeptCall>, std::greater<>>;

  explicit CallPool(size_t most) : most_(most) {}

  const Calls& calls() const { return calls_; }
  bool wants(u64 score) const { return calls_.size() < most_ || (most_ != 0 && score > calls_.rbegin()->first); }
  void add(u64 score, const std::shared_ptr<KeptCall>& call);
  void merge(const CallPool& other);

  /// Must follow a change of the calls' charges or times.
  void weigh();

 private:
  Calls calls_;
  size_t most_;
  size_t weight_ = 0;  ///< their charges and times
};

/// Takes memory that does not grow with the number of calls.
class KeptCalls {
 public:
  /// Why a call is wanted.
  struct Need {
    bool listed = false;     ///< with its callees
    bool explained = false;  ///< with its charges
  };

  /// Without `limit`, no explanation is wanted.
  KeptCalls(size_t listed, const std::optional<SlowLimit>& limit);

  /// Must be told every whole call. If that is needed, `keep` must follow.
  Need count(u64 start, u64 duration);
  void keep(const std::shared_ptr<KeptCall>& call);

  /// Each once.
  std::vector<KeptCall*> all() const;

  /// Turns the charges into times. With `is_last`, nothing will be merged, so the calls that are neither slow nor
  /// typical are passed over.
  void locate(ChargeLocator& locator, const FunctionNames& names, bool is_last);

  void merge(const KeptCalls& other);

  const Histogram& durations() const { return durations_; }
  std::vector<Call> slowest() const;
  std::optional<Call> median_call() const;
  std::optional<Explanation> explain(const SourceTree& tree, CallsOfCauses* members = nullptr) const;

 private:
  struct Contrast {
    u64 threshold = 0;
    u64 slow_calls = 0;
    std::vector<KeptCall*> slow;  ///< the slowest first
    std::vector<KeptCall*> typical;
  };

  bool may_be_slow(u64 duration) const { return limit_ && duration > limit_->duration; }
  Contrast contrast() const;

  std::optional<SlowLimit> limit_;
  Histogram durations_;
  u64 above_limit_ = 0;
  CallPool listed_;
  CallPool slow_;
  CallPool sample_;                                    ///< scored by lot
  std::map<u32, std::shared_ptr<KeptCall>> examples_;  ///< the first in each bucket of `durations_`
  std::vector<bool> has_example_;
};

/// Measures as `measure_calls` does, and gives `use` the calls that were kept, with the tree that explains them.
void keep_calls(const Trace& trace, const CallOptions& options,
                const std::function<void(const KeptCalls&, const SourceTree&)>& use);

}  // namespace ptdecode
