#include "decoder/warm/leg_follower.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "decoder/code/host_cpu.h"
#include "decoder/pt/clock_scan.h"
#include "decoder/pt/lookahead.h"

namespace ptdecode::pt {
namespace {

constexpr unsigned kScanBytes = 16;
constexpr u64 kScanOverread = kScanBytes + 1 + sizeof(u64);  // an address packet can follow the scanned bytes
constexpr size_t kPsbLookahead = 2048;                       // as far as the Interpreter looks

/// A bit for each of `kScanBytes`, and one above them that is always set.
struct ByteClasses {
  unsigned filled;  ///< it is not PAD
  unsigned other;   ///< it is neither that nor a short TNT
};

ByteClasses classify(const u8* bytes) {
#ifdef __SSE2__
  const auto all = load<__m128i>(bytes);
  const unsigned pads = _mm_movemask_epi8(_mm_cmpeq_epi8(all, _mm_setzero_si128()));
  const unsigned other = _mm_movemask_epi8(_mm_slli_epi16(all, 7) | _mm_cmpeq_epi8(all, _mm_set1_epi8(2)));
  return {pads ^ ((2U << kScanBytes) - 1), other | 1U << kScanBytes};
#else
  ByteClasses classes{1U << kScanBytes, 1U << kScanBytes};
  for (unsigned i = 0; i < kScanBytes; ++i) {
    classes.filled |= static_cast<unsigned>(bytes[i] != 0) << i;
    classes.other |= static_cast<unsigned>(bytes[i] != 0 && !is_short_tnt(bytes[i])) << i;
  }
  return classes;
#endif
}

/// By header: the size of a TIP, TIP.PGE, TIP.PGD or FUP, and 0 for any other packet.
constexpr auto kCloserSizes = [] {
  std::array<u8, 256> sizes{};
  for (const unsigned opcode : {kTipOpcode, kPgeOpcode, kPgdOpcode, kFupOpcode}) {
    for (const unsigned form : {0, 1, 2, 3, 4, 6}) sizes[form << 5 | opcode] = 1 + LastIp::kBytes[form];
  }
  return sizes;
}();

/// By opcode. Which closer comes next cannot be predicted, so nothing branches on it.
constexpr auto kPhaseAfter = [] {
  std::array<Phase, 32> phases{};
  phases.fill(Phase::Following);
  phases[kPgdOpcode] = Phase::Off;
  phases[kFupOpcode] = Phase::Interrupted;
  return phases;
}();

/// The size of the packet that starts `word` if it is one of the common ones that leave the flow alone; otherwise 0.
unsigned status_size(u64 word) {
  switch (static_cast<u16>(word)) {
    case 0x4302: return 8;  // PIP
    case 0xc802:            // VMCS
    case 0x7302: return 7;  // TMA
    case 0x0302: return 4;  // CBR
    default: break;
  }
  if (static_cast<u8>(word) == kMtcHeader) return 2;
  u64 cycles = 0;
  return is_cyc(word) ? read_short_cyc(word, cycles) : 0;
}

}  // namespace

inline void LegFollower::Returns::apply(const Leg& leg, const u64* calls) {
  depth_ -= leg.pops & static_cast<size_t>(depth_ != 0);
  if (leg.calls > LegTable::kReadableCalls || depth_ + leg.calls > kCapacity) [[unlikely]] {
    return push_many({calls, leg.calls});
  }
  std::memcpy(&addresses_[depth_], calls, LegTable::kReadableCalls * sizeof(u64));
  depth_ += leg.calls;
}

[[gnu::noinline]] void LegFollower::Returns::push_many(std::span<const u64> calls) {
  // The Interpreter forgets too, and may do so in the middle of a leg. It must never know less than this.
  static_assert(kCapacity + 2 * LegPath::kMaxCalls <= ReturnStack::kCapacity / 2);
  for (const u64 address : calls) {
    if (depth_ == kCapacity) {
      std::copy_n(&addresses_[kCapacity - kKept], kKept, addresses_.begin());
      depth_ = kKept;
    }
    addresses_[depth_++] = address;
  }
}

// Failure is rare, and a log of hits would slow down every leg. So they are taken back by going the same way again.
bool LegFollower::follow(Bytes trace, SyncState& from) {
  trace_ = trace;
  hit_ = 1;
  if (run(from)) {
    from = now_;
    return true;
  }
  hit_ = -1;
  run(from);
  return false;
}

bool LegFollower::run(const SyncState& from) {
  now_ = from;
  next_isa_ = from.isa;
  last_end_ = from.ip;
  returns_.clear();
  if (from.phase == Phase::Searching) {
    const std::optional<size_t> psb = find_psb(trace_.subspan(from.position));
    now_.position = psb ? from.position + *psb + kPsbSize : trace_.size();
    return !psb || take_psb();
  }
  Progress progress = Progress::More;
  while (progress == Progress::More) {
    if (next_isa_ == now_.isa && !run_compiled_for_host([&] { return take_common_packets(); })) return false;
    progress = take_packet();
  }
  return progress == Progress::Done;
}

/// The hot loop: a leg in each round, with its padding. Where the next one starts does not depend on the table, so the
/// processor overlaps the look-ups.
[[gnu::always_inline]] inline bool LegFollower::take_common_packets() {
  if (trace_.size() < kScanOverread) return true;
  const u8* at = trace_.data() + now_.position;
  const u8* const end = trace_.data() + (trace_.size() - kScanOverread);
  bool known = true;
  while (known && at < end) {
    const auto [filled, other] = classify(at);
    const unsigned first = std::countr_zero(filled);
    const unsigned stop = std::countr_zero(other);
    const unsigned taken = std::min(stop - first, LegKey::kMaxTnts);
    const u64 tnts = load<u64>(at + first) & ((u64{1} << 8 * taken) - 1);
    const u8 header = at[stop];
    const unsigned size = kCloserSizes[header];
    if (size != 0 && static_cast<unsigned>(std::countr_zero(filled >> (first + taken))) == stop - first - taken) {
      const u64 address = now_.last_ip.expand(header >> 5, load<u64>(at + stop + 1));
      now_.last_ip.set(address);
      at += stop + size;
      known = take_leg(tnts, header & 0x1f, address & -static_cast<u64>(size != 1));
    } else if (tnts != 0) {
      at += first + taken;
      known = take_leg(tnts, 0, 0);
    } else if (const unsigned status = status_size(load<u64>(at + stop)); status != 0) {
      at += stop + status;
    } else {
      break;
    }
  }
  now_.position = at - trace_.data();
  return known;
}

[[gnu::always_inline]] inline bool LegFollower::take_leg(u64 tnts, u8 closer, u64 to) {
  const Leg* leg = count({now_.phase, now_.isa, now_.ip, tnts, closer, to});
  if (leg != nullptr && leg->rest != 0) [[unlikely]] {
    leg = resume_after_returns(leg, closer, to);
  }
  if (leg == nullptr) return false;
  last_end_ = leg->end;
  now_.ip = closer != 0 ? to : leg->end;
  now_.phase = kPhaseAfter[closer];
  return true;
}

[[gnu::always_inline]] inline const Leg* LegFollower::count(const LegKey& key) {
  Leg* leg = table_.find(key);
  if (leg == nullptr) [[unlikely]] {
    leg = learn(LegKey(key));  // a copy, so that the key itself can stay in registers
    if (leg == nullptr) return nullptr;
  }
  table_.count(*leg, hit_);
  returns_.apply(*leg, table_.calls_of(*leg));
  return leg;
}

[[gnu::noinline]] Leg* LegFollower::learn(const LegKey& key) {
  // While hits are taken back, an unknown leg is the one at which counting stopped.
  const LegPath* const path = hit_ > 0 && !table_.full() ? learner_.learn(key) : nullptr;
  return path != nullptr ? &table_.add(key, *path) : nullptr;
}

/// A compressed return to an earlier leg's call counts as the leg that an uncompressed one would be.
[[gnu::noinline]] const Leg* LegFollower::resume_after_returns(const Leg* leg, u8 closer, u64 to) {
  while (leg != nullptr && leg->rest != 0) {
    if (returns_.empty()) return nullptr;
    const u64 caller = returns_.top();

    // The return's outcome is 1, so it becomes the stop bit when the old one is cleared.
    u64 tnts = leg->rest ^ std::bit_floor(leg->rest & 0xff);
    if (static_cast<u8>(tnts) == 2) tnts >>= 8;
    if (count({Phase::Following, now_.isa, leg->end, 0, kTipOpcode, caller}) == nullptr) return nullptr;
    leg = count({Phase::Following, now_.isa, caller, tnts, closer, to});
  }
  return leg;
}

/// Skips padding and most status packets. Nothing at the end of the trace; Bad for a hole.
std::optional<Packet> LegFollower::read_packet() {
  const u8* at = trace_.data() + now_.position;
  const u8* const end = trace_.data() + trace_.size();
  for (unsigned status = 1; status != 0; at += status) {
    const u8* const padding = at;
    while (end - at > i64{kScanBytes} && *at == 0) at += std::countr_zero(classify(at).filled);
    while (at != end && *at == 0) ++at;
    if (static_cast<u64>(at - padding) + kScanBytes >= kHoleSize && now_.phase == Phase::Following) return Packet{};
    status = end - at >= i64{sizeof(u64)} ? status_size(load<u64>(at)) : 0;
  }
  now_.position = at - trace_.data();
  if (at == end) return std::nullopt;
  const Packet packet = PacketParser().parse({at, end});
  now_.position += packet.size;
  return packet;
}

LegFollower::Progress LegFollower::take_packet() {
  const std::optional<Packet> packet = read_packet();
  if (!packet) return Progress::Done;
  if (packet->type == PacketType::Psb) return take_psb() ? Progress::Done : Progress::Refused;

  bool known = false;
  if (packet->type == PacketType::Tnt) {
    known = now_.phase == Phase::Following && take_outcomes(TntBits(packet->payload));
  } else if (packet->type >= PacketType::Tip && packet->type <= PacketType::Fup) {
    known = take_leg(0, trace_[now_.position - packet->size] & 0x1f, now_.last_ip.update(*packet));
    if (packet->type != PacketType::Fup) now_.isa = next_isa_;
  } else {
    known = take_status(*packet);
  }
  return known ? Progress::More : Progress::Refused;
}

/// Takes them as short TNT packets.
bool LegFollower::take_outcomes(TntBits bits) {
  constexpr unsigned kShortOutcomes = 6;
  while (!bits.empty()) {
    u64 tnts = 0;
    for (unsigned packet = 0; packet < LegKey::kMaxTnts && !bits.empty(); ++packet) {
      const unsigned outcomes = std::min(bits.size(), kShortOutcomes);
      tnts |= u64{1U << outcomes | bits.front_byte() >> (8 - outcomes)} << (8 * packet + 1);
      bits.pop(outcomes);
    }
    if (!take_leg(tnts, 0, 0)) return false;
  }
  return true;
}

/// Takes what follows a PSB, through its PSBEND.
bool LegFollower::take_psb() {
  const Bytes ahead = trace_.subspan(now_.position);
  if (now_.phase == Phase::Interrupted) return false;
  now_.last_ip = {};
  bool has_ip = false;
  for (std::optional<Packet> packet; (packet = read_packet()) && packet->type != PacketType::PsbEnd;) {
    const bool outside_transaction = packet->type == PacketType::ModeTsx && (packet->payload & 1) == 0;
    if (packet->type == PacketType::Fup) {
      has_ip |= now_.last_ip.update(*packet) != 0;
    } else if (!outside_transaction && !take_status(*packet)) {
      return false;
    }
  }

  const PsbHeader header = has_ip ? read_psb_header(ahead.first(std::min(ahead.size(), kPsbLookahead))) : PsbHeader{};
  if (header.ip != 0 && !header.stale) {
    // The Interpreter follows the code from the PSB on, and so takes a long run of padding after it for a hole.
    if (ahead.size() - (trace_.size() - now_.position) >= kHoleSize) return false;
    if (now_.phase == Phase::Following && !take_leg(0, kFupOpcode, header.ip)) return false;
    now_.ip = header.ip;
    now_.phase = Phase::Following;
  } else if (now_.phase == Phase::Searching) {
    now_.phase = Phase::Off;
  } else if (now_.phase == Phase::Off && now_.ip == 0) {
    now_.ip = last_end_;  // the Interpreter stays where tracing ended, and its errors show that
  }
  now_.isa = next_isa_;
  return true;
}

/// Whether the packet leaves the flow alone.
bool LegFollower::take_status(const Packet& packet) {
  if (packet.type == PacketType::ModeExec) next_isa_ = isa_of_mode(packet);
  return packet.type == PacketType::ModeExec || packet.type == PacketType::Cut ||
         (packet.type >= PacketType::Tsc && packet.type <= PacketType::Mnt);
}

}  // namespace ptdecode::pt
