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

}  // namespace

LibiptDecoder::LibiptDecoder(const Stream& stream, const Context& context, const std::string& cpuid)
    : stream_(stream), context_(context) {
  pt_config_init(&config_);
  pt_cpu& cpu = config_.cpu;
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
  if (position >= stream_.size()) return;
  if (position < window_start_ || !reaches_past(position)) load_window(position);
  status_ = pt_insn_sync_set(decoder_.get(), position - window_start_);
}

int LibiptDecoder::read_code(u8* into, size_t size, const pt_asid* /*asid*/, u64 address, void* client) {
  LibiptDecoder& self = *static_cast<LibiptDecoder*>(client);
  const Mapping*& mapping = self.mapping_;
  size_t done = 0;
  try {
    while (done < size) {  // an instruction can span two mappings
      const u64 at = address + done;
      if (mapping == nullptr || at < mapping->start || at >= mapping->end) {
        mapping = self.context_.find(self.space_, at);
      }
      const Bytes code = mapping != nullptr ? mapping->code->bytes(mapping->offset_of(at)) : Bytes{};
      if (code.empty()) break;
      const size_t count = std::min({size - done, code.size(), mapping->end - at});
      std::memcpy(into + done, code.data(), count);
      done += count;
    }
  } catch (const std::exception&) {
    return -pte_nomem;
  }
  return done != 0 ? static_cast<int>(done) : -pte_nomap;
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
  return {pte_ok, instruction.ip};
}

u64 LibiptDecoder::position() const {
  u64 offset = 0;
  pt_insn_get_offset(decoder_.get(), &offset);
  return window_start_ + offset;
}

}  // namespace ptdecode
