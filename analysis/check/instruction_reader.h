#pragma once

#include <optional>

#include "auxtrace/merge/flow_reader.h"
#include "decoder/flow/chunk_decoder.h"

namespace ptdecode {

/// Decodes one queue on the calling thread, and hands it out an instruction or a mark at a time.
class InstructionReader {
 public:
  InstructionReader(BlockCache& cache, const ChunkDecoder& decoder)
      : decoder_(decoder), builder_(cache), reader_(cache.blocks(), 0, 0) {}

  /// False at the end.
  bool advance();

  /// Skips marks. Nothing at the end.
  std::optional<u64> next_address();

  /// Null at an instruction.
  const Mark* mark() const { return starts_ == 0 ? reader_.step().mark : nullptr; }

  u64 address() const { return block_address_ + std::countr_zero(starts_); }
  const Task& task() const { return task_; }

  /// The trace bytes before the chunk that is being read.
  u64 offset() const { return offset_; }

 private:
  bool open_next_flow();

  const ChunkDecoder& decoder_;
  FlowBuilder builder_;
  FlowReader reader_;
  std::shared_ptr<Flow> flow_ = std::make_shared<Flow>();
  size_t chunk_ = 0;
  u64 offset_ = 0;
  Task task_;
  std::span<const Edge> edges_;  ///< the rest of the stretch
  u64 block_address_ = 0;
  u64 starts_ = 0;  ///< of the block's instructions, from the current one on
};

}  // namespace ptdecode
