#include <filesystem>
#include <fstream>

#include "ptdecode/script.h"
#include "tools/shared_options.h"
#include "tools/terminal.h"

namespace ptdecode::tools {
namespace {

bool is_elf(const std::string& path) {
  std::error_code error;
  char magic[4] = {};
  if (std::filesystem::is_regular_file(path, error)) std::ifstream(path).read(magic, sizeof magic);
  return std::string_view(magic, sizeof magic) == "\177ELF";
}

class BuildIdList final : public Command {
  void declare(Options& options) override {
    input_.declare_file(options);
    options.example("perf.data", "The builds that decoding will need");
  }

  int run() override {
    if (is_elf(input_.paths()[0])) throw Unsupported("buildid-list reads recordings, not ELF files");
    const Trace trace = input_.open();
    start_pager();
    write_build_ids(trace, print);
    return 0;
  }

  InputOptions input_;
};

const Registration kBuildIdList("buildid-list", "List the binaries' build ids, as perf does",
                                make_command<BuildIdList>);

}  // namespace
}  // namespace ptdecode::tools
