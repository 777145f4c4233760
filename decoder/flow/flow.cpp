#include "decoder/flow/flow.h"

#include <algorithm>

namespace ptdecode {

// Tools match on these words, so they are the ones that perf prints.
const char* describe(ErrorCode code) {
  switch (code) {
    case ErrorCode::Internal: return "Internal error";
    case ErrorCode::BadPacket: return "Bad packet";
    case ErrorCode::NoInstruction: return "Failed to get instruction";
    case ErrorCode::Mismatch: return "Trace doesn't match instruction";
    case ErrorCode::Overflow: return "Overflow packet";
    case ErrorCode::LostData: return "Lost trace data";
    case ErrorCode::EndlessLoop: return "Never-ending loop (refer perf config intel-pt.max-loops)";
    case ErrorCode::BrokenPtwrite: return "Broken emulated ptwrite";
    case ErrorCode::Guest: return "Guest (virtual machine) code was not supplied";
    case ErrorCode::Unknown: break;
  }
  return "Unknown error!";
}

void EdgeArray::grow(size_t count) {
  constexpr size_t kOverread = 8;  // by BranchSet::mask_of
  const size_t used = size();
  const size_t capacity = std::max<size_t>({2 * (used + count), 4096});
  auto larger = std::make_unique_for_overwrite<Edge[]>(capacity + kOverread);
  std::copy_n(data_.get(), used, larger.get());
  data_ = std::move(larger);
  end_ = data_.get() + used;
  limit_ = data_.get() + capacity;
}

void Flow::clear() {
  edges.clear();
  marks.clear();
  stamps.clear();
  clocks.clear();
  layouts.clear();
  words.clear();
  operations.clear();
  losses.clear();
  trace_bytes = 0;
  cycle_base_step = 0;
  entry.reset();
  exit.reset();
  complete = true;
}

}  // namespace ptdecode
