// Decoding many buffers of raw trace of one program, as a fuzzer or a debugger does.
//
//   RawDecoder decoder({RawPt{}}, {.read_code = read_target_memory});
//   for (const auto& input : inputs) {
//     std::ranges::fill(bitmap, 0);
//     const RawOutcome outcome = decoder.bitmap(run_target(input), bitmap);
//   }
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "ptdecode/flow.h"
#include "ptdecode/raw.h"

namespace ptdecode {

/// A place in a buffer after which some of what ran is missing from the answer.
struct RawGap {
  /// Later releases may add causes at the end.
  enum class Cause : std::uint8_t {
    NoCode,     ///< no instruction could be read at `address`
    Mismatch,   ///< the trace does not fit the code, which may have changed
    BadPacket,  ///< the trace is damaged
    Overflow,   ///< the hardware dropped packets
    NoSync,     ///< trace was skipped for want of a sync point, as at the start of a buffer that has wrapped
  };

  Cause cause = Cause::NoCode;
  std::uint64_t address = 0;  ///< where execution stood; 0 if unknown
  std::uint64_t offset = 0;   ///< in the buffer or, for CoreSight frames, in the source's own bytes

  bool operator==(const RawGap&) const = default;
};

struct RawOutcome {
  std::uint64_t instructions = 0;
  std::vector<RawGap> gaps{};  ///< none if the answer is whole

  bool operator==(const RawOutcome&) const = default;
};

/// How often execution went from a branch instruction to an address. Every kind of branch counts, direct or indirect,
/// and one that is not taken goes to the next instruction. Interrupts do not count, nor does the start of tracing.
struct RawEdge {
  std::uint64_t from = 0;
  std::uint64_t to = 0;  ///< 0 if tracing ended there and the trace does not tell
  std::uint64_t count = 0;

  bool operator==(const RawEdge&) const = default;
};

/// Keeps the code and the paths that it has met, so that later buffers decode faster. Answers never depend on earlier
/// buffers: each is decoded from its first sync point, on the calling thread, and is not kept.
///
/// It takes one call at a time, and throws std::logic_error for a second, such as one from a callback. What a callback
/// throws reaches the caller, and the decoder stays usable.
class PTDECODE_API RawDecoder {
 public:
  using RunVisitor = std::function<void(const BlockRun&, std::span<const BasicBlock>)>;

  /// Throws BadOption if a setting is out of range, and BadInput if there is no `read_code` and a mapping's file cannot
  /// be used. `read_code` is asked again for what it did not have before.
  explicit RawDecoder(const RawTrace& raw, const OpenOptions& options = {});
  RawDecoder(RawDecoder&& other) noexcept;
  RawDecoder& operator=(RawDecoder&& other) noexcept;
  ~RawDecoder();

  /// Passes every block that ran to `visit`, in order, as ControlFlow gives them. They are valid during the call.
  RawOutcome flow(std::span<const std::byte> trace, const RunVisitor& visit);

  /// Sets `edges` to the exact counts, in order of `from` and then `to`.
  RawOutcome edges(std::span<const std::byte> trace, std::vector<RawEdge>& edges);

  /// Adds each edge's count to a byte of `bitmap`, which stops at 255. The bitmap is not cleared first. Throws
  /// BadOption unless its size is from 1 to 2^32. In 64-bit arithmetic, the byte's index is
  ///
  ///   (((from * 0x9e3779b97f4a7c15) ^ to) * 0xbf58476d1ce4e5b9 >> 32) * size >> 32
  RawOutcome bitmap(std::span<const std::byte> trace, std::span<std::uint8_t> bitmap);

  /// The code at these addresses has changed, appeared or gone, in memory or in a mapped file.
  void invalidate(std::uint64_t address, std::uint64_t size);

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace ptdecode
