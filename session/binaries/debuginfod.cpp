#include "session/binaries/debuginfod.h"

#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>

namespace ptdecode {

std::string fetch_from_debuginfod(const std::string& build_id, Artifact artifact) {
  const char* urls = std::getenv("DEBUGINFOD_URLS");
  if (!urls || *urls == '\0') return {};

  // Linking it would load curl and some thirty other libraries at every start.
  static void* const library = dlopen("libdebuginfod.so.1", RTLD_LAZY | RTLD_LOCAL);
  if (!library) return {};
  const auto begin = reinterpret_cast<void* (*)()>(dlsym(library, "debuginfod_begin"));
  const auto end = reinterpret_cast<void (*)(void*)>(dlsym(library, "debuginfod_end"));
  const auto find = reinterpret_cast<int (*)(void*, const char*, int, char**)>(
      dlsym(library, artifact == Artifact::Executable ? "debuginfod_find_executable" : "debuginfod_find_debuginfo"));
  void* client = begin && end && find ? begin() : nullptr;
  if (!client) return {};

  char* path = nullptr;
  const int fd = find(client, build_id.c_str(), 0, &path);  // a length of 0 means hex
  end(client);
  if (fd < 0) return {};
  close(fd);
  std::string result = path;
  std::free(path);
  return result;
}

}  // namespace ptdecode
