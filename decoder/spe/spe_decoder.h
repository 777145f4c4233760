// Arm's Statistical Profiling Extension: a record for each sampled operation. Its flows have marks, and no edges.
#pragma once

#include <functional>

#include "decoder/flow/chunk_decoder.h"
#include "decoder/spe/scanner.h"
#include "decoder/spe/sources.h"

namespace ptdecode::spe {

struct Options {
  u64 chunk_bytes = 64 << 10;
  OpenEnds ends{};
  const SourceCodes* source_codes = nullptr;

  /// Ticks are the records' timestamps. Otherwise an extent's `order` stands for the time of all its records.
  bool timed = false;

  /// A record's thread is that of the last context packet. Otherwise, and before the first, it is that of the
  /// context's last switch, or else of the extent.
  bool by_context_packets = false;

  bool in_runs = false;  ///< operations of one task share a mark, and so the first one's time
  bool finds_sources = true;
  RecordFilter filter{};
};

/// What the first records of a queue have, and so presumably all.
struct Habits {
  bool timestamps = false;
  bool contexts = false;
};
Habits habits_of(const Stream& stream);

/// Calls `each` with the position and the text of every packet but padding.
void list_packets(const Stream& stream, const std::function<void(u64, std::string_view)>& each);

class Decoder final : public ChunkDecoder {
 public:
  Decoder(Stream stream, const Context& context, const Options& options);

  size_t chunk_count() const override { return (stream_.size() + options_.chunk_bytes - 1) / options_.chunk_bytes; }
  u64 start_tick(size_t chunk) const override;
  bool decode(size_t chunk, const Seam* entry, FlowBuilder& builder, Flow& flow) const override;
  Excerpt excerpt(u64 begin, u64 end) const override;

 private:
  /// The state in which a scan would most likely pause at `position`.
  ScanState guess_state(u64 position, std::vector<u8>& window) const;

  Stream stream_;
  const Context& context_;
  Options options_;
};

}  // namespace ptdecode::spe
