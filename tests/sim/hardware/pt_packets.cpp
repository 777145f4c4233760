#include "tests/sim/hardware/pt_packets.h"

#include <utility>

namespace ptdecode::sim {
namespace {

constexpr uint64_t kShortTntBits = 6;
constexpr uint64_t kLongTntBits = 47;

}  // namespace

Bytes& PtPackets::ordered() {
  if (tnt_count_ == 0) return out_;
  cyc(tnt_cycles_);
  const uint64_t bits = uint64_t{1} << tnt_count_ | tnt_bits_;
  if (tnt_count_ <= kShortTntBits) {
    out_.u8(bits << 1);
  } else {
    out_.u16(0xa302).field(bits, 6);
  }
  tnt_bits_ = tnt_count_ = 0;
  for (uint64_t to : std::exchange(deferred_, {})) ip(kTip, to);
  return out_;
}

Bytes& PtPackets::timed() {
  ordered();
  cyc(cycles_);
  return out_;
}

void PtPackets::psb() {
  ordered();
  for (int i = 0; i < 8; i++) out_.u16(0x8202);
  out_.fill(3);
  last_ip_ = 0;
}

void PtPackets::tnt(bool taken) {
  if (tnt_count_ == 0) {
    tnt_limit_ = bus_.random.percent(bus_.settings.long_tnt) ? kLongTntBits : kShortTntBits;
    tnt_cycles_ = cycles_;
  }
  tnt_bits_ = tnt_bits_ << 1 | taken;
  if (++tnt_count_ == tnt_limit_) ordered();
}

void PtPackets::indirect(uint64_t to) {
  if (bus_.settings.deferred_tips && tnt_count_ != 0) {
    deferred_.push_back(to);
  } else {
    tip(to);
  }
}

void PtPackets::tip(uint64_t to) {
  timed();
  ip(kTip, to);
  sometimes_pad();
}

void PtPackets::ip(IpPacket packet, uint64_t address) {
  struct Form {
    int code, size;
  };
  std::array<Form, 5> legal{};  // shortest first
  size_t count = 0;
  const uint64_t changed = std::exchange(full_ip_due_, false) ? ~uint64_t{0} : address ^ last_ip_;
  if (changed >> 16 == 0) legal[count++] = {1, 2};
  if (changed >> 32 == 0) legal[count++] = {2, 4};
  legal[count++] = {3, 6};
  if (changed >> 48 == 0) legal[count++] = {4, 6};
  legal[count++] = {6, 8};
  const Form form = legal[bus_.random.percent(bus_.settings.wide_ips) ? bus_.random.below(count) : 0];
  ordered().u8(packet | form.code << 5).field(address, form.size);
  last_ip_ = address;
}

// An MTC may overtake pending TNT bits, but not in cycle-accurate mode.
void PtPackets::mtc(uint64_t index) { (bus_.settings.cyc ? timed() : out_).u8(0x59).u8(index); }

void PtPackets::sometimes_pad() {
  if (bus_.random.percent(6)) out_.pad(8);
}

void PtPackets::cyc(uint64_t cycles) {
  if (!bus_.settings.cyc) return;
  const uint64_t threshold = bus_.settings.cyc_thresh ? uint64_t{1} << (bus_.settings.cyc_thresh - 1) : 1;
  uint64_t count = cycles / bus_.clock.nonturbo_ratio - reported_cycles_;
  if (count < threshold) return;
  reported_cycles_ += count;
  out_.u8(count << 3 | (count > 31) << 2 | 3);
  for (count >>= 5; count != 0; count >>= 7) out_.u8(count << 1 | (count > 127));
}

}  // namespace ptdecode::sim
