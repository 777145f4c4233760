#include "decoder/warm/warm_decoder.h"

#include "decoder/pt/interpreter.h"

namespace ptdecode::pt {
namespace {

constexpr Extent kOnlyTask{.pid = 1, .tid = 1};

/// The position after the first PSB+ from `position` on, or the end.
u64 end_of_next_psb(Bytes trace, u64 position) {
  const std::optional<size_t> psb = find_psb(trace.subspan(position));
  if (!psb) return trace.size();
  PacketParser parser;
  for (position += *psb + kPsbSize; position < trace.size();) {
    const Packet packet = parser.parse(trace.subspan(position));
    position += packet.size;
    if (packet.type == PacketType::PsbEnd) break;
  }
  return position;
}

/// Whether a SyncState holds all of the state that bears on the flow.
bool is_plain(const State& state) {
  const Modes& modes = state.modes;
  return (state.phase == Phase::Following || state.phase == Phase::Off) && state.psb == kNever &&
         !state.parser.in_block() && state.bits.empty() && state.place.returns.empty() &&
         state.pending == PendingEvents{} && !state.fault && modes.isa == state.place.isa && !modes.in_tx &&
         !modes.aborting;
}

}  // namespace

WarmDecoder::WarmDecoder(Config config, const Context& context, FlowBuilder& builder, LegTable& table)
    : config_(std::move(config)),
      context_(context),
      builder_(builder),
      table_(table),
      learner_(builder, context, context.scope(kOnlyTask.pid, kOnlyTask.tid, 0).task) {
  config_.timed = false;
  config_.period_ticks = 0;
}

void WarmDecoder::decode(Bytes trace, Consumer& consumer) {
  table_.drain([](const Leg&) {});  // the last call may have ended in an exception
  for (SyncState sync; sync.position < trace.size();) {
    if (table_.full()) {
      consumer.take_legs(table_);
      table_.clear();
    }
    if (follower_.follow(trace, sync)) continue;
    consumer.take_legs(table_);
    sync = interpret(trace, sync, follower_.position(), consumer);
  }
  consumer.take_legs(table_);
}

/// Decodes up to the first sync after the position `trouble`.
SyncState WarmDecoder::interpret(Bytes trace, const SyncState& from, u64 trouble, Consumer& consumer) {
  const MemorySource source(trace);
  Stream stream(source);
  Extent extent = kOnlyTask;
  extent.size = trace.size();
  stream.append(extent);

  State state;
  state.position = from.position;
  state.phase = from.phase;
  state.last_ip = from.last_ip;
  state.place.ip = from.ip;
  state.place.isa = state.modes.isa = from.isa;
  enter_untimed(context_, extent, state.schedule);
  do {
    const u64 end = end_of_next_psb(trace, std::max(trouble, state.position));
    for (bool complete = true; state.position < end || !complete;) {
      builder_.start(*flow_, context_, state.schedule.task(), 0);
      const u64 stop = std::min(end, state.position + config_.chunk_bytes);
      complete = Interpreter(config_, context_, stream, builder_, state).run(stop);
      consumer.take_flow(flow_);
    }
  } while (state.position < trace.size() && !is_plain(state));
  return {state.position, state.phase, state.place.ip, state.place.isa, state.last_ip};
}

}  // namespace ptdecode::pt
