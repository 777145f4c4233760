// Hot loops are compiled twice for x86-64: for any processor, and for those made since about 2013.
#pragma once

#ifdef __x86_64__
#define PTDECODE_MODERN_CPU [[gnu::target("avx2,bmi,bmi2,lzcnt,popcnt")]]
#else
#define PTDECODE_MODERN_CPU
#endif

namespace ptdecode {

/// Whether functions marked PTDECODE_MODERN_CPU should be used.
inline bool has_modern_cpu() {
#ifdef __x86_64__
  // Every processor with these two has the rest.
  static const bool modern = (__builtin_cpu_init(), __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"));
  return modern;
#else
  return false;
#endif
}

/// Calls `work`, which is compiled both ways with all that it can inline.
template <class Work>
auto run_compiled_for_host(Work&& work) {
  struct Versions {
    [[gnu::flatten, gnu::noinline]] PTDECODE_MODERN_CPU static auto modern(Work& body) { return body(); }
    [[gnu::flatten, gnu::noinline]] static auto plain(Work& body) { return body(); }
  };
  return has_modern_cpu() ? Versions::modern(work) : Versions::plain(work);
}

}  // namespace ptdecode
