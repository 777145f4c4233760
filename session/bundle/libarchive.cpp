#include "session/bundle/libarchive.h"

#include <dlfcn.h>

#include <stdexcept>

#include "decoder/shared_library.h"

namespace ptdecode {

void* libarchive_function(const char* name) {
  static void* const library = load_library("libarchive.so.13");
  void* function = library != nullptr ? dlsym(library, name) : nullptr;
  if (function == nullptr) throw std::runtime_error("bundles need libarchive.so.13, which cannot be loaded");
  return function;
}

}  // namespace ptdecode
