#include "analysis/common/function_name.h"

#include <fnmatch.h>

#include <algorithm>
#include <cctype>

#include "analysis/common/suggestions.h"
#include "session/binaries/demangle.h"

namespace ptdecode {
namespace {

constexpr std::string_view kOperator = "operator";

bool is_word_letter(char letter) { return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_'; }

/// The length of an `operator<`, `operator()` or the like at `at`, whose brackets have no partners; otherwise 0.
size_t bracket_operator_at(std::string_view name, size_t at) {
  if (!name.substr(at).starts_with(kOperator) || (at != 0 && is_word_letter(name[at - 1]))) return 0;
  for (const std::string_view sign : {"()", "<=>", "<<", ">>", "->", "<", ">"}) {
    if (name.substr(at + kOperator.size()).starts_with(sign)) return kOperator.size() + sign.size();
  }
  return 0;
}

/// The place after the first `close` from `at` on that has no `open` before it; the name's end if there is none.
size_t after_closing(std::string_view name, size_t at, char open, char close) {
  size_t depth = 1;
  size_t parentheses = 0;  // in a template argument such as `(N>1)`, angle brackets are comparisons
  while (at < name.size() && depth != 0) {
    if (const size_t length = bracket_operator_at(name, at)) {
      at += length;
      continue;
    }
    const char letter = name[at++];
    if (open == '<' && letter == '(') ++parentheses;
    if (open == '<' && letter == ')' && parentheses != 0) --parentheses;
    if (parentheses == 0 && letter == open) ++depth;
    if (parentheses == 0 && letter == close) --depth;
  }
  return at;
}

/// The length of a scope or qualifier at the start of `text` that tells a reader nothing; otherwise 0.
size_t noise_at(std::string_view text) {
  for (const std::string_view noise : {"(anonymous namespace)::", "__cxx11::", "__1::", " const"}) {
    if (text.starts_with(noise)) return noise.size();
  }
  return 0;
}

/// `name` without template arguments, parameters, ABI tags and noise. Rust's `<Type as Trait>::f` becomes `Type::f`,
/// and Go's `main.(*Type).f` becomes `main.Type.f`.
std::string plain_name(std::string_view name) {
  std::string plain;
  bool in_receiver = false;  // between the brackets of those two
  for (size_t at = 0; at < name.size();) {
    const std::string_view rest = name.substr(at);
    if (const size_t length = bracket_operator_at(name, at)) {
      plain += rest.substr(0, length);
      at += length + (rest.substr(length).starts_with(" <") ? 1 : 0);
    } else if (const size_t noise = noise_at(rest)) {
      at += noise;
    } else if ((rest[0] == '<' && (plain.empty() || plain.back() == ':')) || (rest[0] == '(' && plain.ends_with('.'))) {
      in_receiver = true;
      at += rest.starts_with("(*") ? 2 : 1;
    } else if (in_receiver && (rest[0] == '>' || rest[0] == ')' || rest.starts_with(" as "))) {
      in_receiver = false;
      at = rest[0] == ' ' ? after_closing(name, at, '<', '>') : at + 1;
    } else if (rest[0] == '<' || rest[0] == '(' || rest.starts_with("[abi:")) {
      at = after_closing(name, at + 1, rest[0], rest[0] == '<' ? '>' : rest[0] == '(' ? ')' : ']');
    } else {
      plain += name[at++];
    }
  }
  return plain;
}

/// Without what compilers add to the copies and parts of a function, and linkers to its versions.
std::string_view without_suffix(std::string_view name) {
  size_t end = name.ends_with("@plt") ? name.size() : name.find('@');
  for (const std::string_view suffix : {" [clone ", ".part.", ".isra.", ".constprop.", ".lto_priv.", ".llvm."}) {
    end = std::min(end, name.find(suffix));
  }
  name = name.substr(0, end);
  const size_t cold = name.rfind(".cold");
  const bool is_cold = cold != name.npos && name.find_first_not_of(".0123456789", cold + 5) == name.npos;
  return is_cold ? name.substr(0, cold) : name;
}

/// Whether `name` is `tail`, with or without scopes before it.
bool ends_with_scopes(std::string_view name, std::string_view tail) {
  if (!name.ends_with(tail)) return false;
  name.remove_suffix(tail.size());
  return name.empty() || name.ends_with("::") || name.ends_with('.') || name.ends_with('/');
}

/// Where each scope of a plain C++ or Rust name starts, and then the function itself.
std::vector<size_t> scope_starts(std::string_view plain) {
  std::vector<size_t> starts{0};
  // The type that a conversion operator names has scopes of its own.
  for (size_t at = 0; !plain.substr(at).starts_with("operator ") && (at = plain.find("::", at)) != plain.npos;) {
    starts.push_back(at += 2);
  }
  return starts;
}

/// `assign` for `std::vector<int>::assign`.
std::string own_name(std::string_view name) {
  const std::string plain = plain_name(without_suffix(name));
  const size_t dot = plain.rfind('.');
  return plain.substr(std::max(scope_starts(plain).back(), dot == plain.npos ? 0 : dot + 1));
}

/// Whether `pattern` has a wildcard. The brackets of `operator[]` and the star of `operator*` are none.
bool is_glob(std::string_view pattern) {
  if (pattern.ends_with("[]")) pattern.remove_suffix(2);
  for (const std::string_view sign : {"operator*", "operator*="}) {
    if (pattern.ends_with(sign)) pattern.remove_suffix(sign.size());
  }
  return pattern.find_first_of("*?[") != pattern.npos;
}

}  // namespace

std::string short_name(std::string_view name, size_t width) {
  if (name.size() <= width || name.find_first_of(":<") == name.npos) return std::string(name);
  const std::string plain = plain_name(name);
  if (plain.empty()) return std::string(name);
  const std::vector<size_t> starts = scope_starts(plain);
  // A lambda is known by the function that it is in.
  size_t latest = starts.size() < 2 ? 0 : starts.size() - 2;
  while (latest != 0 && plain[starts[latest]] == '{') --latest;
  size_t first = 0;
  while (first < latest && plain.size() - starts[first] > width) ++first;
  return plain.substr(starts[first]);
}

NamePattern::NamePattern(std::string_view pattern) : text_(pattern), wanted_(demangle(text_.c_str())) {
  if (wanted_.starts_with("::")) wanted_.erase(0, 2);
  // With template arguments, the user means those instances only.
  if (wanted_.find('<') == wanted_.npos) wanted_ = plain_name(wanted_);
  const auto end = std::find_if(wanted_.rbegin(), wanted_.rend(), is_word_letter);
  word_.assign(std::find_if_not(end, wanted_.rend(), is_word_letter).base(), end.base());
}

NamePattern::Fit NamePattern::fit(std::string_view name) const {
  if (name == text_) return Fit::Exact;
  if (fits_unqualified(name)) return Fit::Unqualified;
  return fits_glob(name) ? Fit::Glob : Fit::None;
}

bool NamePattern::fits_unqualified(std::string_view name) const {
  if (word_.empty() || name.find(word_) == name.npos) return false;
  const std::string_view bare = without_suffix(name);
  return ends_with_scopes(bare, wanted_) || ends_with_scopes(plain_name(bare), wanted_) ||
         ends_with_scopes(plain_name(name), wanted_);
}

bool NamePattern::fits_glob(std::string_view name) const {
  if (!is_glob(text_)) return false;
  if (fnmatch(text_.c_str(), std::string(name).c_str(), 0) == 0) return true;
  const std::string plain = plain_name(name);
  const std::vector<size_t> starts = scope_starts(plain);
  return std::ranges::any_of(starts, [&](size_t at) { return fnmatch(text_.c_str(), plain.c_str() + at, 0) == 0; });
}

std::vector<std::string_view> best_matches(std::string_view pattern, std::span<const std::string_view> names) {
  const NamePattern wanted(pattern);
  std::vector<std::string_view> matches;
  NamePattern::Fit best = NamePattern::Fit::Glob;
  for (const std::string_view name : names) {
    const NamePattern::Fit fit = wanted.fit(name);
    if (fit > best) matches.clear();
    best = std::max(best, fit);
    if (fit == best) matches.push_back(name);
  }
  return matches;
}

std::string did_you_mean(std::string_view pattern, std::span<const std::string_view> names) {
  std::string word = own_name(pattern);
  std::erase(word, '*');
  Suggestions suggestions(word);
  for (const std::string_view name : names) {
    if (!name.ends_with("@plt")) suggestions.consider(own_name(name), short_name(without_suffix(name)));
  }
  return suggestions.question();
}

}  // namespace ptdecode
