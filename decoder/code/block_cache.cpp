// Blocks are found through a table for each image that mirrors its code: a page of list heads for every 4 KiB that
// ran, and a list for every 16 bytes. Code that runs together lies together, so unlike a hash table's, these lookups
// mostly hit the cache. Lists only grow, by compare-and-swap, so nothing is locked.
//
// When the room for tables or pages runs out, they are used a second time. A list then has blocks of several places,
// and is longer, but no number of images is too large.
#include "decoder/code/block_cache.h"

#include <algorithm>
#include <array>
#include <map>
#include <mutex>
#include <stdexcept>
#include <tuple>

#include "decoder/code/arena.h"
#include "ptdecode/errors.h"

namespace ptdecode {
namespace {

constexpr size_t kBlockBytes = size_t{1} << 29;  // 16 Mi blocks
constexpr size_t kTableBytes = size_t{1} << 26;
constexpr size_t kListBytes = size_t{1} << 27;
constexpr ImageId kMaxImages = 1 << 24;
constexpr u32 kListSpan = 16;
constexpr u32 kPageSpan = 4 << 10;

using SharedLink = std::atomic<u32>;

/// What only lookups need of a block.
struct Relatives {
  BlockId next_in_list;
  SharedLink prefixes;  ///< the first of `count - 1` blocks in a row, if they have been made
  SharedLink suffixes;  ///< likewise
};

/// Sets a link that is 0, unless another thread is faster. Returns the value that stands.
u32 publish(SharedLink& link, u32 value) {
  u32 known = 0;
  return link.compare_exchange_strong(known, value, std::memory_order_acq_rel) ? value : known;
}

/// Links that are handed out in rows, round and round.
class LinkRing {
 public:
  /// `bytes` is a power of two.
  explicit LinkRing(size_t bytes) : arena_(bytes), mask_(arena_.size() - 1) {}

  /// The number of the row's first link; never 0.
  u32 take(u64 count) { return next_.fetch_add(count, std::memory_order_relaxed) | u32{1} << 31; }

  SharedLink& operator[](u32 number) const { return arena_.at<SharedLink>(number * sizeof(SharedLink) & mask_); }

 private:
  Arena arena_;
  size_t mask_;
  std::atomic<u32> next_ = 0;
};

/// Images by id. Reading takes no lock: pages are added, never moved.
class ImageTable {
 public:
  struct Entry {
    Image image;
    u32 pages = 0;  ///< where its table starts, which has a link to each page of list heads
  };

  ImageId intern(const Image& image, LinkRing& tables) {
    const std::lock_guard lock(mutex_);
    const Key key{image.code, image.begin, image.end, image.isa};
    if (const auto found = ids_.find(key); found != ids_.end()) return found->second;
    const ImageId id = ids_.size() + 1;
    if (id >= kMaxImages) throw LimitExceeded("the trace runs more different mappings than the limit allows");
    auto& page = pages_[id / kPageSize];
    if (!page) page = std::make_unique<Entry[]>(kPageSize);
    page[id % kPageSize] = {image, tables.take((image.end - image.begin) / kPageSpan + 1)};
    ids_.emplace(key, id);
    return id;
  }

  const Entry& operator[](ImageId id) const { return pages_[id / kPageSize][id % kPageSize]; }

 private:
  using Key = std::tuple<const Code*, u64, u64, Isa>;
  static constexpr size_t kPageSize = 2048;

  std::mutex mutex_;
  std::map<Key, ImageId> ids_;
  std::array<std::unique_ptr<Entry[]>, kMaxImages / kPageSize> pages_;
};

}  // namespace

struct BlockCache::Impl {
  Arena blocks{kBlockBytes};
  Arena relatives{blocks.size() / sizeof(Block) * sizeof(Relatives)};
  LinkRing tables{kTableBytes};
  LinkRing lists{kListBytes};
  ImageTable images;

  Impl() {
    if (relatives.size() / sizeof(Relatives) < blocks.size() / sizeof(Block)) throw std::bad_alloc();
  }

  Block& block_of(BlockId id) const { return blocks.at<Block>(offset_of(id)); }
  Relatives& relatives_of(BlockId id) const { return relatives.at<Relatives>(id / sizeof(Block) * sizeof(Relatives)); }

  SharedLink& list_at(const ImageTable::Entry& entry, u32 offset) {
    SharedLink& link = tables[entry.pages + offset / kPageSpan];
    u32 page = link.load(std::memory_order_acquire);
    if (page == 0) {
      const u64 span = std::min<u64>(kPageSpan, entry.image.end - entry.image.begin);
      page = publish(link, lists.take((span + kListSpan - 1) / kListSpan));
    }
    return lists[page + offset % kPageSpan / kListSpan];
  }

