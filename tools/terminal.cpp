#include "tools/terminal.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <system_error>

#include "ptdecode/text.h"

namespace ptdecode::tools {
namespace {

using Clock = std::chrono::steady_clock;

constexpr auto kQuietStart = std::chrono::milliseconds(500);
constexpr auto kRedrawEvery = std::chrono::milliseconds(100);
constexpr size_t kBarWidth = 40;
constexpr int kPipeBytes = 1 << 20;

const bool kOutputIsTerminal = isatty(STDOUT_FILENO) != 0;
const bool kErrorIsTerminal = isatty(STDERR_FILENO) != 0;

pid_t pager = -1;
int terminal = -1;  ///< what standard output was before the pager
bool printed = false;
size_t progress_width = 0;  ///< of the bar or status that is shown
Clock::time_point next_draw = Clock::now() + kQuietStart;

bool is_dumb() {
  const char* term = std::getenv("TERM");
  return term == nullptr || std::string_view(term) == "dumb";
}

std::string pager_command() {
  for (const char* variable : {"PERF_PAGER", "PAGER"}) {
    if (const char* command = std::getenv(variable)) return command;
  }
  return access("/usr/bin/less", X_OK) == 0 ? "/usr/bin/less" : "";
}

[[noreturn]] void become_pager(const std::string& command, int input) {
  dup2(input, STDIN_FILENO);
  std::signal(SIGPIPE, SIG_DFL);
  pollfd first_text{STDIN_FILENO, POLLIN, 0};  // until then the screen is the progress bar's
  poll(&first_text, 1, -1);
  if ((first_text.revents & POLLIN) == 0) _exit(0);
  setenv("LESS", "FRSX", 0);
  execl("/bin/sh", "sh", "-c", command.c_str(), nullptr);
  _exit(127);
}

void begin_output() {
  if (printed) return;
  printed = true;
  if (kOutputIsTerminal) hide_progress();
  if (pager > 0) std::signal(SIGINT, SIG_IGN);     // it is meant for the pager, and leaving the pager ends the run
  fcntl(STDOUT_FILENO, F_SETPIPE_SZ, kPipeBytes);  // fewer switches to the reader; harmless if it is no pipe
}

[[noreturn]] void fail_output() { throw std::system_error(errno, std::generic_category(), "cannot write the output"); }

}  // namespace

void print(std::string_view text) {
  if (!text.empty()) begin_output();
  while (!text.empty()) {
    const ssize_t written = write(STDOUT_FILENO, text.data(), text.size());
    if (written >= 0) {
      text.remove_prefix(written);
    } else if (errno == EAGAIN) {
      pollfd room{STDOUT_FILENO, POLLOUT, 0};
      poll(&room, 1, -1);
    } else if (errno != EINTR) {
      fail_output();
    }
  }
}

void print_through_stdio(std::string_view text) {
  begin_output();
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size()) fail_output();
}

void flush_stdio() {
  if (std::fflush(stdout) != 0) fail_output();
}

void complain(std::string_view line) {
  hide_progress();
  std::fputs(fmt::format("ptdecode: {}\n", printable(line)).c_str(), stderr);
}

void start_pager() {
  if (!kOutputIsTerminal || pager >= 0) return;
  const std::string command = pager_command();
  int ends[2];
  if (command.empty() || command == "cat" || pipe2(ends, O_CLOEXEC) != 0) return;
  pager = fork();
  if (pager == 0) {
    close(ends[1]);
    become_pager(command, ends[0]);
  }
  if (pager > 0) {
    terminal = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    dup2(ends[1], STDOUT_FILENO);
  }
  close(ends[0]);
  close(ends[1]);
}

void finish_pager() {
  if (pager <= 0) return;
  std::fflush(stdout);
  dup2(terminal, STDOUT_FILENO);
  close(terminal);
  while (waitpid(pager, nullptr, 0) < 0 && errno == EINTR) {
  }
  pager = -1;
}

bool use_colour() { return kOutputIsTerminal && !is_dumb() && std::getenv("NO_COLOR") == nullptr; }

void show_progress(std::uint64_t done, std::uint64_t total) {
  if (!kErrorIsTerminal || total == 0 || (printed && kOutputIsTerminal) || Clock::now() < next_draw) return;
  next_draw = Clock::now() + kRedrawEvery;
  const double share = std::min(1.0, static_cast<double>(done) / static_cast<double>(total));
  const std::string filled(static_cast<size_t>(share * kBarWidth), '#');
  show_status(fmt::format("decoding [{:<{}}] {:3.0f}%", filled, kBarWidth, 100 * share));
}

void show_status(std::string_view line) {
  if (!kErrorIsTerminal) return;
  winsize window{};  // a line that wraps cannot be drawn over
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col != 0) line = line.substr(0, window.ws_col - 1);
  progress_width = std::max(progress_width, line.size());
  std::fputs(fmt::format("\r{:<{}}", line, progress_width).c_str(), stderr);
}

void hide_progress() {
  if (progress_width != 0) std::fputs(fmt::format("\r{:{}}\r", "", progress_width).c_str(), stderr);
  progress_width = 0;
}

}  // namespace ptdecode::tools
