// Moving through one thread at a time, forward and backward, in bounded memory.
//
//   Cursor cursor(Trace::open("perf.data"));
//   const CursorThread& thread = cursor.threads().front();
//   cursor.seek(thread.id, thread.instructions - 1);
//   while (cursor.back(Stride::Call)) std::cout << cursor.place().function << '\n';
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ptdecode/flow.h"
#include "ptdecode/trace.h"

namespace ptdecode {

struct CursorOptions {
  DecodeOptions decode{};  ///< only `jobs`, `cancel` and `progress` count

  /// If not 0, only the ends of the threads are decoded, about so many bytes of trace in all. That is quick on a trace
  /// of any size, but positions then count from where decoding began, and stacks lack the calls made before that.
  std::uint64_t tail_bytes = 0;

  // With `tail_bytes`: other threads, and what ran after this time, may be left out.
  std::vector<int> tids{};
  std::uint64_t until = UINT64_MAX;

  /// With `tail_bytes`: times may be some nanoseconds off. Exact ones of Intel PT with cycle counts take a reading of
  /// all earlier timing packets.
  bool rough_times = false;
};

struct CursorThread {
  /// What the trace and the records tell of how it ended. More may be added.
  enum class End : std::uint8_t {
    Unknown,      ///< the recording does not show that it exited, or trace was lost after its last instruction
    Exited,       ///< in a system call, or after the last instruction that the trace shows
    Interrupted,  ///< an interrupt or a fault stopped it, and it exited without running again: it was killed
    Raised,       ///< it exited within `raise` or `abort`: it killed itself
    WithProcess,  ///< as Interrupted, but another thread exited the process or raised a signal
  };

  std::int64_t id = 0;  ///< the tid, except for the idle and the unknown thread, of which each cpu has its own
  int pid = -1;
  int tid = -1;
  std::string comm{};              ///< its last name
  std::uint64_t instructions = 0;  ///< at least 1
  std::uint64_t user_end = 0;      ///< the position after its last instruction outside the kernel; 0 if there is none
  std::uint64_t last_time = 0;     ///< these two are 0 if unknown
  std::uint64_t exit_time = 0;
  bool whole = true;  ///< false if `tail_bytes` left out its start
  End end = End::Unknown;
};

/// An instruction that ran.
struct CursorPlace {
  /// What comes between the block and the thread's next one. More may be added.
  enum Event : std::uint8_t {
    kInterrupt = 1 << 0,        ///< or a fault, or the abort of a transaction
    kUntraced = 1 << 1,         ///< code outside an address filter, or tracing was switched off
    kGap = 1 << 2,              ///< trace that is lost or did not decode
    kUnmatchedReturn = 1 << 3,  ///< the block returns, but not to where its function was called from
  };

  std::int64_t thread = 0;
  std::uint64_t position = 0;  ///< the instructions that the thread ran before
  std::uint64_t address = 0;
  AddressSpace space{};
  int cpu = -1;
  std::uint32_t depth = 0;         ///< of the stack: from 1, as far as it is known
  std::string_view function = "";  ///< as `calls` names it; valid as long as the cursor

  BasicBlock block{};      ///< the one that holds it. The rest tells of its end.
  std::uint64_t time = 0;  ///< nanoseconds, on the clock of `calls`; 0 if the trace has none
  std::uint64_t next = 0;  ///< where the block led, by a branch or not; 0 if the trace does not tell
  std::uint8_t events = 0;
};

/// A call in progress. `Trace::lines` gives the functions that are inlined in it.
struct CursorFrame {
  std::string_view function = "";  ///< valid as long as the cursor
  std::uint64_t entry = 0;         ///< where the function was entered; 0 if that was not seen
  std::uint64_t address = 0;       ///< the place's in the innermost frame; in the others, where they go on, or 0
  bool calls = false;              ///< the frame before it in the stack is a callee, and not a handler of some event
};

enum class Stride : std::uint8_t {
  Instruction,
  Block,
  Call,  ///< the instructions between two changes of the innermost frame: calls, tail calls, returns
};

/// The first move to a place decodes the trace up to there, and leaves checkpoints on the way. From then on, any
/// earlier place is near. Cursors of one Trace share those checkpoints, unless `tail_bytes` leaves something out.
///
/// Use a cursor on one thread at a time. It keeps its Trace open. A move that returns false leaves it where it was;
/// after a cancellation, any move may. The constructor throws CannotAnswer if the trace does not show every branch.
class PTDECODE_API Cursor {
 public:
  explicit Cursor(const Trace& trace, const CursorOptions& options = {});
  Cursor(Cursor&& other) noexcept;
  Cursor& operator=(Cursor&& other) noexcept;
  ~Cursor();

  /// Those that ran, by id. It decodes to the end. Valid as long as the cursor.
  const std::vector<CursorThread>& threads();

  /// False if the thread has no such instruction. A call's `CallExtent::thread` and `first` lead to its start.
  bool seek(std::int64_t thread, std::uint64_t position);

  /// To the last instruction that the thread had run by then; false if there is none. Throws CannotAnswer if the trace
  /// has no time.
  bool seek_time(std::int64_t thread, std::uint64_t time);

  /// To the start of the next such unit. False at the thread's end, and before the first seek.
  bool forward(Stride stride = Stride::Instruction);

  /// To the start of this unit or, from there, to the start of the one before.
  bool back(Stride stride = Stride::Instruction);

  /// Valid until the next move. All zeros before the first seek.
  const CursorPlace& place() const;

  /// The innermost first.
  std::vector<CursorFrame> stack() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace ptdecode
