#include "tests/fuzz/fuzzer.h"

#include <cstdio>
#include <cstdlib>
#include <stdexcept>

#include "tests/sim/truth_reader.h"
#include "tests/support/guest_cases.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"

namespace ptdecode::fuzz {

void require(bool holds, const char* claim) {
  if (holds) return;
  std::fprintf(stderr, "It does not hold that %s.\n", claim);
  std::abort();
}

const std::filesystem::path& scratch() {
  static const test::TempDir folder;
  return folder.path();
}

OpenOptions corpus_search() {
  return {.symfs = sim::symfs_path(),
          .binaries = {test::guest_file("brief/symfs"), test::guest_file("brief/mount/4200")},
          .build_id_cache = sim::symfs_path() / ".debug",
          .guests = {.code = true}};
}

std::vector<std::string> recordings(size_t limit) {
  std::vector<std::string> all;
  for (const char* name : {"perf.data", "bts.data", "coresight.data"}) {
    all.push_back(test::read_file(std::string(PTDECODE_SOURCE "/testdata/demo/") + name).substr(0, limit));
  }
  const std::string names =
      test::read_file(PTDECODE_CORPUS "/cases.txt") + test::read_file(PTDECODE_CORPUS "/sampled-cases.txt");
  for (const std::string& name : test::split_lines(names)) {
    const std::filesystem::path path = sim::perf_data_path(name);
    if (is_regular_file(path)) all.push_back(test::read_file(path).substr(0, limit));
  }
  for (const char* path :
       {"kernel/perf.data", "timeless/perf.data", "code/perf.data", "brief/uncorrelated.data/data"}) {
    all.push_back(test::read_file(test::guest_file(path)).substr(0, limit));
  }
  return all;
}

}  // namespace ptdecode::fuzz

// libFuzzer leaves alone the arguments that start with two dashes.
extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  using namespace ptdecode;
  setenv("DEBUGINFOD_URLS", "", 1);
  for (const char* name : {"HOME", "TMPDIR", "XDG_CACHE_HOME"}) setenv(name, fuzz::scratch().c_str(), 1);
  constexpr std::string_view kOption = "--seeds=";
  for (const std::string_view argument : std::span(*arguments, *count)) {
    if (!argument.starts_with(kOption)) continue;
    const std::filesystem::path folder = argument.substr(kOption.size());
    int number = 0;
    for (const std::string& seed : fuzz::seeds()) test::write_file(folder / ("seed-" + std::to_string(++number)), seed);
    fuzz::require(number != 0, "there are seeds");
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    ptdecode::fuzz::test_one({data, size});
  } catch (const std::runtime_error& refusal) {
    ptdecode::fuzz::require(*refusal.what() != '\0', "a refusal names its cause");
  }
  return 0;
}
