#include "tools/perf_link.h"

#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <sstream>

#include "tools/shared_options.h"

namespace ptdecode::tools {
namespace {

/// Empty if there is none.
std::string find_real_perf() {
  namespace fs = std::filesystem;
  const char* path = std::getenv("PATH");
  std::istringstream folders(path != nullptr ? path : "/usr/bin:/bin");
  for (std::string folder; std::getline(folders, folder, ':');) {
    std::string candidate = (folder.empty() ? "." : folder) + "/perf";
    std::error_code error;
    const fs::path target = fs::canonical(candidate, error);
    // The link of another copy of this program would hand the command back for ever.
    if (error || target.filename() == "ptdecode" || fs::equivalent(target, "/proc/self/exe", error)) continue;
    if (fs::is_regular_file(target, error) && access(candidate.c_str(), X_OK) == 0) return candidate;
  }
  return "";
}

}  // namespace

bool is_named_perf() { return std::string_view(program_invocation_short_name) == "perf"; }

bool stands_in_for_perf(std::string_view command) {
  return command == "script" || command == "report" || command == "inject" || command == "buildid-list";
}

bool can_hand_over() { return is_named_perf() && !consumed_standard_input() && !find_real_perf().empty(); }

void hand_over(char** argv) {
  std::string perf = find_real_perf();
  char* const own_name = argv[0];
  argv[0] = perf.data();
  std::signal(SIGPIPE, SIG_DFL);
  std::signal(SIGXFSZ, SIG_DFL);
  execv(perf.c_str(), argv);
  argv[0] = own_name;
}

}  // namespace ptdecode::tools
