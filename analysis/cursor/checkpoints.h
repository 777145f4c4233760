// Places in a trace from which it can be followed on, with the stacks of all threads.
//
// A pass starts at a checkpoint, and leaves new ones once it is past the last. When they take too much memory, every
// other one is dropped and the distance between them doubles.
#pragma once

#include "analysis/cursor/thread_log.h"
#include "analysis/stacks/saved_tracker.h"

namespace ptdecode {

/// Only tests change these.
struct CursorTuning {
  u64 chunk_bytes = 0;
  u64 distance = 1 << 18;  ///< between checkpoints at first, in edges and steps. To resume costs about as much.
  size_t most_bytes = 32 << 20;
  u64 page_instructions = 1 << 18;
};

struct Checkpoint {
  size_t bytes() const { return tracker.bytes() + logs.by_key.size() * 2 * sizeof(ThreadLog); }

  SavedTracker tracker;
  ThreadLogs logs{};
  u64 progress = 0;  ///< the edges and steps before it
};

/// Thread-safe.
class Checkpoints {
 public:
  /// `window` is null for the whole trace.
  Checkpoints(Session& session, std::shared_ptr<const FlowWindow> window, const CursorTuning& tuning = {});

  /// Those of the whole trace, which the session keeps. `tuning` counts only in the first call.
  static std::shared_ptr<Checkpoints> of(Session& session, const CursorTuning& tuning = {});

  using Test = std::function<bool(const ThreadLogs&)>;

  /// The latest one that is not `past`, which once true must stay so. It first decodes on to there, if no pass has yet.
  std::shared_ptr<const Checkpoint> before(const Test& past, const DecodeOptions& decode);

  /// The logs at the end, to which it decodes if no pass has yet. Null if that is cancelled.
  std::shared_ptr<const ThreadLogs> finish(const DecodeOptions& decode);

  /// The same without decoding; null if no pass has come to the end.
  std::shared_ptr<const ThreadLogs> final_logs() const;

  Session& session() const { return session_; }
  const FunctionNames& names() const { return names_; }
  const CursorTuning& tuning() const { return tuning_; }
  size_t count() const;

 private:
  friend class TracePass;

  std::shared_ptr<const Checkpoint> last() const;

  /// The progress at which the next one is wanted.
  u64 due() const;
  void add(std::shared_ptr<const Checkpoint> checkpoint);
  void end_with(const ThreadLogs& logs);

  Session& session_;
  CursorTuning tuning_;
  FunctionNames names_{Filter{}};

  mutable std::mutex mutex_;  ///< for what follows
  std::vector<std::shared_ptr<const Checkpoint>> kept_;
  u64 distance_;
  size_t bytes_ = 0;
  std::shared_ptr<const ThreadLogs> final_logs_;
};

/// Follows the trace from a checkpoint on.
class TracePass {
 public:
  /// `observer` may be null. If it is not, it is told of every block.
  TracePass(Checkpoints& checkpoints, std::shared_ptr<const Checkpoint> from, const DecodeOptions& decode,
            StepObserver* observer = nullptr);

  /// Takes one step. False at the end, and when cancelled.
  bool advance();

  const ThreadLogs& logs() const { return logger_.logs(); }

 private:
  Checkpoints& checkpoints_;
  std::shared_ptr<const Checkpoint> from_;
  DecodeOptions decode_;
  StepObserver* observer_;
  ThreadLogger logger_;
  StackTracker tracker_;
  u64 progress_;
  u64 due_ = 0;
  bool ended_ = false;
};

}  // namespace ptdecode
