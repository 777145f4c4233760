// Every basic block that ran, with no samples made: the quickest way through a trace.
//
//   ControlFlow flow(Trace::open("perf.data"));
//   for (const BlockRun& run : flow) {
//     instructions += run.instructions;
//     for (const BasicBlock& block : flow.blocks(run)) ++hits[block.address];
//   }
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "ptdecode/batch_iterator.h"
#include "ptdecode/trace.h"

namespace ptdecode {

/// Instructions that ran in a row. It ends at a branch, at an event, or after about 64 bytes. Blocks may overlap.
struct BasicBlock {
  std::uint64_t address = 0;
  std::uint64_t starts = 0;  ///< bit n is set if an instruction starts at `address + n`
  std::uint8_t size = 0;     ///< bytes
  std::uint8_t instructions = 0;
  std::uint16_t flags = 0;  ///< the Sample::Flag bits of the last instruction, taken or not; 0 if it is no branch
  bool taken = false;       ///< whether it branched
};

/// Blocks that ran one after another, in one thread and at one reading of the trace's clock.
struct BlockRun {
  int cpu = -1;  ///< these three are -1 if unknown
  int pid = -1;
  int tid = -1;
  bool after_gap = false;  ///< trace of its cpu or thread is lost or did not decode since the run before
  std::uint64_t time = 0;  ///< nanoseconds; 0 if the trace has none
  AddressSpace space{};
  std::uint32_t block_count = 0;  ///< at least 1
  std::uint32_t instructions = 0;
  std::uint64_t target = 0;  ///< where the last block branched to; 0 if it did not, or the trace does not tell
  int machine_pid = 0;       ///< these two are as in Sample
  int vcpu = -1;
};

/// One pass over a trace's blocks, in order of time. Lifetime, threads and failures are as for Samples. It also fails
/// if the recording has no trace that shows every branch.
class PTDECODE_API ControlFlow {
 public:
  explicit ControlFlow(const Trace& trace, const DecodeOptions& options = {});
  ControlFlow(ControlFlow&& other) noexcept;
  ControlFlow& operator=(ControlFlow&& other) noexcept;
  ~ControlFlow();

  /// The next runs, valid until the next call; none at the end.
  std::span<const BlockRun> next_batch();

  /// The blocks of an element of the latest batch, valid until either function is called again. Throws
  /// std::invalid_argument for any other run, such as a copy.
  std::span<const BasicBlock> blocks(const BlockRun& run);

  /// As Samples::seek.
  void seek(std::uint64_t time);

  /// Starts with the next batch.
  BatchIterator<ControlFlow, BlockRun> begin() { return BatchIterator<ControlFlow, BlockRun>(*this); }
  static std::default_sentinel_t end() { return {}; }

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace ptdecode