  BlockId find(BlockId list, ImageId image, u32 offset) const {
    while (list != 0 && (block_of(list).offset != offset || block_of(list).image != image))
      list = relatives_of(list).next_in_list;
    return list;
  }

  BlockId write(u32 place, ImageId image, u32 offset, u64 starts, unsigned size, const Instruction& last) const {
    const u8 traits = last.traits | static_cast<u8>(images[image].image.isa) << 4;
    new (blocks.base() + place) Block{{0, 0},
                                      static_cast<u8>(std::popcount(starts)),
                                      static_cast<u8>(size),
                                      last.kind,
                                      traits,
                                      image,
                                      offset,
                                      last.displacement,
                                      starts};
    return place | tag_of(last.kind);
  }

  BlockId decode(ImageId id, u32 offset) {
    const Image& image = images[id].image;
    const u64 first = image.begin + offset;
    const Bytes code = image.code->bytes(first);
    const u64 span = std::min<u64>({Block::kMaxSpan, image.end - first, code.size()});
    u64 starts = 0;
    unsigned size = 0;
    Instruction last;
    while (size < span && last.kind == BranchKind::None) {
      last = decode_instruction(code.subspan(size), image.isa, first + size);
      if (last.length == 0) break;
      starts |= u64{1} << size;
      size += last.length;
    }
    if (size == 0) return 0;
    return write(blocks.allocate(sizeof(Block)), id, offset, starts, size, last.length == 0 ? Instruction{} : last);
  }

  BlockId make_prefixes(const Block& whole) {
    const u32 first = blocks.allocate((whole.count - 1) * sizeof(Block));
    u32 place = first;
    for (u64 later = whole.starts & ~u64{1}; later != 0; later &= later - 1, place += sizeof(Block)) {
      write(place, whole.image, whole.offset, whole.starts ^ later, std::countr_zero(later), {});
    }
    return first | tag_of(BranchKind::None);
  }

  BlockId make_suffixes(BlockId id) {
    const Block& whole = block_of(id);
    const Instruction last{0, whole.kind, static_cast<u8>(whole.traits & 0xf), whole.displacement};
    const u32 first = blocks.allocate((whole.count - 1) * sizeof(Block));
    u32 place = first;
    for (u64 later = whole.starts & ~u64{1}; later != 0; later &= later - 1, place += sizeof(Block)) {
      const unsigned start = std::countr_zero(later);
      Block& suffix =
          block_of(write(place, whole.image, whole.offset + start, later >> start, whole.size - start, last));
      for (const bool taken : {false, true})
        suffix.next[taken].store(whole.next[taken].load(std::memory_order_acquire), std::memory_order_relaxed);
    }
    return first | tag_of(whole.kind);
  }
};

BlockCache::BlockCache() : impl_(std::make_unique<Impl>()) {}
BlockCache::~BlockCache() = default;

Blocks BlockCache::blocks() const { return Blocks(impl_->blocks.base()); }
ImageId BlockCache::intern(const Image& image) { return impl_->images.intern(image, impl_->tables); }
const Image& BlockCache::image(ImageId id) const { return impl_->images[id].image; }

BlockId BlockCache::at(ImageId image, u32 offset) {
  const ImageTable::Entry& entry = impl_->images[image];
  if (offset >= entry.image.end - entry.image.begin) return 0;
  SharedLink& list = impl_->list_at(entry, offset);
  BlockId first = list.load(std::memory_order_acquire);
  for (BlockId made = 0;;) {
    if (const BlockId found = impl_->find(first, image, offset)) return found;
    if (made == 0) made = impl_->decode(image, offset);
    if (made == 0) return 0;
    impl_->relatives_of(made).next_in_list = first;
    if (list.compare_exchange_strong(first, made, std::memory_order_acq_rel)) return made;
  }
}

BlockId BlockCache::prefix(BlockId block, unsigned size) {
  const Block& whole = impl_->block_of(block);
  SharedLink& link = impl_->relatives_of(block).prefixes;
  BlockId first = link.load(std::memory_order_acquire);
  if (first == 0) first = publish(link, impl_->make_prefixes(whole));
  return first + (whole.count_before(size) - 1) * sizeof(Block);
}

BlockId BlockCache::suffix(BlockId block, unsigned size) {
  SharedLink& link = impl_->relatives_of(block).suffixes;
  BlockId first = link.load(std::memory_order_acquire);
  if (first == 0) first = publish(link, impl_->make_suffixes(block));
  return first + (impl_->block_of(block).count_before(size) - 1) * sizeof(Block);
}

void BlockCache::link(BlockId from, bool taken, BlockId to) {
  impl_->block_of(from).next[taken].store(to, std::memory_order_release);
}

}  // namespace ptdecode
