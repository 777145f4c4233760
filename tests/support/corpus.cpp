#include "tests/support/corpus.h"

#include "tests/sim/truth_reader.h"

namespace ptdecode::test {

Trace open_case(std::string_view name) {
  OpenOptions options;
  options.symfs = sim::symfs_path();
  options.build_id_cache = sim::symfs_path() / ".debug";
  return Trace::open(sim::perf_data_path(name), options);
}

Outcome run_on_case(std::string_view name, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), PTDECODE_TOOL);
  arguments.insert(arguments.end(), {"--symfs", sim::symfs_path(), sim::perf_data_path(name)});
  return run(arguments);
}

}  // namespace ptdecode::test
