#include "decoder/pt/interpreter.h"

#include <algorithm>

#include "decoder/pt/lookahead.h"

namespace ptdecode::pt {
namespace {

using enum PacketType;

bool allowed_in_psb(PacketType type) {
  return type == Pad || type == Fup || type == ModeExec || type == ModeTsx || type == PsbEnd ||
         (type >= Tsc && type <= Mnt);
}

}  // namespace

Interpreter::Interpreter(const Config& config, const Context& context, const Stream& stream, FlowBuilder& builder,
                         State& state)
    : config_(config),
      context_(context),
      stream_(stream),
      builder_(builder),
      state_(state),
      walker_(builder, state.place),
      time_(config, context, builder, walker_, state) {}

bool Interpreter::run(u64 end) {
  const u64 first = state_.position;
  do {
    if (state_.position < end && stream_.extent_at(state_.position).fresh &&
        stream_.extent_at(state_.position).position == state_.position) {
      begin_anew();
    }
    const u64 limit = stream_.next_break(state_.position);
    const u64 stop = std::max(state_.position, std::min(end, limit));
    const u64 margin = kLookahead + (config_.cyc ? kLongestMeasurement : kLookahead) + Feed::kOverread;
    const u64 size = std::min(stop + margin, limit) - state_.position;
    std::vector<u8>& copy = builder_.scratch();
    if (copy.size() < size) copy.resize(size);
    stream_.read(state_.position, {copy.data(), size});
    window_ = {copy.data(), state_.position, size};
    run_window(stop);
  } while (state_.position < end && !builder_.full());

  builder_.flow().trace_bytes = state_.position - first;
  builder_.finish(walker_.ip());
  time_.finish();
  state_.last_flags = last_flags();
  state_.place = walker_.place();
  return !builder_.full();
}

void Interpreter::run_window(u64 end) {
  while (!builder_.full()) {
    take_fast_path(end);
    if (!state_.bits.empty() && !awaits_deferred_tip_) {
      use_bit();
    } else if (state_.position >= end) {
      return;
    } else if (state_.phase == Phase::Searching) {
      search_psb(end);
    } else {
      const Packet packet = read_packet();
      dispatch(packet);
      if (packet.type != Pad) state_.previous = packet.type == Cyc || packet.type == ModeExec ? packet.type : Pad;
    }
  }
}

Bytes Interpreter::ahead(u64 limit) const {
  const u64 offset = state_.position - window_.position;
  return {window_.data + offset, std::min(limit, window_.size - offset)};
}

Packet Interpreter::read_packet() {
  const Bytes bytes = ahead();
  Packet packet;
  u64 size = 0;
  if (bytes[0] == 0) {
    packet.type = Pad;
    size = std::find_if(bytes.begin(), bytes.end(), [](u8 byte) { return byte != 0; }) - bytes.begin();
    static_assert(kHoleSize <= kLookahead);
    if (size >= kHoleSize && state_.phase == Phase::Following) fail(ErrorCode::LostData, Phase::Searching);
  } else if (is_short_tnt(bytes[0]) && bytes.size() > Feed::kOverread && !state_.parser.in_block()) {
    packet.type = Tnt;
    size = join_short_tnts(load<u64>(bytes.data()), packet.payload);
  } else {
    packet = state_.parser.parse(bytes);
    size = packet.size;
  }
  if (state_.phase == Phase::Lost && packet.type != Pad) builder_.lose(state_.fault->cause, state_.fault->code, size);
  state_.position += size;
  return packet;
}

void Interpreter::dispatch(const Packet& packet) {
  if (state_.psb != kNever && !allowed_in_psb(packet.type)) {
    state_.psb = kNever;
    if (packet.type != Ovf && packet.type != Cut) report(ErrorCode::BadPacket);  // PSBEND is missing
  }
  if (config_.cyc_threshold && packet.type != Pad && state_.previous != Cyc && state_.psb == kNever &&
      state_.phase != Phase::Interrupted) {
    state_.timing.cycles.expire();  // with a threshold, a count is exact only for the packet right after it
  }
  switch (packet.type) {
    case Tnt:
      if (state_.phase == Phase::Following && state_.bits.empty()) {
        if (walks()) state_.bits = TntBits(packet.payload);
      } else if (walks() && state_.phase != Phase::Lost && state_.phase != Phase::Overflowed) {
        fail(ErrorCode::Mismatch);
      }
      break;
    case Tip: on_tip(state_.last_ip.update(packet)); break;
    case TipPge: on_enable(state_.last_ip.update(packet)); break;
    case TipPgd: on_disable(state_.last_ip.update(packet)); break;
    case Fup: on_fup(state_.last_ip.update(packet)); break;
    case Mtc:
      if (!time_.on_mtc(packet.payload) || state_.previous != Cyc) break;
      state_.timing.clock.restart_cycles();
      state_.timing.clock.measure_cycle(
          config_, ahead(std::min(config_.cyc ? kNever : kLookahead,
                                  measuring_end_from(stream_, state_.position) - state_.position)));
      break;
    case Cyc: time_.on_cyc(packet); break;
    case Tsc: time_.on_tsc(packet, stream_.extent_at(state_.position - 1).reference); break;
    case Tma: time_.on_tma(packet); break;
    case ModeExec:
    case ModeTsx: on_mode(packet); break;
    case Psb: on_psb(); break;
    case PsbEnd: end_psb(); break;
    case Ovf: on_overflow(); break;
    case Pip: on_pip((packet.payload & 1) != 0); break;
    case Bad: fail(ErrorCode::BadPacket, Phase::Searching); break;
    case TraceStop:
      builder_.mark(MarkKind::Arrival, walker_.ip()).traits = kStopped;
      state_.phase = Phase::Off;
      state_.bits = {};
      awaits_deferred_tip_ = false;
      state_.timing.clock.release_crystal();
      break;
    case Pad:
    case Cut:
    case Vmcs:
    case Mnt: break;
    default: on_event(packet); break;
  }
}

void Interpreter::begin_anew() {
  const Extent& extent = stream_.extent_at(state_.position);
  if (extent.after_loss) fail(ErrorCode::LostData);
  if (state_.position != 0) builder_.mark(MarkKind::Gap, walker_.ip()).traits = kStopped;
  state_.phase = Phase::Searching;
  state_.bits = {};
  state_.psb = kNever;
  if (!extent.after_loss) state_.fault.reset();
  state_.anew = true;
  state_.timing.clock.restart();
  awaits_deferred_tip_ = false;
  if (state_.guest.near) on_pip(false);  // until the next PSB says otherwise
  if (config_.timed) return;
  enter_untimed(context_, extent, state_.schedule);
  builder_.set_task(state_.schedule.task(), walker_.ip(), extent.order);
}

void Interpreter::search_psb(u64 end) {
  const u64 span = end - state_.position;
  const std::optional<size_t> found = find_psb(ahead(span + kLookahead));
  const u64 skipped = std::min(found.value_or(span), span);
  if (state_.fault) builder_.lose(state_.fault->cause, state_.fault->code, skipped);
  state_.position += skipped;
  if (skipped == span) return;
  state_.position += kPsbSize;
  state_.parser = {};
  state_.previous = Pad;
  on_psb();
}

void Interpreter::on_psb() {
  const PsbHeader header = read_psb_header(ahead());
  const bool tracing = header.ip != 0 && !header.stale;
  if (state_.phase == Phase::Interrupted || !state_.bits.empty()) fail(ErrorCode::Mismatch);
  if (state_.phase == Phase::Following && tracing && walks() && header.ip != walker_.ip()) walk_to(header.ip);

  if (state_.phase != Phase::Following) {
    if (state_.phase == Phase::Searching && config_.depth != Depth::Psbs) state_.pending = {};
    if (tracing || state_.phase == Phase::Searching) walker_.jump(tracing ? header.ip : 0);
    if (tracing) time_.on_enable();
    state_.phase = tracing ? Phase::Following : Phase::Off;
  }
  state_.psb = state_.position - kPsbSize;
  state_.psb_ip = header.ip;
  state_.last_ip = {};
  state_.fault.reset();
  walker_.returns().clear();
}

void Interpreter::end_psb() {
  if (state_.psb == kNever) return;
  walker_.set_isa(state_.modes.isa);
  state_.modes.interrupts = state_.modes.next_interrupts;
  update_ambient();
  time_.catch_up_to_tsc();
  if (state_.guest.near) settle_side_at_psb();
  const u64 ip = std::exchange(state_.psb_ip, 0);
  const u64 position = std::exchange(state_.psb, kNever);
  // perf gives no offset to the PSB that it first syncs at: the sample repeats the one before.
  if (!std::exchange(state_.anew, false)) state_.psb_offset = position + stream_.extent_at(position).padding_before;
  add_event(MarkKind::Psb, state_.psb_offset, ip, 0, false);
  add_cbr_if_changed(ip);
  if (config_.depth != Depth::Walk && ip != 0) add_visit(ip);
  if (config_.depth == Depth::Psbs) state_.phase = Phase::Searching;
}

void Interpreter::on_overflow() {
  time_.note_clock();
  state_.modes.in_tx = false;
  fail(ErrorCode::Overflow, Phase::Overflowed);
  walker_.jump(0);  // execution has moved on, so events that come now have no address
}

void Interpreter::report(ErrorCode cause) {
  time_.estimate_for_error();
  Mark& mark = time_.mark(MarkKind::Error);
  mark.payload = static_cast<u64>(cause);
  mark.addr = stream_.file_offset(state_.position - static_cast<u64>(state_.position != 0));
}

void Interpreter::fail(ErrorCode cause, Phase next) {
  if (state_.guest.near) cause = note_error_near_guest(cause);
  if (next == Phase::Searching) state_.modes.in_tx = false;
  state_.modes.aborting = false;
  update_ambient();
  report(cause);
  if (cause != ErrorCode::Overflow) {
    const bool of_code = lacks_code(cause) || cause == ErrorCode::Mismatch;
    const Mapping* mapping = of_code ? context_.find(builder_.layout().task().space, walker_.ip()) : nullptr;
    state_.fault = Fault{cause, mapping != nullptr ? mapping->code : nullptr};
  }
  state_.phase = next;
  state_.bits = {};
  state_.psb = kNever;
  state_.pending = {};
  awaits_deferred_tip_ = false;
  walker_.returns().clear();  // calls and returns will go unseen, and a stale entry would invent a branch
}

void enter_untimed(const Context& context, const Extent& extent, Schedule& schedule) {
  if (extent.tid != -1) {
    schedule.assign(context.scope(extent.pid, extent.tid, extent.order).task);
  } else {
    schedule = {};
    schedule.advance(context, extent.order, false);
  }
}

}  // namespace ptdecode::pt
