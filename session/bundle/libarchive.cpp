#include "session/bundle/libarchive.h"

#include <dlfcn.h>

#include <stdexcept>

namespace ptdecode {

void* libarchive_function(const char* name) {
  static void* const library = dlopen("libarchive.so.13", RTLD_LAZY | RTLD_LOCAL);
  void* function = library != nullptr ? dlsym(library, name) : nullptr;
  if (function == nullptr) throw std::runtime_error("bundles need libarchive.so.13, which cannot be loaded");
  return function;
}

}  // namespace ptdecode
