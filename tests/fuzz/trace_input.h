// The input of a trace decoder's fuzzer: a Head, then the trace.
//
// Random code would end each walk within a few instructions, so the trace runs in the address space of a simulated
// recording, with one patch of code from the input.
#pragma once

#include <array>
#include <deque>

#include "session/session.h"
#include "tests/fuzz/fuzzer.h"
#include "tests/support/flow_harness.h"

namespace ptdecode::fuzz {

/// Bit 11 of the options makes the switch an early one.
struct Head {
  u8 recording = 0;
  u8 chunk_bytes = 99;           ///< less 1
  u16 options = 0;               ///< a bit for each of the fuzzer's own
  std::array<u16, 2> cuts{};     ///< the sizes of the buffers before the last
  std::array<u32, 2> changes{};  ///< the fuzzer XORs these into the recording's settings
  u64 reference = 0;             ///< the tick at which the trace was collected
  u64 switch_tick = 0;           ///< when another thread takes over
  u64 patch_address = 0;
  std::array<u8, 48> patch{};
};

/// A recording of the corpus, with the mappings that ran in it.
struct Scene {
  explicit Scene(const std::string& name);

  const PerfData& data() const { return session_of(trace).data(); }

  Trace trace;
  std::vector<Mapping> mappings;  ///< which do not overlap
  u64 hottest = 0;                ///< the address of the block that ran most often
};

inline std::deque<Scene> open_scenes(std::initializer_list<const char*> names) { return {names.begin(), names.end()}; }

/// A guest in the memory of its host.
class GuestInput final : public test::MemoryContext {
 public:
  Scope scope(i32 pid, i32 tid, u64 /*tick*/) const override {
    return {Task{.pid = pid, .tid = tid + 100, .space = 1, .machine = kBareGuest}};
  }
};

class TraceInput final : public test::MemoryContext {
 public:
  TraceInput(Bytes input, const std::deque<Scene>& scenes);

  bool option(unsigned bit) const { return (head.options >> bit & 1) != 0; }

  /// The trace, cut into buffers of whole `unit`s. Bits 12 to 15 of the options tell how they join.
  std::vector<Extent> extents(u64 unit) const;
  Stream stream(u64 unit) const;

  const Mapping* find(SpaceId space, u64 address) const override;
  const Context* guest(const Task& /*host*/) const override { return &guest_; }

  Head head;
  const Scene* scene;
  Bytes trace;
  MemorySource source{{}};

 private:
  std::vector<Mapping> mappings_;
  GuestInput guest_;
};

/// A few stretches of each scene's trace, which start with `sync`.
std::vector<std::string> trace_seeds(const std::deque<Scene>& scenes, std::string_view sync, size_t size);

/// A finding unless the second, with its chunks decoded ahead where the pipeline would, gives the flow of the first.
void require_same_flow(const ChunkDecoder& whole, const ChunkDecoder& in_chunks);

}  // namespace ptdecode::fuzz
