#include "ptdecode/gdb.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <system_error>
#include <utility>

#include "tools/place_choice.h"
#include "tools/terminal.h"

namespace ptdecode::tools {
namespace {

// gdb can only talk to a command, so one copies between that and two pipes which gdb inherits. It must not depend on
// the user's shell, and no sh knows descriptors above 9.
constexpr int kRepliesDescriptor = 8;
constexpr int kRequestsDescriptor = 9;
constexpr const char* kRelay = "| exec sh -c 'cat <&8 2>&- 9>&- & exec cat >&9'";

class GdbPipe {
 public:
  GdbPipe() {
    int low[2];
    if (pipe2(low, O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category(), "cannot make a pipe");
    for (const int side : {0, 1}) {
      ends_[side] = fcntl(low[side], F_DUPFD_CLOEXEC, kRequestsDescriptor + 1);
      close(low[side]);
    }
  }
  GdbPipe(const GdbPipe&) = delete;
  ~GdbPipe() {
    close_reader();
    close_writer();
  }

  int reader() const { return ends_[0]; }
  int writer() const { return ends_[1]; }
  void close_reader() { close(std::exchange(ends_[0], -1)); }
  void close_writer() { close(std::exchange(ends_[1], -1)); }

 private:
  int ends_[2] = {-1, -1};
};

/// Returns 0 or an errno value.
int spawn_gdb(pid_t& child, std::string program, std::vector<std::string> arguments, int replies, int requests) {
  std::vector<char*> argv{program.data()};
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, replies, kRepliesDescriptor);
  posix_spawn_file_actions_adddup2(&files, requests, kRequestsDescriptor);
  sigset_t ignored;
  sigemptyset(&ignored);
  for (const int signal : {SIGINT, SIGQUIT, SIGPIPE, SIGXFSZ}) sigaddset(&ignored, signal);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigdefault(&attributes, &ignored);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
  const int error = posix_spawnp(&child, program.c_str(), &files, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  return error;
}

class GdbCommand final : public Command {
  void declare(Options& options) override {
    input_.declare(options);
    place_.declare(options);
    options.value("--instructions", "N", gdb_.instructions, "On x86, how many gdb gets before the place (250000)");
    options.value("--gdb", "PROGRAM", program_,
                  "The gdb to run; by default gdb, or gdb-multiarch for another processor");
    options.pass_on_to(extra_);
    options.note("Options for gdb", "  All that follows -- goes to gdb.\n");
    options.example("", "Start at the end, such as a crash, and go back with reverse-step or reverse-continue");
    options.example("--call 'handle_request#134'", "Start where one call returns");
    options.example("-- -batch -ex 'break copy' -ex reverse-continue -ex bt", "Who called copy last");
  }

  int run() override {
    const Trace trace = input_.open();
    gdb_.decode = place_.decode_options(trace);
    gdb_.filter = place_.filter;
    gdb_.time = place_.time(trace);
    GdbServer server(trace, gdb_);
    hide_progress();
    for (const std::string& line : take_warnings()) complain(line);

    GdbPipe requests;
    GdbPipe replies;
    std::signal(SIGINT, SIG_IGN);  // the keyboard is gdb's now
    std::signal(SIGQUIT, SIG_IGN);
    const pid_t child = start(server, replies.reader(), requests.writer());
    replies.close_reader();
    requests.close_writer();
    std::exception_ptr failure;
    try {
      server.serve(requests.reader(), replies.writer());
    } catch (...) {
      failure = std::current_exception();  // gdb keeps the terminal until the user leaves it
    }
    replies.close_writer();
    requests.close_reader();
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
    hide_progress();
    if (failure) std::rethrow_exception(failure);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }

  pid_t start(const GdbServer& server, int replies, int requests) const {
    std::vector<std::string> arguments = server.gdb_arguments(kRelay);
    arguments.insert(arguments.end(), extra_.begin(), extra_.end());
    const std::string program = !program_.empty() ? program_ : server.is_foreign() ? "gdb-multiarch" : "gdb";
    pid_t child = 0;
    const int error = spawn_gdb(child, program, arguments, replies, requests);
    if (error == 0) return child;
    throw std::runtime_error("cannot run " + program + ": " + std::generic_category().message(error) +
                             "; install it, or name another with --gdb");
  }

  InputOptions input_;
  PlaceChoice place_;
  GdbOptions gdb_;
  std::string program_;
  std::vector<std::string> extra_;
};

const Registration kGdb("gdb", "Run a recording backward and forward in gdb", make_command<GdbCommand>);

}  // namespace
}  // namespace ptdecode::tools
