#pragma once

#include <optional>

#include "analysis/common/code_matcher.h"
#include "analysis/common/function_name.h"
#include "analysis/stacks/stack.h"
#include "session/session.h"

namespace ptdecode {

/// The functions that a user's pattern names, among those that run. A pattern selects only the names that it fits best,
/// so a function that turns up later can displace those chosen so far.
class FunctionChoice {
 public:
  using Fit = NamePattern::Fit;

  FunctionChoice(Session& session, const FunctionNames& names, const std::string& pattern);

  /// Whether the top frame's function is chosen, as far as is known. Raises `best` if it fits better than any before.
  bool chooses(const Stack& stack) {
    const FunctionId function = stack.top().function;
    if (function >= fits_.size() || !fits_[function]) [[unlikely]] {
      judge(stack);
    }
    return best_ != Fit::None && fits_[function] == best_;
  }

  Fit best() const { return best_; }

  /// Sorted.
  std::vector<std::string> chosen_names() const;

 private:
  void judge(const Stack& stack);
  bool holds_place(const CodeMatcher& places, const Stack& stack) const;

  Session& session_;
  const FunctionNames& names_;
  NamePattern pattern_;
  std::optional<CodeMatcher> places_;     ///< if the pattern reads as a line or an address
  std::vector<std::optional<Fit>> fits_;  ///< by FunctionId
  Fit best_ = Fit::None;
};

/// Throws CannotAnswer, with the names that may have been meant.
[[noreturn]] void throw_never_ran(std::string_view pattern, const FunctionNames& names);

/// A shorter name that chooses the same function, or else the name itself.
std::string unambiguous_short_name(const std::string& name, const FunctionNames& names);

}  // namespace ptdecode
