// How often each instruction of a recording ran, and what it cost, by function.
#pragma once

#include "analysis/annotate/block_tally.h"
#include "analysis/stacks/tracker.h"
#include "ptdecode/annotate.h"

namespace ptdecode::annotating {

/// An instruction.
struct CodePoint {
  const Binary* binary = nullptr;  ///< the version that has it, if the code was patched
  u64 offset = 0;
  Isa isa = Isa::X64;
};

/// Instructions [first, end) of a block, which are in one function.
struct BlockCounts {
  Edge edge;
  const Binary* binary = nullptr;
  u64 offset = 0;  ///< of the whole block
  u8 first = 0;
  u8 end = 0;
  bool entry = false;  ///< the function is entered at `first`
  BlockTally::Cell cell;
};

struct InstructionCounts {
  CodePoint at;
  Instruction decoded;
  bool entry = false;
  CodeCost cost{};
  u64 taken = 0;
  std::map<counts::CodeOffset, u64> targets{};  ///< without a binary, the offset is an address
};

/// Its cost is the number of its samples.
struct SampledInstruction {
  InstructionCounts counts;
  OperationFigures operations{};
};

struct FunctionCounts {
  FunctionId id = 0;
  const Mapping* mapping = nullptr;   ///< one of those in which it ran
  std::vector<BlockCounts> blocks{};  ///< they can overlap
  CodeCost cost{};

  // In place of blocks, if the recording has sampled operations.
  std::vector<SampledInstruction> sampled{};  ///< by offset
  OperationFigures operations{};
};

/// It refers to the session and the names.
struct CodeCounts {
  /// By offset. Patched code has one for each version.
  std::vector<InstructionCounts> instructions_of(const FunctionCounts& function) const;

  const FunctionNames& names;
  Blocks blocks;
  TraceTraits traits;
  std::vector<FunctionCounts> functions{};     ///< by falling time, and then instructions
  std::vector<FunctionCounts> filtered_out{};  ///< by the filters on code
  BlockTally::Targets targets{};
  CodeCost cost{};  ///< of `functions`
  OperationFigures operations{};
};

/// Decodes a recording. Throws CannotAnswer if it has no trace of every branch, and std::runtime_error if cancelled.
CodeCounts count_code(Session& session, FunctionNames& names, const DecodeOptions& decode, const Filter& filter);

/// The same while the tracker runs, without a second decode, and without targets or cycles. The arguments must be those
/// that the tracker was made with.
CodeCounts count_code_while(StackTracker& tracker, std::vector<StackObserver*> observers, Session& session,
                            FunctionNames& names, const DecodeOptions& decode, const Filter& filter);

}  // namespace ptdecode::annotating
