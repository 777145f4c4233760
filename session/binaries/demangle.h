#pragma once

#include <string>

namespace ptdecode {

/// A quick test: if it is false, `demangle` changes nothing.
bool may_be_mangled(const char* name);

/// A C++, Rust or OCaml name as perf prints it, which is without parameters. Any other name is returned as it is.
std::string demangle(const char* name);

}  // namespace ptdecode
