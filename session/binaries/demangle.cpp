#include "session/binaries/demangle.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <string_view>

#define HAVE_DECL_BASENAME 1  // or libiberty declares it again, differently
#include <libiberty/demangle.h>

namespace ptdecode {
namespace {

bool is_ocaml(const char* name) {
  return std::strncmp(name, "caml", 4) == 0 && std::isupper(static_cast<unsigned char>(name[4])) != 0;
}

std::string demangle_ocaml(std::string_view rest) {
  std::string plain;
  while (!rest.empty()) {
    unsigned char code = 0;
    if (rest.starts_with("__")) {
      plain += '.';
      rest.remove_prefix(2);
    } else if (rest[0] == '$' && rest.size() >= 3 &&
               std::from_chars(rest.data() + 1, rest.data() + 3, code, 16).ptr == rest.data() + 3) {
      plain += static_cast<char>(code);
      rest.remove_prefix(3);
    } else {
      plain += rest[0];
      rest.remove_prefix(1);
    }
  }
  return plain;
}

bool is_java(const char* name) { return name[0] == 'L' && std::strchr(name, ';') != nullptr; }

/// Takes one type of a JVM descriptor, such as `I` or `[Ljava/lang/String;`. Empty if none comes next.
std::string take_java_type(std::string_view& rest) {
  constexpr std::string_view kLetters = "BCDFIJSVZ";
  constexpr const char* kPrimitives[] = {"byte", "char", "double", "float", "int", "long", "short", "void", "boolean"};
  const size_t dimensions = rest.find_first_not_of('[');
  if (dimensions == std::string_view::npos) return {};
  const char letter = rest[dimensions];
  const size_t last = letter == 'L' ? rest.find(';') : dimensions;
  if (last == std::string_view::npos || (letter != 'L' && kLetters.find(letter) == std::string_view::npos)) return {};
  std::string type(letter == 'L' ? rest.substr(dimensions + 1, last - dimensions - 1)
                                 : kPrimitives[kLetters.find(letter)]);
  std::replace(type.begin(), type.end(), '/', '.');
  for (size_t count = 0; count < dimensions; ++count) type += "[]";
  rest.remove_prefix(last + 1);
  return type;
}

/// `Ljava/lang/String;charAt(I)C`, as perf's JVMTI agent names a method, becomes `java.lang.String.charAt(int)`.
std::string demangle_java(std::string_view name) {
  std::string_view rest = name;
  std::string plain = take_java_type(rest);
  if (!rest.starts_with('<')) plain += '.';  // perf has none before <init>
  const size_t open = rest.find('(');
  if (open == std::string_view::npos) return std::string(name);
  plain += rest.substr(0, open + 1);
  for (rest.remove_prefix(open + 1); !rest.starts_with(')');) {
    const std::string type = take_java_type(rest);
    if (type.empty()) return std::string(name);
    plain += type + (rest.starts_with(')') ? "" : ", ");
  }
  return plain + ')';
}

}  // namespace

bool may_be_mangled(const char* name) {
  return (name[0] == '_' && (name[1] == 'Z' || name[1] == 'R' || name[1] == 'G')) || is_ocaml(name) || is_java(name);
}

std::string demangle(const char* name) {
  if (!may_be_mangled(name)) return name;
  if (is_ocaml(name)) return demangle_ocaml(name + 4);
  if (is_java(name)) return demangle_java(name);
  char* plain = cplus_demangle(name, DMGL_NO_OPTS);
  std::string result = plain && *plain != '\0' ? plain : name;
  std::free(plain);
  return result;
}

}  // namespace ptdecode
