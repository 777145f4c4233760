#include "session/binaries/demangle.h"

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

}  // namespace

bool may_be_mangled(const char* name) {
  return (name[0] == '_' && (name[1] == 'Z' || name[1] == 'R' || name[1] == 'G')) || is_ocaml(name);
}

std::string demangle(const char* name) {
  if (!may_be_mangled(name)) return name;
  if (is_ocaml(name)) return demangle_ocaml(name + 4);
  char* plain = cplus_demangle(name, DMGL_NO_OPTS);
  std::string result = plain && *plain != '\0' ? plain : name;
  std::free(plain);
  return result;
}

}  // namespace ptdecode
