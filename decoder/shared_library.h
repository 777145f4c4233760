// Loading a library that only some runs need. cmake/carry.py lists those that the packages carry.
#pragma once

#include <dlfcn.h>

#include <string>

namespace ptdecode {

/// Null if it is missing. The wheel's own copy comes first. That has another name, so that nothing else in the process
/// takes it for the system's.
inline void* load_library(const std::string& soname) {
  void* const carried = dlopen(("ptdecode-" + soname).c_str(), RTLD_LAZY | RTLD_LOCAL);
  return carried != nullptr ? carried : dlopen(soname.c_str(), RTLD_LAZY | RTLD_LOCAL);
}

}  // namespace ptdecode
