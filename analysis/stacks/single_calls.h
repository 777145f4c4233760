#pragma once

#include <map>

#include "analysis/stacks/stack.h"
#include "ptdecode/calls.h"

namespace ptdecode {

/// Takes apart each call of the functions of one name. Keeps the slowest, and one for each bucket of a Histogram.
class SingleCalls final : public StackObserver {
 public:
  static constexpr size_t kSlowest = 10;

  SingleCalls(const FunctionNames& functions, std::string name, std::string recording = "")
      : functions_(functions), name_(std::move(name)), recording_(std::move(recording)) {}

  void enter(const Stack& stack) override;
  void leave(const Stack& stack, bool whole) override;
  void graft(const Stack& stack, const Stack& later, FunctionId callee) override;

  void merge(const SingleCalls& other);

  const std::vector<Call>& slowest() const { return slowest_; }

  /// A call that took about this long, which must be a quantile of all.
  std::optional<Call> like(u64 duration) const;

 private:
  struct Part {
    u64 calls = 0;
    u64 time = 0;
  };
  struct OpenCall {
    size_t depth = 0;
    std::array<u64, kAbsences> absences;  ///< the stack's, on entry
    u64 absent_at_callee = 0;             ///< their sum when the current callee was entered
    std::map<FunctionId, Part> callees;
  };

  bool wanted(FunctionId function);
  void keep(const Stack& stack, const OpenCall& open);
  bool is_slow(u64 duration) const { return slowest_.size() < kSlowest || duration > slowest_.back().duration; }
  void rank(Call call);

  const FunctionNames& functions_;
  std::string name_;
  std::string recording_;
  std::vector<bool> wanted_;
  PerStack<std::vector<OpenCall>> open_;
  std::vector<Call> slowest_;
  std::map<u32, Call> examples_;
};

}  // namespace ptdecode
