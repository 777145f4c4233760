// The program that the recorder starts.
#pragma once

#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include "session/perfdata/storage.h"

namespace ptdecode::recorder {

/// Finds it as a shell would. Throws Refusal if it is missing or may not be run.
std::string find_program(const std::string& name);

/// Whether running the file changes the user or group. The kernel then ends the events of the process.
bool changes_identity(const std::string& path);

class Program {
 public:
  struct Setting {
    std::string path;
    std::vector<std::string> arguments;
    sigset_t signal_mask{};
    bool output_to_stderr = false;
  };

  /// Forks a child that waits for `start`. If that never comes, the child is killed.
  explicit Program(const Setting& setting);
  ~Program();
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  i32 pid() const { return pid_; }

  /// Lets it run up to its entry point, where its libraries are loaded and none of its own code has run. Throws
  /// Refusal.
  void run_to_entry();
  bool is_at_entry() const { return stage_ == Stage::AtEntry; }

  /// Returns when the exec has succeeded. Throws Refusal if it failed.
  void start();

  /// As from waitpid; nothing while it runs.
  std::optional<int> status();

  void send(int signal);

 private:
  enum class Stage : u8 { Waiting, AtEntry, Started };

  Program(const Setting& setting, std::array<int, 2> sockets);
  void let_exec() const;
  void check_exec() const;
  int next_stop();

  std::string name_;
  Descriptor socket_;  ///< to the child, until its exec
  i32 pid_ = -1;
  Stage stage_ = Stage::Waiting;
  std::optional<int> status_;
};

}  // namespace ptdecode::recorder
