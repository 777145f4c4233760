// What a pass over the trace notes of each thread: how far it has come, and how it ends.
#pragma once

#include "analysis/calls/step_observer.h"
#include "ptdecode/cursor.h"

namespace ptdecode {

struct ThreadLog {
  Task task;
  u64 steps = 0;
  u64 instructions = 0;
  u64 user_end = 0;
  u64 time = 0;  ///< by which those instructions had run

  // Each of these holds since the last instruction in user space.
  bool interrupted = false;
  bool lost = false;
  bool raises = false;  ///< its stack ended in `raise`
  bool exits = false;   ///< its stack ended in `_exit`
};

struct ThreadLogs {
  /// An empty one if the thread has not run.
  const ThreadLog& operator[](ThreadKey key) const;

  std::map<ThreadKey, ThreadLog> by_key;
  FunctionId functions = 0;  ///< above the id of every function that has been left
};

class ThreadLogger final : public StepObserver {
 public:
  ThreadLogger(Session& session, const FunctionNames& names, ThreadLogs logs);

  const ThreadLogs& logs() const { return logs_; }

  void leave(const Stack& stack, bool whole) override;
  void took(const Step& step, const Stack* stack) override;

 private:
  void take_edges(const Step& step, ThreadLog& log) const;

  const FunctionNames& names_;
  Blocks blocks_;
  TraceTraits traits_;
  u64 kernel_start_;
  ThreadLogs logs_;
  ThreadKey recent_key_ = 0;
  ThreadLog* recent_ = nullptr;
};

/// From the logs at the end of a pass, which went up to the time `until`.
std::vector<CursorThread> describe_threads(const Session& session, const ThreadLogs& logs, u64 until);

}  // namespace ptdecode
