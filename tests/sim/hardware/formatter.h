// The CoreSight formatter: interleaves the bytes of several sources in 16-byte frames.
#pragma once

#include <array>
#include <deque>
#include <utility>

#include "tests/sim/base.h"

namespace ptdecode::sim {

class Formatter {
 public:
  static constexpr size_t kFrameSize = 16;
  using Counts = std::array<uint64_t, 128>;  // by trace id

  void write(uint8_t id, const Bytes& trace) {
    for (uint8_t byte : trace) pending_.push_back({id, byte});
    while (pending_.size() >= kFrameSize) frame();
  }

  // Completes the last frame with the null source, and returns all frames since the last stop.
  Bytes stop() {
    while (!pending_.empty()) frame();
    id_ = kUnknown;
    return std::exchange(frames_, {});
  }

  // How many bytes of each source a reader can attribute, if it sees only these frames.
  static Counts attributable(std::span<const uint8_t> frames) {
    Counts counts{};
    uint8_t id = 0;
    for (; !frames.empty(); frames = frames.subspan(kFrameSize)) {
      for (int slot = 0; slot < 8; slot++) {
        const uint8_t previous = id;
        const bool change = frames[2 * slot] & 1;
        const bool delayed = change && (frames[15] >> slot & 1);
        if (change) id = frames[2 * slot] >> 1;
        counts[id] += !change;
        if (slot < 7) counts[delayed ? previous : id]++;
      }
    }
    return counts;
  }

 private:
  struct Item {
    uint8_t id = 0, byte = 0;
  };
  static constexpr uint8_t kUnknown = 0xff;
  static constexpr unsigned kFramesPerId = 8;  // the id is repeated this often

  Item peek(size_t index) const { return index < pending_.size() ? pending_[index] : Item{}; }
  uint8_t take() {
    const uint8_t byte = peek(0).byte;
    if (!pending_.empty()) pending_.pop_front();
    return byte;
  }

  void frame() {
    if (++frames_since_id_ > kFramesPerId) id_ = kUnknown;
    uint8_t flags = 0;
    for (int slot = 0; slot < 8; slot++) {
      const bool pair = slot < 7;
      const bool change_now = peek(0).id != id_;
      if (change_now || (pair && peek(1).id != id_)) {
        id_ = peek(change_now ? 0 : 1).id;
        frames_.u8(id_ << 1 | 1);
        flags |= !change_now << slot;  // the next byte still belongs to the old source
        frames_since_id_ = 1;
      } else {
        const uint8_t byte = take();
        frames_.u8(byte & 0xfe);
        flags |= (byte & 1) << slot;
      }
      frames_.u8(pair ? take() : flags);
    }
  }

  std::deque<Item> pending_;
  Bytes frames_;
  uint8_t id_ = kUnknown;
  unsigned frames_since_id_ = 0;
};

}  // namespace ptdecode::sim
