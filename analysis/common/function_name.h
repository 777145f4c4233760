// The names of functions as people write and read them.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ptdecode {

/// For text that people read. A name that is longer than `width` loses its template arguments and then its outer
/// scopes, but never its class and method: `std::vector<int, std::allocator<int> >::assign` becomes
/// `std::vector::assign`, and at last `vector::assign`. As a NamePattern, the result fits the name.
std::string short_name(std::string_view name, size_t width = 60);

/// A user's name for some functions.
class NamePattern {
 public:
  /// From worst to best. A pattern selects only the names that it fits best, so `read` means `File::read` only where
  /// no function is called just `read`.
  enum class Fit {
    None,
    Glob,         ///< `parse_*`
    Unqualified,  ///< the name is the pattern with more: scopes, template arguments or a suffix such as `.isra.0`
    Exact
  };

  explicit NamePattern(std::string_view pattern);

  Fit fit(std::string_view name) const;

 private:
  bool fits_unqualified(std::string_view name) const;
  bool fits_glob(std::string_view name) const;

  std::string text_;
  std::string wanted_;  ///< `text_` demangled, and without parameters
  std::string word_;    ///< a part of every name that `wanted_` fits: most names are refused by one search for it
};

/// Those of `names` that `pattern` fits best.
std::vector<std::string_view> best_matches(std::string_view pattern, std::span<const std::string_view> names);

/// The end of a message about a pattern that fits none of `names`: "; did you mean A or B?", or nothing.
std::string did_you_mean(std::string_view pattern, std::span<const std::string_view> names);

}  // namespace ptdecode
