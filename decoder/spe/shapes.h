// The quick way through records. A cpu lays out all its loads alike, and so its stores and its branches. So once one
// record has been read packet by packet, the next of its kind is compared with that layout and read without a branch.
#pragma once

#include <array>

#include "decoder/spe/record.h"

namespace ptdecode::spe {

/// The layout of a record with the padding after it.
class Shape {
 public:
  /// The most bytes of a shape. All of them are read, and kPacketOverread more.
  static constexpr size_t kSpan = 64;

  /// Fits nothing.
  Shape() = default;

  /// Of a whole record of at most kSpan bytes, and what `read_record` made of it.
  Shape(const u8* record, const Operation& operation);

  /// Whether `read_record` would find the same packets in the same places.
  bool fits(const u8* record) const {
    u64 differences = 0;
#pragma GCC unroll 8
    for (size_t at = 0; at < kSpan; at += 8) {
      differences |= (load<u64>(record + at) & load<u64>(&fixed_bits_[at])) ^ load<u64>(&fixed_values_[at]);
    }
    return differences == 0;
  }

  size_t size() const { return size_; }
  size_t kind_offset() const { return offsets_[static_cast<size_t>(Packet::OtherOperation)]; }
  bool has(u16 parts) const { return (parts_ & parts) != 0; }
  Operation::Kind kind() const { return kind_; }

  /// 0 if it has no such packet. OtherOperation stands for all three kinds, and ContextEl2 for the context that counts.
  u64 payload(const u8* record, Packet packet) const {
    return load<u64>(record + offsets_[static_cast<size_t>(packet)]) & masks_[static_cast<size_t>(packet)];
  }

  /// The record must fit.
  [[gnu::always_inline]] Operation read(const u8* record) const {
    Operation operation;
#pragma GCC unroll 16
    for (size_t index = 0; index < kPackets; ++index) {
      const auto packet = static_cast<Packet>(index);
      if (stand_in_for(packet) == packet) apply_packet(packet, payload(record, packet), operation);
    }
    operation.kind = kind_;
    operation.parts = parts_;
    return operation;
  }

 private:
  static constexpr size_t kPackets = static_cast<size_t>(Packet::End);

  static constexpr Packet stand_in_for(Packet packet) {
    if (packet == Packet::MemoryOperation || packet == Packet::BranchOperation) return Packet::OtherOperation;
    return packet == Packet::ContextEl1 ? Packet::ContextEl2 : packet;
  }

  std::array<u8, kSpan> fixed_bits_{};  ///< those of headers and padding, and the one that tells a store from a load
  std::array<u8, kSpan> fixed_values_{1};
  std::array<u64, kPackets> masks_{};
  std::array<u8, kPackets> offsets_{};  ///< of the payloads
  u16 parts_ = 0;
  u8 size_ = 0;
  Operation::Kind kind_ = Operation::Kind::Other;
};

/// A shape for each kind of record.
class Shapes {
 public:
  /// The one that the record may fit.
  const Shape& guess(const u8* record) const { return shapes_[slot_of(record)]; }

  /// Takes a record that fitted none, with kSpan bytes at hand. If a kind has several shapes, learning each anew would
  /// cost more than it gains, so only now and then is a known one replaced.
  void learn(const u8* record, size_t size, const Operation& operation) {
    constexpr unsigned kPatience = 16;
    if (size > Shape::kSpan || !operation.has(Operation::kKind)) return;
    if (guess(record).size() != 0 && ++misfits_ % kPatience != 0) return;
    const Shape shape(record, operation);
    kind_offset_ = shape.kind_offset();
    shapes_[slot_of(record)] = shape;
  }

 private:
  size_t slot_of(const u8* record) const { return (record[kind_offset_ - 1] & 3) << 1 | (record[kind_offset_] & 1); }

  std::array<Shape, 8> shapes_;
  size_t kind_offset_ = 1;
  unsigned misfits_ = 0;
};

}  // namespace ptdecode::spe
