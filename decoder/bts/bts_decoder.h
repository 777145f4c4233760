// Intel Branch Trace Store: a record for every taken branch.
#pragma once

#include "decoder/flow/chunk_decoder.h"
#include "decoder/flow/stream.h"

namespace ptdecode {

struct BtsRecord {
  u64 from = 0;
  u64 to = 0;
  u64 flags = 0;

  /// The driver pads its buffers with these.
  bool empty() const { return (from | to) == 0; }
  bool predicted() const { return (flags & 0x10) != 0; }
  bool operator==(const BtsRecord&) const = default;
};

/// How many records at the start of `later` repeat the end of `earlier`.
size_t bts_overlap(std::span<const BtsRecord> earlier, std::span<const BtsRecord> later);

/// Walks the code from each record's target to the next record's source. A record that cannot be reached so becomes
/// a Branch mark, so every branch comes out even with no code at all.
class BtsDecoder final : public ChunkDecoder {
 public:
  /// Each extent holds whole records, and names its thread and `order`. With `snapshots`, a fresh one follows a gap,
  /// as one `after_loss` always does.
  BtsDecoder(Stream stream, const Context& context, u64 chunk_bytes, bool snapshots);

  size_t chunk_count() const override { return (stream_.size() + chunk_bytes_ - 1) / chunk_bytes_; }
  u64 start_tick(size_t chunk) const override { return stream_.extent_at(chunk * chunk_bytes_).order; }
  bool decode(size_t chunk, const Seam* entry, FlowBuilder& builder, Flow& flow) const override;

  /// The walk to a record starts at the one before it, and perf ignores the last of a buffer.
  Excerpt excerpt(u64 begin, u64 end) const override {
    constexpr u64 kMargin = 4 * sizeof(BtsRecord);
    return {file_ranges(stream_, begin - std::min(begin, kMargin), end + kMargin)};
  }

 private:
  Stream stream_;
  const Context& context_;
  u64 chunk_bytes_;
  bool snapshots_;
};

}  // namespace ptdecode
