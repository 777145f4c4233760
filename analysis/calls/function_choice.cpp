#include "analysis/calls/function_choice.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "ptdecode/errors.h"

namespace ptdecode {
namespace {

/// FILE:LINE, SYMBOL+OFFSET or an address. Only those need the binaries to be searched.
bool reads_as_place(std::string_view pattern) {
  const std::string_view number = pattern.substr(pattern.find_last_of(":+") + 1);
  return number.find_first_not_of("0123456789abcdefABCDEFx") == number.npos &&
         number.find_first_of("0123456789") != number.npos;
}

std::vector<std::string_view> distinct_names(const FunctionNames& names) {
  std::set<std::string_view> all;
  for (FunctionId id = kAbsences; id < names.size(); ++id) all.insert(names[id].name);
  return {all.begin(), all.end()};
}

}  // namespace

FunctionChoice::FunctionChoice(Session& session, const FunctionNames& names, const std::string& pattern)
    : session_(session), names_(names), pattern_(pattern) {
  if (reads_as_place(pattern)) places_.emplace(session, std::span(&pattern, 1));
}

void FunctionChoice::judge(const Stack& stack) {
  const FunctionId function = stack.top().function;
  Fit fit = function < kAbsences ? Fit::None : pattern_.fit(names_[function].name);
  if (fit == Fit::None && places_ && holds_place(*places_, stack)) fit = Fit::Unqualified;
  if (function >= fits_.size()) fits_.resize(function + 1);
  fits_[function] = fit;
  best_ = std::max(best_, fit);
}

bool FunctionChoice::holds_place(const CodeMatcher& places, const Stack& stack) const {
  const std::string& name = names_[stack.top().function].name;
  const auto holds_range = [&](const CodeRange& range) { return range.binary->function(range.start).name == name; };
  const auto holds_address = [&](u64 address) {
    const Mapping* mapping = session_.timeline().find(stack.thread().task.space, address);
    return mapping != nullptr && binary_of(*mapping).function(mapping->offset_of(address)).name == name;
  };
  return std::ranges::any_of(places.ranges(), holds_range) || std::ranges::any_of(places.addresses(), holds_address);
}

std::vector<std::string> FunctionChoice::chosen_names() const {
  std::set<std::string> chosen;
  for (FunctionId id = 0; id < fits_.size(); ++id) {
    if (best_ != Fit::None && fits_[id] == best_) chosen.insert(names_[id].name);
  }
  return {chosen.begin(), chosen.end()};
}

void throw_never_ran(std::string_view pattern, const FunctionNames& names) {
  throw CannotAnswer(
      fmt::format("no function named '{}' ran{}", pattern, did_you_mean(pattern, distinct_names(names))));
}

std::string unambiguous_short_name(const std::string& name, const FunctionNames& names) {
  const std::string shorter = short_name(name);
  if (shorter == name) return name;
  return best_matches(shorter, distinct_names(names)) == std::vector<std::string_view>{name} ? shorter : name;
}

}  // namespace ptdecode
