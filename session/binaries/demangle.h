#pragma once

#include <string>

namespace ptdecode {

/// A quick test: if it is false, `demangle` changes nothing.
bool may_be_mangled(const char* name);

/// A name as perf prints it: of C++, Rust or OCaml without parameters, of Java with them. Any other stays as it is.
std::string demangle(const char* name);

}  // namespace ptdecode
