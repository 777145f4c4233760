// Cuts a PT stream into chunks.
//
//     |<-- chunk_bytes -->|<-- chunk_bytes -->|
//     |    PSB~~~^        |  PSB~~~^          |      ~~~ warm-up     ^ seam
//
// A PSB resets addresses and returns but not time, so a seam lies a little after one: by then a decoder that
// started at the PSB is nearly always in the same state as one that came through.
#include "decoder/pt/decoder.h"

#include <algorithm>

#include "decoder/pt/clock_scan.h"

#include "decoder/pt/excerpt.h"
#include "decoder/pt/interpreter.h"
#include "decoder/pt/lookahead.h"

namespace ptdecode::pt {
namespace {

constexpr u64 kWarmUp = 256;
constexpr u64 kWarmUpWithCyc = 2048;  // up to an MTC, which calibrates the cycles
constexpr u64 kProbe = 8192;
constexpr u64 kHeader = 256;

class Decoder final : public ChunkDecoder {
 public:
  Decoder(Config config, Stream stream, const Context& context)
      : config_(std::move(config)), stream_(std::move(stream)), context_(context) {}

  size_t chunk_count() const override { return (stream_.size() + config_.chunk_bytes - 1) / config_.chunk_bytes; }

  u64 start_tick(size_t chunk) const override {
    const u64 first = chunk * config_.chunk_bytes;
    if (!config_.timed) return stream_.extent_at(first).order;
    const std::optional<SyncPoint> sync = sync_point(chunk);
    if (!sync || sync->tsc == 0) return 0;
    const u64 reference = stream_.extent_at(sync->position).reference;
    const u64 tsc = widen_tsc(sync->tsc, reference);
    return is_foreign_tsc(tsc, 0, reference) ? 0 : tsc;
  }

  bool decode(size_t chunk, const Seam* entry, FlowBuilder& builder, Flow& flow) const override {
    if (entry == nullptr && chunk != 0) return guess_and_decode(chunk, nullptr, builder, flow);
    decode_from(entry != nullptr ? static_cast<const State&>(*entry) : State{}, chunk, builder, flow);
    return true;
  }

  bool decode_after_skip(size_t chunk, const Seam* last, FlowBuilder& builder, Flow& flow) const override {
    const State start;
    const State* const known = last != nullptr ? static_cast<const State*>(last) : &start;
    const bool clock_remembers = config_.cyc && config_.depth != Depth::Psbs;
    return guess_and_decode(chunk, clock_remembers && !config_.guesses_clock ? known : nullptr, builder, flow);
  }

  Excerpt excerpt(u64 begin, u64 end) const override { return excerpt_of(stream_, begin, end); }

 private:
  struct SyncPoint {
    u64 position;
    u64 tsc;
  };

  /// With `earlier`, the clock is not guessed but followed from there.
  bool guess_and_decode(size_t chunk, const State* earlier, FlowBuilder& builder, Flow& flow) const {
    const bool estimates_cycles = config_.count_cycles && !config_.cyc;  // from the start: see Timekeeper::finish
    const std::optional<SyncPoint> sync = estimates_cycles ? std::nullopt : sync_point(chunk);
    if (!sync || (earlier != nullptr && earlier->position > sync->position)) return false;
    auto guess = std::make_shared<State>();
    guess->position = sync->position;
    if (earlier != nullptr) guess->timing.clock = scan_clock(config_, stream_, *earlier, sync->position);
    if (!config_.timed) enter_untimed(context_, stream_.extent_at(sync->position), guess->schedule);
    if (!run(*guess, seam(chunk, sync), builder, flow)) return false;
    decode_from(*guess, chunk, builder, flow);
    flow.entry = std::move(guess);
    return true;
  }

  void decode_from(const State& entry, size_t chunk, FlowBuilder& builder, Flow& flow) const {
    auto state = std::make_shared<State>(entry);
    const bool complete = run(*state, seam(chunk + 1, sync_point(chunk + 1)), builder, flow);
    flow.complete = complete;
    flow.exit = std::move(state);
  }

  /// The first PSB in a chunk's share of the stream.
  std::optional<SyncPoint> sync_point(size_t chunk) const {
    const u64 end = std::min((chunk + 1) * config_.chunk_bytes, stream_.size());
    std::array<u8, kProbe + kHeader> bytes;
    for (u64 position = chunk * config_.chunk_bytes; position < end; position += kProbe) {
      stream_.read(position, bytes);
      const std::optional<size_t> found = find_psb(bytes);
      if (!found || *found >= std::min(kProbe, end - position)) continue;
      return SyncPoint{position + *found, read_psb_header(Bytes(bytes).subspan(*found + kPsbSize)).tsc};
    }
    return std::nullopt;
  }

  u64 seam(size_t chunk, const std::optional<SyncPoint>& sync) const {
    const u64 position = sync ? sync->position + (config_.cyc ? kWarmUpWithCyc : kWarmUp) : chunk * config_.chunk_bytes;
    return std::min(position, stream_.size());
  }

  bool run(State& state, u64 end, FlowBuilder& builder, Flow& flow) const {
    const u64 order = config_.timed || state.position == 0 ? 0 : stream_.extent_at(state.position - 1).order;
    builder.start(flow, context_, state.schedule.task(), state.timing.shown, order,
                  Interpreter::ambient_flags(config_, state.modes));
    return Interpreter(config_, context_, stream_, builder, state).run(end);
  }

  Config config_;
  Stream stream_;
  const Context& context_;
};

}  // namespace

std::unique_ptr<ChunkDecoder> make_decoder(Config config, Stream stream, const Context& context) {
  return std::make_unique<Decoder>(std::move(config), std::move(stream), context);
}

}  // namespace ptdecode::pt
