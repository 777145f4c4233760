// The writers of each format, behind ptdecode/stacks.h.
#pragma once

#include "analysis/stacks/tracker.h"
#include "analysis/stacks/tree_builder.h"
#include "ptdecode/stacks.h"

namespace ptdecode::viewers {

/// Writers pass on their text in pieces of about this size.
inline constexpr size_t kPieceSize = 256 << 10;

/// `weight` must be one that the trace has.
struct Stacks {
  const CallTree& tree;
  const FunctionNames& functions;
  bool timed;
  StackWeight weight;
};

void write_folded(const Stacks& stacks, const TextSink& sink);
void write_pprof(const Stacks& stacks, const TextSink& sink);

/// Runs the tracker, and warns if the stacks are not all there or cannot have that weight.
CallTree grow_tree(Session& session, StackTracker& tracker, StackWeight weight);

/// Applies `options.max_stack`, and sorts.
void prepare_for_writing(CallTree& tree, FunctionNames& functions, const StackOptions& options);

/// A thread as a timeline shows it.
struct Track {
  u32 index = 0;
  i32 pid = 0;
  i32 tid = 0;
  std::string name;
};

/// A value that is drawn over time, beside a thread's slices.
enum class ThreadCounter : u8 { Cpu, Megahertz, Ipc };
inline constexpr std::array kThreadCounterNames{"cpu", "MHz", "IPC"};

/// Encodes one file of a timeline into `out`. The slices of a track come in order of time, and properly nested. They
/// can come after later instants and values.
class TimelineEncoder {
 public:
  virtual ~TimelineEncoder() = default;

  /// Before the track's first event, and again when it changes.
  virtual void describe(const Track& track) = 0;
  virtual void begin(const Track& track, u64 time, FunctionId function) = 0;
  virtual void end(const Track& track, u64 time) = 0;
  virtual void instant(const Track& track, u64 time, const char* name) = 0;
  virtual void set(const Track& track, u64 time, ThreadCounter counter, double value) = 0;
  virtual void finish() {}
};

std::unique_ptr<TimelineEncoder> make_perfetto_encoder(const FunctionNames& functions, std::string& out);
std::unique_ptr<TimelineEncoder> make_chrome_encoder(const FunctionNames& functions, std::string& out);

}  // namespace ptdecode::viewers
