#pragma once

#include <set>
#include <string>
#include <string_view>
#include <tuple>

namespace ptdecode {

/// Finds what a user may have meant by a word that names nothing: the names that differ from it by a few typos or,
/// failing those, contain it.
class Suggestions {
 public:
  explicit Suggestions(std::string_view word);

  /// Compares the word with `spelling`, and offers `name` if they are near.
  void consider(std::string_view spelling, std::string_view name);
  void consider(std::string_view name) { consider(name, name); }

  /// The end of a message: "; did you mean A or B?", or nothing.
  std::string question() const;

 private:
  std::string word_;                                        ///< in lower case
  std::set<std::tuple<size_t, size_t, std::string>> best_;  ///< distance, length and name
};

}  // namespace ptdecode
