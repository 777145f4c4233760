#include "analysis/check/libipt_decoder.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <string_view>

namespace ptdecode {
namespace {

constexpr std::string_view kPsb = "\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82";
constexpr u64 kWindowBytes = 1 << 20;  // at least; it goes on to a PSB
constexpr u64 kReadAhead = 1 << 16;    // past that PSB

constexpr u8 kCallOpcode = 0xe8;
constexpr u8 kJumpOpcode = 0xe9;
constexpr u8 kReturnOpcode = 0xc3;

}  // namespace

LibiptDecoder::LibiptDecoder(const Stream& stream, const Context& context, const std::string& cpuid)
    : stream_(stream), context_(context) {
  pt_config_init(&config_);
  pt_cpu& cpu = config_.cpu;
  // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): a wrong number only selects no errata
  if (std::sscanf(cpuid.c_str(), "GenuineIntel,%4hu,%3hhu,%3hhu", &cpu.family, &cpu.model, &cpu.stepping) >= 2) {
    cpu.vendor = pcv_intel;
    pt_cpu_errata(&config_.errata, &cpu);  // none for a cpu that it does not know
  }
}

u64 LibiptDecoder::find_psb(u64 position) const {
  std::array<char, 4096> piece{};
  while (position < stream_.size()) {
    const u64 size = std::min<u64>(piece.size(), stream_.next_break(position) - position);
    stream_.read(position, {reinterpret_cast<u8*>(piece.data()), size});
    const size_t found = std::string_view(piece.data(), size).find(kPsb);
    if (found != std::string_view::npos) return position + found;
    position += size == piece.size() ? size - kPsb.size() : size;
  }
  return stream_.size();
}

void LibiptDecoder::load_window(u64 position) {
  const u64 end = stream_.next_break(position);
  last_psb_ = position + kWindowBytes < end ? std::min(end, find_psb(position + kWindowBytes)) : end;
  window_start_ = position;
  decoder_.reset();
  window_.resize(std::min(end, last_psb_ + kReadAhead) - position);
  stream_.read(position, window_);
  config_.begin = window_.data();
  config_.end = window_.data() + window_.size();
  decoder_.reset(pt_insn_alloc_decoder(&config_));
  if (!decoder_) throw std::bad_alloc();
  pt_image_set_callback(pt_insn_get_image(decoder_.get()), read_code, this);
}

void LibiptDecoder::sync(u64 position) {
  status_ = -pte_eos;
  calls_.clear();
  after_return_ = false;
  if (position >= stream_.size()) return;
  if (position < window_start_ || !reaches_past(position)) load_window(position);
  status_ = pt_insn_sync_set(decoder_.get(), position - window_start_);
}

size_t LibiptDecoder::copy_code(u64 address, std::span<u8> into) {
  size_t done = 0;
  while (done < into.size()) {  // an instruction can span two mappings
    const u64 at = address + done;
    if (mapping_ == nullptr || at < mapping_->start || at >= mapping_->end) mapping_ = context_.find(space_, at);
    const Bytes code = mapping_ != nullptr ? mapping_->code->bytes(mapping_->offset_of(at)) : Bytes{};
    if (code.empty()) break;
    const size_t count = std::min({into.size() - done, code.size(), mapping_->end - at});
    std::memcpy(&into[done], code.data(), count);
    done += count;
  }
  return done;
}

/// Whether `code` starts with a call of nearby code that replaces or drops the return address, and then returns.
bool LibiptDecoder::calls_retpoline(u64 address, Bytes code) {
  constexpr size_t kCallSize = 5;
  constexpr i32 kNearby = 128;
  if (code.size() < kCallSize || code[0] != kCallOpcode) return false;
  const auto distance = load<i32>(&code[1]);
  if (distance <= 0 || distance > kNearby) return false;
  std::array<u8, 8> callee{};
  copy_code(address + kCallSize + distance, callee);

  const u8* at = callee.data() + ((callee[0] & 0xf0) == 0x40 ? 1 : 0);             // past a REX prefix
  const bool replaces = at[0] == 0x89 && (at[1] & 0xc7) == 0x04 && at[2] == 0x24;  // mov %reg,(%rsp)
  const bool drops = at[0] == 0x8d && at[1] == 0x64 && at[2] == 0x24;              // lea N(%rsp),%rsp
  const u8 next = at[replaces ? 3 : 4];
  return (replaces || drops) && (next == kReturnOpcode || next == kJumpOpcode);  // a kernel jumps to its return thunk
}

// The processor pops its return stack at every return, and libipt only at a compressed one. After a retpoline's return,
// which is never compressed, libipt would take the next compressed return back into the retpoline. So it is shown a
// jump in place of the retpoline's call, which goes to the same place and leaves the stack as the processor's.
int LibiptDecoder::read_code(u8* into, size_t size, const pt_asid* /*asid*/, u64 address, void* client) {
  LibiptDecoder& self = *static_cast<LibiptDecoder*>(client);
  try {
    const size_t done = self.copy_code(address, {into, size});
    if (self.calls_retpoline(address, {into, done})) into[0] = kJumpOpcode;
    return done != 0 ? static_cast<int>(done) : -pte_nomap;
  } catch (const std::exception&) {
    return -pte_nomem;
  }
}

/// Mirrors libipt's return stack, and tells whether it came to `instruction` by an entry that is stale.
bool LibiptDecoder::follow_returns(const pt_insn& instruction) {
  constexpr size_t kDepth = 64;
  bool stale = false;
  if (after_return_ && !calls_.empty()) {
    if (calls_.back().return_address == instruction.ip) {
      stale = calls_.back().dropped;
      calls_.pop_back();
    } else {
      calls_.back().dropped = true;
    }
  }
  after_return_ = instruction.iclass == ptic_return;
  const bool calls_next = instruction.raw[0] == kCallOpcode && load<i32>(&instruction.raw[1]) == 0;
  if (instruction.iclass == ptic_call && !calls_next) {
    if (calls_.size() == kDepth) calls_.pop_front();
    calls_.push_back({instruction.ip + instruction.size});
  }
  return stale;
}

LibiptDecoder::Instruction LibiptDecoder::next(SpaceId space) {
  if (space != space_) mapping_ = nullptr;
  space_ = space;
  while (status_ >= 0 && (status_ & pts_event_pending) != 0) {
    pt_event event{};
    status_ = pt_insn_event(decoder_.get(), &event, sizeof event);
    if (status_ >= 0 && event.type == ptev_overflow) status_ = -pte_overflow;
  }
  if (status_ < 0) return {-status_};
  pt_insn instruction{};
  status_ = pt_insn_next(decoder_.get(), &instruction, sizeof instruction);
  // It can decode an instruction, and then fail to find the next.
  if (status_ < 0 && instruction.iclass == ptic_error) return {-status_};
  return {pte_ok, instruction.ip, follow_returns(instruction)};
}

u64 LibiptDecoder::position() const {
  u64 offset = 0;
  pt_insn_get_offset(decoder_.get(), &offset);
  return window_start_ + offset;
}

}  // namespace ptdecode
