#include "decoder/etm/etm_decoder.h"

#include <algorithm>

#include "decoder/etm/replay.h"
#include "decoder/etm/walker.h"

namespace ptdecode::etm {
namespace {

// Linux has units synchronize every 4 KiB, so this much holds a whole period.
constexpr u64 kWarmUp = 10 << 10;

// No driver pads with so many zeros: they are a hole in the file.
constexpr size_t kHoleSize = 2048;

// How far to look for a timestamp.
constexpr u64 kTimeSearch = 16 << 10;

std::optional<u64> timestamp_in(Bytes trace, const Unit& unit) {
  if (unit.is_plain_v4()) return first_timestamp(trace, unit);
  for (const Element& element : OpenCsd(unit, static_cast<OpenCsd::Memory*>(nullptr)).feed(trace, 0, true)) {
    if (element.kind == Element::Kind::Timestamp) return element.value;
  }
  return std::nullopt;
}

/// Whether nothing but padding comes before the segment's first A-Sync, or its end. A unit sends one when it is
/// enabled, so anything else is trace whose start was overwritten or dropped.
bool starts_in_sync(const Track& track, const Segment& segment) {
  const u8 ignore_packet = segment.unit->is_v4() ? 0x70 : 0x66;
  const Bytes sync = sync_of(*segment.unit);
  std::array<u8, 64> bytes{};
  size_t zeros = 0;
  for (u64 position = segment.begin; position < segment.end; position += bytes.size()) {
    const std::span<u8> read = std::span(bytes).first(std::min<u64>(bytes.size(), segment.end - position));
    track.read(position, read);
    for (const u8 byte : read) {
      if (byte != 0 && byte != ignore_packet) return byte == sync.back() && zeros + 1 >= sync.size();
      zeros = byte == 0 ? zeros + 1 : 0;
      if (zeros == kHoleSize) return false;
    }
  }
  return true;
}

}  // namespace

struct Decoder::State final : Seam {
  u64 position = 0;
  bool in_segment = false;
  Follower::State follower;
  WalkerState walker;
  ReplayState replay;

  bool matches(const Seam& other) const override {
    const auto& that = static_cast<const State&>(other);
    return position == that.position && in_segment == that.in_segment && follower == that.follower &&
           walker == that.walker && replay == that.replay;
  }
};

Decoder::Decoder(const Track& track, const Context& context, Options options)
    : source_{track, context, std::move(options)}, first_tick_(start_tick(0)) {}

size_t Decoder::chunk_count() const { return (source_.track.size() - 1) / source_.options.chunk_bytes + 1; }

u64 Decoder::start_tick(size_t chunk) const {
  const Options& options = source_.options;
  const u64 position = chunk * options.chunk_bytes;
  const Segment& segment = source_.track.segments()[source_.track.segment_at(position)];
  if (!options.to_tick) return segment.moment;
  if (const auto timestamp = timestamp_after(source_.track, position)) return options.to_tick(timestamp->value);
  return chunk != 0 && options.sideband_time ? segment.end_time : 0;
}

Decoder::State Decoder::state_at(u64 position) const {
  State state;
  state.position = position;
  state.follower.segment = source_.track.segment_at(position);
  if (source_.options.to_tick) state.follower.time = state.follower.shown_time = first_tick_;
  return state;
}

bool Decoder::guess(u64 position, State& state, FlowBuilder& builder, Flow& flow) const {
  for (const u64 warm_up : {kWarmUp, 16 * kWarmUp}) {
    state = state_at(position - std::min(position, warm_up));
    do {
      run(state, position, builder, flow);
    } while (!flow.complete);
    const Follower::State& found = state.follower;
    if (position <= warm_up || found.running || found.outage || found.finder != TaskFinder{}) return true;
  }
  return false;
}

void Decoder::run(State& state, u64 limit, FlowBuilder& builder, Flow& flow) const {
  const u64 begin = state.position;
  const size_t segments = source_.track.segments().size();
  Follower follower(source_, state.follower, builder, flow);
  while (state.in_segment || (state.follower.segment < segments && state.position < limit && !builder.full())) {
    if (!state.in_segment) {
      follower.open();
      const Segment& segment = follower.segment();
      if (state.position == segment.begin && (segment.after_loss || !starts_in_sync(source_.track, segment))) {
        follower.fail(ErrorCode::LostData);
      }
      state.in_segment = true;
      state.replay.restart = state.replay.next_restart = state.position;
    }
    const bool built_in = follower.segment().unit->is_plain_v4() && !source_.options.reference;
    if (built_in) state.replay = {};
    if (!(built_in ? walk_segment(source_, follower, state.walker, state.position, limit)
                   : replay_segment(source_, follower, state.replay, state.position, limit))) {
      break;
    }
    follower.close();
    state.in_segment = false;
    state.walker = {};
    state.replay = {};
  }
  follower.finish();
  flow.trace_bytes = state.position - begin;
  flow.complete = state.position >= limit || state.follower.segment == segments;
}

bool Decoder::decode(size_t chunk, const Seam* entry, FlowBuilder& builder, Flow& flow) const {
  const u64 begin = chunk * source_.options.chunk_bytes;
  const auto state = std::make_shared<State>(entry != nullptr ? static_cast<const State&>(*entry) : state_at(0));
  std::shared_ptr<const Seam> guessed;
  if (entry == nullptr && chunk != 0) {
    if (!guess(begin, *state, builder, flow)) return false;
    guessed = std::make_shared<State>(*state);
  }
  run(*state, chunk + 1 == chunk_count() ? kNever : begin + source_.options.chunk_bytes, builder, flow);
  flow.entry = std::move(guessed);
  flow.exit = state;
  return true;
}

std::optional<Timestamp> timestamp_after(const Track& track, u64 position) {
  const u64 end = std::min(track.size(), position + kTimeSearch);
  std::vector<u8> bytes;
  while (position < end) {
    const Segment& segment = track.segments()[track.segment_at(position)];
    const u64 size = std::min(end, segment.end) - position;
    bytes.assign(size + PacketParser::kLongestPacket, 0);
    track.read(position, std::span(bytes).first(size));
    if (const auto found = timestamp_in(Bytes(bytes).first(size), *segment.unit)) return Timestamp{*found, &segment};
    position += size;
  }
  return std::nullopt;
}

void list_packets(const Track& track, const Segment& segment, const std::function<void(u64, std::string_view)>& list) {
  constexpr u64 kSliceSize = 16 << 10;
  u64 end = segment.begin;
  const auto position_of = [&](u32 index) { return end - (static_cast<u32>(end) - index); };
  OpenCsd packets(*segment.unit, [&](u32 index, std::string_view text) { list(position_of(index), text); });
  for (std::vector<u8> slice; end < segment.end;) {
    slice.resize(std::min(kSliceSize, segment.end - end));
    track.read(end, slice);
    end += slice.size();
    for (const Element& error : packets.feed(slice, end - slice.size(), end == segment.end)) {
      if (error.kind == Element::Kind::BadPacket) list(position_of(error.index), "Bad packet");
    }
  }
}

}  // namespace ptdecode::etm
