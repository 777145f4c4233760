// Finds the records in a queue's bytes. SPE has no sync point, so after damage each byte is tried as a record's first.
#pragma once

#include <algorithm>
#include <optional>

#include "decoder/flow/flow.h"
#include "decoder/flow/stream.h"
#include "decoder/spe/shapes.h"

namespace ptdecode::spe {

/// How far a scan has come, and what a record takes over from those before it if it lacks that itself.
struct ScanState {
  enum class Footing : u8 {
    Sure,      ///< a record starts here
    Entering,  ///< trace begins just before, perhaps in the middle of a record, and that is no error
    Lost,      ///< after an error
  };

  u64 position = 0;
  Footing footing = Footing::Sure;
  u64 timestamp = 0;
  std::optional<u32> context{};

  bool operator==(const ScanState&) const = default;
};

/// Whether a queue's first and last records may be cut with no further damage, as in a snapshot.
struct OpenEnds {
  bool start = false;
  bool end = false;
};

/// Chooses the records that have one of some events, or are of one of some kinds.
struct RecordFilter {
  bool passes(Operation::Kind kind, u64 had) const {
    return ((had & events) | (kinds >> static_cast<int>(kind) & 1)) != 0;
  }

  u64 events = 0;
  u8 kinds = 0xff;  ///< a bit for each
};

/// The Listener has `operation(const Operation&, u64 position)`, `error(ErrorCode, u64 position)` and `skipped_byte()`.
template <class Listener>
class Scanner {
 public:
  /// `window` is room for a copy of the bytes. The listener gets only the operations that pass the filter.
  Scanner(const Stream& stream, OpenEnds ends, std::vector<u8>& window, ScanState& state, Listener& listener,
          RecordFilter filter = {})
      : stream_(stream), ends_(ends), filter_(filter), window_(window), state_(state), listener_(listener) {}

  /// Goes on through all records that start before `end`. Where it pauses makes no difference.
  void scan_to(u64 end) {
    end = std::min(end, stream_.size());
    if (state_.position >= end) return;
    base_ = state_.position;
    window_.resize(std::min(end + kLongestRecord, stream_.size()) - base_ + kPacketOverread);
    stream_.read(base_, window_);
    while (state_.position < end) {
      const Extent& extent = stream_.extent_at(state_.position);
      if (extent.fresh && extent.position == state_.position) enter(extent);
      const u64 next_break = stream_.next_break(state_.position);
      scan_unbroken(std::min(end, next_break), next_break);
    }
  }

 private:
  using Footing = ScanState::Footing;
  static constexpr ptrdiff_t kShapeSpan = Shape::kSpan;

  void enter(const Extent& extent) {
    if (extent.after_loss) listener_.error(ErrorCode::LostData, extent.position);
    state_.footing = extent.position != 0 || ends_.start ? Footing::Entering : Footing::Sure;
  }

  const u8* byte_at(u64 position) const { return window_.data() + (position - base_); }

  void scan_unbroken(u64 end, u64 next_break) {
    const u8* at = byte_at(state_.position);
    for (const u8* const stop = byte_at(end); at < stop;) {
      if (state_.footing == Footing::Sure) at = scan_known_shapes(at, stop);
      if (at == stop) break;
      if (*at == 0) {
        at = std::find_if(at, stop, [](u8 byte) { return byte != 0; });
        continue;
      }
      const u64 position = base_ + (at - window_.data());
      const u8* const limit = byte_at(std::min(position + kLongestRecord, next_break));
      const u8* next = at;
      Operation operation;
      const RecordEnd result = read_record(next, limit, operation);
      if (result == RecordEnd::Whole && (state_.footing == Footing::Sure || is_plausible(at, operation))) [[likely]] {
        if (stop - at >= kShapeSpan) shapes_.learn(at, next - at, operation);
        accept(operation, position);
        at = next;
      } else if (result == RecordEnd::Cut && is_cut_by_loss(position, next_break)) {
        at = limit;
      } else {
        skip_byte(position);
        ++at;
      }
    }
    state_.position = base_ + (at - window_.data());
  }

  /// Does what the rest of `scan_unbroken` would, and may stop at any record.
  [[gnu::noinline]] const u8* scan_known_shapes(const u8* at, const u8* stop) {
    const RecordFilter filter = filter_;
    while (stop - at >= kShapeSpan) {
      const Shape& shape = shapes_.guess(at);
      if (!shape.fits(at)) break;
      if (shape.has(Operation::kTimestamp)) state_.timestamp = shape.payload(at, Packet::Timestamp);
      if (shape.has(Operation::kContextEl1 | Operation::kContextEl2)) {
        state_.context = static_cast<u32>(shape.payload(at, Packet::ContextEl2));
      }
      if (filter.passes(shape.kind(), shape.payload(at, Packet::Events))) {
        listener_.operation(shape.read(at), base_ + (at - window_.data()));
      }
      // Testing for the usual size lets the processor go on to the next record before it knows this one's shape.
      if (shape.size() == Shape::kSpan) [[likely]] {
        at += Shape::kSpan;
        asm volatile("");  // or the compiler joins the two cases
      } else {
        at += shape.size();
      }
    }
    return at;
  }

  /// For bytes that were tried on the off chance. Hardware starts a record with its pc or with its kind.
  static bool is_plausible(const u8* first, const Operation& operation) {
    return (*first == 0xb0 || (*first & 0xfc) == 0x48) && operation.has(Operation::kKind) && operation.pc % 4 == 0;
  }

  /// Whether trace is missing after an unfinished record. That is told where it goes on, or by an AUX record.
  bool is_cut_by_loss(u64 position, u64 next_break) const {
    return state_.footing == Footing::Sure && next_break - position <= kLongestRecord &&
           (next_break != stream_.size() || ends_.end);
  }

  void accept(const Operation& operation, u64 position) {
    state_.footing = Footing::Sure;
    if (operation.has(Operation::kTimestamp)) state_.timestamp = operation.timestamp;
    if (operation.has_context()) state_.context = operation.context;
    if (filter_.passes(operation.kind, operation.events)) listener_.operation(operation, position);
  }

  [[gnu::noinline]] void skip_byte(u64 position) {
    if (state_.footing == Footing::Entering && position - stream_.extent_at(position).position < kLongestRecord) return;
    if (state_.footing != Footing::Lost) listener_.error(ErrorCode::BadPacket, position);
    state_.footing = Footing::Lost;
    listener_.skipped_byte();
  }

  const Stream& stream_;
  OpenEnds ends_;
  RecordFilter filter_;
  std::vector<u8>& window_;
  ScanState& state_;
  Listener& listener_;
  Shapes shapes_;
  u64 base_ = 0;  ///< the position of the window's first byte
};

}  // namespace ptdecode::spe
