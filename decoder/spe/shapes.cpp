#include "decoder/spe/shapes.h"

#include <algorithm>

namespace ptdecode::spe {

Shape::Shape(const u8* record, const Operation& operation) : parts_(operation.parts), kind_(operation.kind) {
  const auto take = [&](Packet packet, u64 /*payload*/, size_t size) {
    const bool extended = (record[size_] & 0xfc) == 0x20;
    const size_t header = packet == Packet::Padding ? size : extended ? 2 : 1;
    std::fill_n(fixed_bits_.begin() + size_, header, 0xff);
    if (packet == Packet::MemoryOperation) fixed_bits_[size_ + 1] = 1;
    const bool overruled = packet == Packet::ContextEl1 && operation.has(Operation::kContextEl2);
    if (packet < Packet::End && !overruled) {
      const auto index = static_cast<size_t>(stand_in_for(packet));
      offsets_[index] = size_ + header;
      masks_[index] = ~u64{0} >> (64 - 8 * (size - header));
    }
    size_ += size;
    return packet == Packet::End || packet == Packet::Timestamp;
  };
  while (!read_packet(record + size_, take)) {
  }
  for (; size_ < kSpan && record[size_] == 0; ++size_) fixed_bits_[size_] = 0xff;
  for (size_t at = 0; at < kSpan; ++at) fixed_values_[at] = record[at] & fixed_bits_[at];
}

}  // namespace ptdecode::spe
