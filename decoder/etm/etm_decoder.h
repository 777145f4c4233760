// Arm CoreSight: ETMv4, ETE, ETMv3 and PTM.
#pragma once

#include <optional>

#include "decoder/etm/source.h"
#include "decoder/flow/chunk_decoder.h"

namespace ptdecode::etm {

/// A chunk is so many bytes of the track, and ends at the first instruction that runs after them. Its entry is guessed
/// by decoding from the A-Sync packets before it.
class Decoder final : public ChunkDecoder {
 public:
  /// The track must not be empty. It and the context must outlive the decoder.
  Decoder(const Track& track, const Context& context, Options options);

  size_t chunk_count() const override;
  u64 start_tick(size_t chunk) const override;
  bool decode(size_t chunk, const Seam* entry, FlowBuilder& builder, Flow& flow) const override;
  Excerpt excerpt(u64 begin, u64 end) const override;

 private:
  struct State;

  State state_at(u64 position) const;
  bool guess(u64 position, State& state, FlowBuilder& builder, Flow& flow) const;
  void run(State& state, u64 limit, FlowBuilder& builder, Flow& flow) const;

  Source source_;
  u64 first_tick_;
};

struct Timestamp {
  u64 value = 0;
  const Segment* segment = nullptr;
};

/// The first timestamp that can be read soon after `position`.
std::optional<Timestamp> timestamp_after(const Track& track, u64 position);

/// Lists a segment's packets, passing the position in the track and the description of each to `list`.
void list_packets(const Track& track, const Segment& segment, const std::function<void(u64, std::string_view)>& list);

}  // namespace ptdecode::etm
