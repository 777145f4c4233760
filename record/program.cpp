#include "record/program.h"

#include <elf.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <sstream>

#include "record/perf_event.h"
#include "session/binaries/file_image.h"

namespace ptdecode::recorder {
namespace {

Refusal cannot_run(const std::string& name, int error) {
  return Refusal(fmt::format("cannot run {}: {}", name, std::strerror(error)),
                 error == ENOENT ? Refusal::Cause::NoProgram : Refusal::Cause::BadProgram);
}

std::array<int, 2> connected_sockets() {
  std::array<int, 2> sockets{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets.data()) != 0) throw cannot_run("a program", errno);
  return sockets;
}

[[noreturn]] void become_program(const Program::Setting& setting, int socket) {
  std::vector<char*> arguments;
  arguments.reserve(setting.arguments.size() + 1);
  for (const std::string& argument : setting.arguments) arguments.push_back(const_cast<char*>(argument.c_str()));
  arguments.push_back(nullptr);
  if (setting.output_to_stderr) dup2(STDERR_FILENO, STDOUT_FILENO);
  if (char go = 0; TEMP_FAILURE_RETRY(read(socket, &go, 1)) == 1) {
    for (const int ignored : {SIGPIPE, SIGXFSZ}) std::signal(ignored, SIG_DFL);
    sigprocmask(SIG_SETMASK, &setting.signal_mask, nullptr);
    execvp(setting.path.c_str(), arguments.data());  // unlike execv, it runs a script without #! too
    const int error = errno;
    ::send(socket, &error, sizeof error, MSG_NOSIGNAL);
  }
  _exit(EXIT_FAILURE);
}

u64 entry_point_of(i32 pid) {
  const std::string vector = read_whole_file(fmt::format("/proc/{}/auxv", pid));
  ByteReader reader(bytes_of(vector));
  const bool is_32_bit = ByteReader(reader).read<u64>() >> 32 != 0;  // the first value follows its type at once
  const auto word = [&]() -> u64 { return is_32_bit ? reader.read<u32>() : reader.read<u64>(); };
  while (reader.ok()) {
    const u64 type = word();
    const u64 value = word();
    if (type == AT_ENTRY) return value;
  }
  throw Refusal(fmt::format("cannot read /proc/{}/auxv, to find the program's entry point", pid));
}

}  // namespace

std::string find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) {
    if (access(name.c_str(), X_OK) != 0) throw cannot_run(name, errno);
    if (!is_file(name)) throw cannot_run(name, EISDIR);
    return name;
  }
  const char* path = std::getenv("PATH");
  std::istringstream folders(path != nullptr ? path : "/usr/bin:/bin");
  for (std::string folder; std::getline(folders, folder, ':');) {
    std::string candidate = fmt::format("{}/{}", folder.empty() ? "." : folder, name);
    if (is_file(candidate) && access(candidate.c_str(), X_OK) == 0) return candidate;
  }
  throw cannot_run(name, ENOENT);
}

bool changes_identity(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && (((status.st_mode & S_ISUID) != 0 && status.st_uid != geteuid()) ||
                                              ((status.st_mode & S_ISGID) != 0 && status.st_gid != getegid()));
}

Program::Program(const Setting& setting) : Program(setting, connected_sockets()) {}

Program::Program(const Setting& setting, std::array<int, 2> sockets) : name_(setting.path), socket_(sockets[0]) {
  const Descriptor childs_socket(sockets[1]);
  pid_ = fork();
  if (pid_ < 0) throw cannot_run(name_, errno);
  if (pid_ != 0) return;
  close(socket_.get());
  become_program(setting, childs_socket.get());
}

Program::~Program() {
  if (stage_ == Stage::Started || status_) return;
  kill(pid_, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(pid_, nullptr, 0));
}

void Program::let_exec() const { ::send(socket_.get(), "", 1, MSG_NOSIGNAL); }

void Program::check_exec() const {
  int error = 0;
  if (TEMP_FAILURE_RETRY(read(socket_.get(), &error, sizeof error)) > 0) throw cannot_run(name_, error);
}

int Program::next_stop() {
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(pid_, &status, 0));
  if (WIFSTOPPED(status)) return status;
  status_ = status;
  check_exec();
  throw Refusal(name_ + " ended before it reached its entry point", Refusal::Cause::BadProgram);
}

// A hardware breakpoint stops it there with a signal, which is never delivered. That needs no knowledge of the cpu.
void Program::run_to_entry() {
  constexpr int kExecStop = SIGTRAP | PTRACE_EVENT_EXEC << 8;
  const auto resume = [&](long signal) { ptrace(PTRACE_CONT, pid_, nullptr, signal); };
  if (ptrace(PTRACE_SEIZE, pid_, nullptr, long{PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL}) != 0) {
    throw Refusal(
        fmt::format("cannot hold {} while its functions are looked up: ptrace: {}", name_, std::strerror(errno)));
  }
  let_exec();
  for (int status = 0; (status = next_stop()) >> 8 != kExecStop;) resume(WSTOPSIG(status));

  const perf_event_attr attr = breakpoint_attr(entry_point_of(pid_));
  const Descriptor breakpoint = open_event(attr, pid_, -1);
  if (breakpoint.get() < 0) throw refusal_to_open(errno, "the start of " + name_, attr, pid_);
  const f_owner_ex owner{F_OWNER_TID, pid_};
  fcntl(breakpoint.get(), F_SETOWN_EX, &owner);
  fcntl(breakpoint.get(), F_SETSIG, SIGSTOP);
  fcntl(breakpoint.get(), F_SETFL, O_ASYNC);
  resume(0);
  for (int status = 0; WSTOPSIG(status = next_stop()) != SIGSTOP;) resume(status >> 16 == 0 ? WSTOPSIG(status) : 0);
  stage_ = Stage::AtEntry;
}

void Program::start() {
  if (stage_ == Stage::AtEntry) {
    ptrace(PTRACE_DETACH, pid_, nullptr, nullptr);
  } else {
    let_exec();
    check_exec();
  }
  stage_ = Stage::Started;
}

std::optional<int> Program::status() {
  if (int status = 0; !status_ && waitpid(pid_, &status, WNOHANG) == pid_) status_ = status;
  return status_;
}

void Program::send(int signal) {
  if (!status()) kill(pid_, signal);
}

}  // namespace ptdecode::recorder
