#include "analysis/common/suggestions.h"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <vector>

namespace ptdecode {
namespace {

constexpr size_t kMostSuggestions = 3;
constexpr size_t kMostTypos = 3;
constexpr size_t kLettersPerTypo = 3;

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lower;
}

/// The fewest letters to add, drop, change or swap with a neighbour to turn `a` into `b`.
size_t typos_between(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<size_t> previous = row;
  std::vector<size_t> before_previous = row;
  for (size_t i = 1; i <= a.size(); ++i) {
    before_previous.swap(previous);
    previous.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({previous[j] + 1, row[j - 1] + 1, previous[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      const bool swapped = i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1];
      if (swapped) row[j] = std::min(row[j], before_previous[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

Suggestions::Suggestions(std::string_view word) : word_(lower_case(word)) {}

void Suggestions::consider(std::string_view spelling, std::string_view name) {
  const std::string lower = lower_case(spelling);
  const size_t allowed = std::min(word_.size() / kLettersPerTypo, kMostTypos);
  const bool alike_in_length = lower.size() <= word_.size() + allowed && word_.size() <= lower.size() + allowed;
  size_t distance = alike_in_length ? typos_between(word_, lower) : allowed + 1;
  if (distance > allowed) {
    if (allowed == 0 || lower.find(word_) == std::string::npos) return;
    distance = kMostTypos + 1;
  }
  best_.emplace(distance, name.size(), name);
  if (best_.size() > kMostSuggestions) best_.erase(std::prev(best_.end()));
}

std::string Suggestions::question() const {
  std::string text;
  for (const auto& [distance, length, name] : best_) {
    if (distance > std::get<0>(*best_.begin())) break;
    text += (text.empty() ? "; did you mean " : " or ") + name;
  }
  return text.empty() ? text : text + "?";
}

}  // namespace ptdecode
