#include "decoder/etm/frames.h"

#include <algorithm>
#include <array>
#include <bit>

namespace ptdecode::etm {
namespace {

__extension__ using u128 = unsigned __int128;

constexpr size_t kSlabSize = 64 << 10;
constexpr size_t kSharedCapacity = 128;  // slabs to keep once several sources share one
constexpr u8 kUnknownId = 128;           // no frame has named a source yet
constexpr size_t kIds = kUnknownId + 1;
constexpr u64 kEvenLowBits = 0x0001000100010001;
constexpr u64 kBarrier = 0x7fffffff7fffffff;  // each half of a frame of sync words

/// Moves four bits to the low bits of the even bytes.
constexpr u64 spread(u64 bits) { return (bits & 15) * 0x0000200040008001 & kEvenLowBits; }

/// The reverse of `spread`.
constexpr unsigned gather(u64 half) { return (half & kEvenLowBits) * 0x0001000200040008 >> 48 & 15; }

/// Calls `emit(id, bytes, count)` for each run of one source's bytes; the count may be 0. Stops at a barrier.
/// Returns the size of the frames done.
///
/// An even byte with its low bit set is a new id; otherwise it is data, whose low bit is in the frame's last byte.
/// For a new id, that bit says that the odd byte after it is still the old source's.
template <class Emit>
size_t split(Bytes frames, u8& current, Emit&& emit) {
  unsigned id = current;
  size_t at = 0;
  for (; at != frames.size(); at += kFrameSize) {
    const u8* const frame = &frames[at];
    const auto low = load<u64>(frame);
    const auto high = load<u64>(frame + 8);
    const unsigned flags = high >> 56;
    const u128 data = u128{high | spread(flags >> 4)} << 64 | low | spread(flags);
    if (((low | high) & kEvenLowBits) == 0) {
      emit(id, data, 15);
      continue;
    }
    if (low == kBarrier && high == kBarrier) break;
    unsigned begin = 0;
    for (unsigned changes = gather(low) | gather(high) << 4; changes != 0; changes &= changes - 1) {
      const unsigned slot = std::countr_zero(changes);
      const unsigned late = (flags & 0x7f) >> slot & 1;
      emit(id, data >> 8 * begin, 2 * slot - begin);
      emit(id, frame[2 * slot + 1], late);
      id = frame[2 * slot] >> 1;
      begin = 2 * slot + 1 + late;
    }
    emit(id, data >> 8 * begin, 15 - begin);
  }
  current = id;
  return at;
}

/// The room that a share takes when unpacked: every store is a whole frame wide.
size_t room_for(const Share& share) { return share.size + kFrameSize; }

}  // namespace

u64 FrameStore::add(u64 file_offset, u64 size) {
  u64 lost = 0;
  u8 id = kUnknownId;
  bool after_barrier = false;
  for (u64 done = 0; size - done >= kFrameSize; done += frames_.size()) {
    frames_.resize(std::min<u64>(kSlabSize, (size - done) / kFrameSize * kFrameSize));
    source_.read(file_offset + done, frames_);
    for (size_t at = 0; at < frames_.size();) {
      Slab slab{file_offset + done + at, 0, id, after_barrier};
      std::array<u32, kIds> sizes{};
      slab.size = split(Bytes(frames_).subspan(at), id, [&](unsigned of, u128 data, unsigned count) {
        sizes[of] += count;
        if (of == kUnknownId) [[unlikely]] {
          lost += data % (u128{1} << 8 * count) != 0 ? count : 0;
        }
      });
      for (size_t of = 1; of < kUnknownId; ++of) {
        if (sizes[of] != 0) slab.shares.push_back({static_cast<u8>(of), sizes[of]});
      }
      if (slab.shares.size() > 1) capacity_ = kSharedCapacity;
      at += slab.size;
      if (!slab.shares.empty()) {
        slabs_.push_back(std::move(slab));
        after_barrier = false;
      }
      if (at < frames_.size()) {
        at += kFrameSize;
        id = kUnknownId;
        after_barrier = true;
      }
    }
  }
  return lost;
}

FrameStore::Unpacked FrameStore::unpacked(size_t slab) const {
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [number, bytes] : recent_) {
      if (number == slab) return bytes;
    }
  }
  const Slab& wanted = slabs_[slab];
  std::array<u8, kSlabSize> frames;
  source_.read(wanted.file_offset, std::span(frames).first(wanted.size));

  // Padding goes behind the shares. There is room for a whole slab, should the file have changed since it was added.
  size_t size = 0;
  for (const Share& share : wanted.shares) size += room_for(share);
  auto bytes = std::make_unique_for_overwrite<u8[]>(size + wanted.size + kFrameSize);
  std::array<u8*, kIds> ends;
  ends.fill(bytes.get() + size);
  u8* begin = bytes.get();
  for (const Share& share : wanted.shares) {
    ends[share.id] = begin;
    begin += room_for(share);
  }
  u8 id = wanted.first_id;
  split(Bytes(frames).first(wanted.size), id, [&](unsigned of, auto data, unsigned count) {
    u8* const end = ends[of];
    ends[of] = end + count;
    std::memcpy(end, &data, sizeof data);
  });

  const std::lock_guard lock(mutex_);
  if (recent_.size() >= capacity_) recent_.pop_back();
  return recent_.emplace_front(slab, std::move(bytes)).second;
}

void FrameStore::read(size_t slab, u8 id, u32 offset, std::span<u8> into) const {
  size_t begin = offset;
  for (const Share& share : slabs_[slab].shares) {
    if (share.id < id) begin += room_for(share);
  }
  std::copy_n(unpacked(slab).get() + begin, into.size(), into.begin());
}

}  // namespace ptdecode::etm
