#include "session/bundle/scratch_folder.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>

namespace ptdecode {
namespace {

const char* usual_parent() {
  const char* chosen = std::getenv("TMPDIR");
  return chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
}

}  // namespace

ScratchFolder::ScratchFolder()
    : path_(std::filesystem::absolute(usual_parent()) / "ptdecode-XXXXXX"), owner_(getpid()) {
  if (mkdtemp(path_.data()) == nullptr) {
    const int cause = errno;
    throw std::system_error(cause, std::generic_category(),
                            std::string("cannot make a temporary folder in ") + usual_parent());
  }
  start_sweeper();
}

// Where no shell can be started, only the destructor cleans up.
void ScratchFolder::start_sweeper() {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return;
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, ends[0], STDIN_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&files, STDOUT_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);  // out of reach of the terminal's signals

  const char* arguments[] = {"sh", "-c", R"(read -r line; command -p rm -rf -- "$0")", path_.c_str(), nullptr};
  char* environment[] = {nullptr};
  if (posix_spawn(&sweeper_, "/bin/sh", &files, &attributes, const_cast<char**>(arguments), environment) != 0) {
    sweeper_ = -1;
  }
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  close(ends[0]);
  lifeline_ = ends[1];
}

ScratchFolder::~ScratchFolder() {
  if (getpid() == owner_) {  // not in a forked copy
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
    // Closing the pipe would not end it while a forked copy lives.
    if (sweeper_ > 0 && waitpid(sweeper_, nullptr, WNOHANG) == 0 && kill(sweeper_, SIGKILL) == 0) {
      while (waitpid(sweeper_, nullptr, 0) < 0 && errno == EINTR) continue;
    }
  }
  if (lifeline_ >= 0) close(lifeline_);
}

}  // namespace ptdecode
