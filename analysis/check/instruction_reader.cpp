#include "analysis/check/instruction_reader.h"

#include <stdexcept>

namespace ptdecode {

bool InstructionReader::open_next_flow() {
  if (chunk_ == decoder_.chunk_count()) return false;
  offset_ += flow_->trace_bytes;
  const std::shared_ptr<const Seam> entry = flow_->exit;
  if (!decoder_.decode(chunk_, entry.get(), builder_, *flow_)) throw std::logic_error("a chunk did not decode");
  if (flow_->complete) ++chunk_;
  reader_.open(flow_);
  return reader_.advance();
}

bool InstructionReader::advance() {
  starts_ &= starts_ - 1;
  if (starts_ != 0) return true;
  const Step& step = reader_.step();
  while (edges_.empty()) {
    if (!reader_.advance() && !open_next_flow()) return false;
    task_ = step.stretch.layout->task();
    if (step.kind == Step::Kind::Mark) return true;
    edges_ = {step.stretch.begin, step.stretch.end};
  }
  const Block& block = builder_.blocks()[edges_.front()];
  edges_ = edges_.subspan(1);
  block_address_ = step.stretch.layout->address(block);
  starts_ = block.starts;
  return true;
}

std::optional<u64> InstructionReader::next_address() {
  while (advance()) {
    if (mark() == nullptr) return address();
  }
  return std::nullopt;
}

}  // namespace ptdecode
