#pragma once

#include <atomic>

#include "session/binaries/binaries.h"
#include "session/binaries/supplied_code.h"

namespace ptdecode {

/// What all binaries that a recording names have in common.
class NamedBinary : public Binary {
 public:
  NamedBinary(std::string name, std::string short_name, bool kernel)
      : name_(std::move(name)), short_name_(std::move(short_name)), kernel_(kernel) {}

  const std::string& name() const final { return name_; }
  const std::string& short_name() const final { return short_name_; }
  bool is_kernel() const final { return kernel_; }
  u64 link_address(u64 offset) const override { return offset; }
  std::vector<SourceLine> lines(u64 /*offset*/) const override { return {}; }

  Bytes bytes(u64 offset) const final {
    Bytes found = peek(offset);
    if (found.empty() && supplied_ != nullptr) found = supplied_->bytes(*this, offset);
    if (found.empty()) miss();
    return found;
  }

  /// Call it before the binary is shared.
  void fall_back_on(SuppliedCode* supplied) { supplied_ = supplied; }

  /// The bytes that its files have. Finding nothing is no problem.
  virtual Bytes peek(u64 offset) const = 0;

  /// Nothing unless something was asked for in vain and a file is to blame, or a file changed while it was in use.
  std::optional<BinaryProblem> problem() const {
    std::optional<BinaryProblem> found = missed_ ? lack() : std::nullopt;
    if (!found) found = flaw();
    if (found) found->name = name_;
    return found;
  }

 protected:
  void miss() const {
    if (!missed_.load(std::memory_order_relaxed)) missed_ = true;
  }

  /// What is lacking, without the binary's name.
  virtual std::optional<BinaryProblem> lack() const = 0;

  /// The same for what went wrong with the files that have been used so far.
  virtual std::optional<BinaryProblem> flaw() const { return std::nullopt; }

 private:
  std::string name_;
  std::string short_name_;
  bool kernel_;
  SuppliedCode* supplied_ = nullptr;
  mutable std::atomic<bool> missed_ = false;
};

}  // namespace ptdecode
