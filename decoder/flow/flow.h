// The flow: what every trace format is decoded into, and what everything else consumes.
//
//   edges    e0 e1 e2 | e3 e4 e5 e6 | | e7 ...      the blocks that ran
//   marks   ^         ^             ^ ^       ^     between edges; the first is a Context, the last an End
//   stamps      ^           ^                       on an edge's last instruction: the time that samples show
//   clocks     ^         ^                          between edges: the trace's own clock, for time periods
//
// A taken edge goes to the next edge's block or, if a mark comes between, to that mark's `at`.
#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "decoder/flow/layout.h"
#include "ptdecode/operation.h"

namespace ptdecode {

/// Up to BrokenPtwrite these are perf's numbers.
enum class ErrorCode : u8 {
  Internal = 2,
  BadPacket = 3,
  NoInstruction = 5,
  Mismatch = 6,
  Overflow = 7,
  LostData = 8,
  Unknown = 9,
  EndlessLoop = 10,
  BrokenPtwrite = 11,
  Guest = 100,
};

const char* describe(ErrorCode code);

constexpr bool lacks_code(ErrorCode code) { return code == ErrorCode::NoInstruction || code == ErrorCode::Guest; }

enum class MarkKind : u8 {
  Context,      ///< Layout number `payload` holds from here. The flow is not merged before tick `addr`.
  End,          ///< The end of this flow, not of the trace.
  Gap,          ///< The trace does not continue what came before (snapshots). Stacks are void.
  Branch,       ///< `ip` to `addr` with `flags`, not told by an edge: trace begin and end, interrupts, no code.
  Arrival,      ///< The walk stopped here. No sample, but time periods look at the clock again.
  Visit,        ///< An instruction at `ip` ran, and nothing is known of those around it.
  Error,        ///< ErrorCode `payload` at `ip`; `addr` is its offset in the file.
  Transaction,  ///< Begin, commit or abort, by `flags`. An abort's Branch follows.
  Psb,          ///< A sync point at offset `payload` of the queue.
  Cbr,          ///< `payload` is the core-to-bus ratio packet's.
  Ptwrite,
  Mwait,
  Pwre,
  Exstop,
  Pwrx,
  Event,          ///< Event Trace. `payload` indexes `Flow::words`: type, vector, n, then n pairs of type and value.
  InterruptFlag,  ///< `payload` bit 0 is the new flag; bit 1 says that the branch to `addr` changed it.
  Pebs,           ///< `payload` indexes `Flow::words`: n, then n pairs of (block type << 8 | item id) and value.
  Operations,     ///< The hardware sampled these: see `Flow::operations_of`. `ip` and `addr` are the first one's.
};

enum MarkTrait : u8 {
  kFused = 1 << 0,      ///< a Branch made by the last instruction of the edge before it, which is stored as not taken
  kExactIp = 1 << 1,    ///< the trace gave `ip`
  kStopped = 1 << 2,    ///< tracing stopped, so time periods begin anew
  kNewCycles = 1 << 3,  ///< `cycles` is exact here
  kAwaitsRecord = 1 << 4,  ///< its time is that of a context switch record, which the clock had not reached
};

struct Mark {
  u32 edge;          ///< edges before it
  u32 instructions;  ///< instructions before it
  u32 clocks;        ///< clocks before it
  MarkKind kind;
  u8 traits;
  u16 flags;    ///< of its sample
  u16 ambient;  ///< kInTx and kInterruptsOff, for the edges after it
  u8 length;    ///< of the instruction at `ip`, where a Branch knows it
  u64 time;     ///< in ticks; it holds from here on
  u64 at;       ///< where execution stood; 0 if unknown
  u64 ip;
  u64 addr;
  u64 payload;
  u64 cycles;  ///< since the flow's base, if they are counted
};

struct Stamp {
  u32 edge;
  u32 instructions;  ///< before that edge
  u64 time;
  u64 cycles : 63;
  u64 new_cycles : 1;
};

struct Clock {
  u32 edge;
  u32 instructions;
  u64 tick;
};

/// Trace that did not decode.
struct Loss {
  ErrorCode cause;
  const Code* code;  ///< the binary that could not be read or did not match, if known
  u64 bytes;
};

/// A decoder's state between two chunks.
class Seam {
 public:
  virtual ~Seam() = default;

  /// Whether decoding goes on alike from both. `other` comes from the same decoder.
  virtual bool matches(const Seam& other) const = 0;
};

/// A growing array of edges that a walker fills through a bare pointer.
class EdgeArray {
 public:
  const Edge* data() const { return data_.get(); }
  Edge operator[](size_t index) const { return data_[index]; }
  u32 size() const { return end_ - data_.get(); }

  Edge* end() { return end_; }
  Edge* limit() { return limit_; }
  void set_end(Edge* end) { end_ = end; }
  void clear() { end_ = data_.get(); }

  void reserve_more(size_t count) {
    if (static_cast<size_t>(limit_ - end_) < count) [[unlikely]] {
      grow(count);
    }
  }

  void push_back(Edge edge) {
    reserve_more(1);
    *end_++ = edge;
  }

 private:
  [[gnu::noinline]] void grow(size_t count);

  std::unique_ptr<Edge[]> data_;
  Edge* end_ = nullptr;
  Edge* limit_ = nullptr;
};

/// One decoded chunk of a queue. Immutable once its decoder returns it.
struct Flow {
  /// A decoder ends a flow, incomplete, soon after this many edges, so that counts fit 32 bits and memory is bounded.
  static constexpr u32 kEdgeLimit = 2 << 20;

  /// The payload of an Operations mark is so much for each of them, plus the index of the first.
  static constexpr u64 kOneOperation = u64{1} << 32;

  std::span<const Operation> operations_of(const Mark& mark) const {
    return {operations.data() + mark.payload % kOneOperation, mark.payload / kOneOperation};
  }

  EdgeArray edges;
  std::vector<Mark> marks;
  std::vector<Stamp> stamps;  ///< at most one for an edge
  std::vector<Clock> clocks;
  std::deque<Layout> layouts;
  std::vector<u64> words;
  std::vector<Operation> operations;
  std::vector<Loss> losses;
  u64 trace_bytes = 0;

  /// Cycles are counted from a base, so that a chunk can be decoded without those before it. The next flow's base is
  /// so much higher than this one's.
  u64 cycle_base_step = 0;

  std::shared_ptr<const Seam> entry;  ///< what the decoder guessed; null if it was told, or needs no guess
  std::shared_ptr<const Seam> exit;
  bool complete = true;  ///< if not, decoding the same chunk from `exit` gives the rest

  void clear();
};

}  // namespace ptdecode
