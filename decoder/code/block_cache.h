// Basic blocks, decoded once and shared by all processes, queues and threads.
#pragma once

#include <atomic>
#include <bit>
#include <memory>

#include "decoder/code/instruction.h"
#include "decoder/flow/context.h"

namespace ptdecode {

/// A block's byte offset in the arena, with its kind in bits 1 to 4; 0 is no block. Ids differ from run to run and must
/// not affect any output.
using BlockId = u32;
using ImageId = u32;

/// A stretch of a binary, as one instruction set, wherever it is mapped.
struct Image {
  const Code* code = nullptr;
  u64 begin = 0;  ///< offsets in `code`, less than 2 GiB apart
  u64 end = 0;
  Isa isa = Isa::X64;

  bool operator==(const Image&) const = default;
};

/// The instructions from an entry point to the next branch. Blocks may overlap. One that ends in no branch (kind
/// None) was cut: by an event, by the end of its image, or because it is too long for `starts`.
struct alignas(32) Block {
  static constexpr unsigned kMaxSpan = 64;

  std::atomic<BlockId> next[2];  ///< the block that follows in memory, and a direct branch's target; 0 until known
  u8 count;                      ///< instructions, at least 1
  u8 size;                       ///< bytes
  BranchKind kind;               ///< of the last instruction
  u8 traits;                     ///< its Traits, and the Isa in the high four bits
  ImageId image;
  u32 offset;  ///< from the image's `begin`
  i32 displacement;
  u64 starts;  ///< bit n is set if an instruction starts at byte n

  Isa isa() const { return static_cast<Isa>(traits >> 4); }

  /// Where the last instruction starts, in bytes from the first.
  unsigned last() const { return 63 - std::countl_zero(starts); }

  unsigned start_of(unsigned instruction) const {
    u64 rest = starts;
    for (; instruction != 0; --instruction) rest &= rest - 1;
    return std::countr_zero(rest);
  }

  /// How many instructions start before `byte`, which is less than kMaxSpan.
  unsigned count_before(unsigned byte) const { return std::popcount(starts & ((u64{1} << byte) - 1)); }

  bool has_start(u64 byte) const { return byte < kMaxSpan && (starts >> byte & 1) != 0; }

  /// The length of the instruction that starts at `byte`.
  unsigned length_at(unsigned byte) const {
    const u64 later = starts >> byte >> 1;
    return later != 0 ? std::countr_zero(later) + 1 : size - byte;
  }
};
static_assert(sizeof(Block) == 32);

/// The bits that a kind adds to an id. A walker that follows a link so knows what comes next one load earlier, which
/// shortens each misprediction. A conditional block, the commonest, has none: its id is its offset.
constexpr u32 tag_of(BranchKind kind) {
  return (static_cast<u32>(kind) ^ static_cast<u32>(BranchKind::Conditional)) << 1;
}
constexpr u32 tag_of(BlockId id) { return id % sizeof(Block); }
constexpr u32 offset_of(BlockId id) { return id - tag_of(id); }
static_assert(tag_of(BranchKind::Barrier) < sizeof(Block));

/// A block that ran, and whether it ended in a taken branch.
class Edge {
 public:
  Edge() = default;
  Edge(BlockId block, bool taken) : bits_(block | static_cast<u32>(taken)) {}

  BlockId block() const { return bits_ & ~u32{1}; }
  bool taken() const { return (bits_ & 1) != 0; }

  /// The block's, without a load.
  BranchKind kind() const {
    return static_cast<BranchKind>(tag_of(bits_) >> 1 ^ static_cast<u32>(BranchKind::Conditional));
  }

  /// Small and dense, for tables by block.
  u32 block_index() const { return bits_ / sizeof(Block); }

 private:
  u32 bits_;
};

/// Turns ids into blocks. Copy it into a hot loop: it is one pointer.
class Blocks {
 public:
  Blocks() = default;
  explicit Blocks(const u8* arena) : arena_(arena) {}

  const Block& operator[](BlockId id) const { return conditional(offset_of(id)); }
  const Block& operator[](Edge edge) const { return (*this)[edge.block()]; }

  /// For an id without a tag, which needs no masking.
  const Block& conditional(BlockId id) const { return *reinterpret_cast<const Block*>(arena_ + id); }

 private:
  const u8* arena_ = nullptr;
};

/// Thread-safe. Blocks never move. Functions that add one throw std::runtime_error when the arena is full.
class BlockCache {
 public:
  BlockCache();
  ~BlockCache();

  Blocks blocks() const;

  ImageId intern(const Image& image);
  const Image& image(ImageId id) const;

  /// The block that starts `offset` bytes into an image; 0 if there is no instruction.
  BlockId at(ImageId image, u32 offset);

  /// The first `size` bytes of a block, which must end where one of its instructions starts.
  BlockId prefix(BlockId block, unsigned size);

  /// The rest of such a block. It is as `at` would give it, if the block ends in a branch, and is found sooner.
  BlockId suffix(BlockId block, unsigned size);

  /// Publishes a successor, which must be in the same image.
  void link(BlockId from, bool taken, BlockId to);

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace ptdecode
