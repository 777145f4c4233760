#include "decoder/code/arena.h"

#include <sys/mman.h>

#include <stdexcept>

#include "ptdecode/errors.h"

namespace ptdecode {
namespace {

constexpr size_t kSmallest = 4 << 20;

// A small trace touches less than this, and should not pay for clearing a huge page.
constexpr size_t kSmallPages = 128 << 10;
constexpr size_t kHugePage = 2 << 20;

}  // namespace

Arena::Arena(size_t size) : size_(size) {
  constexpr int kFlags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  while ((mapping_ = mmap(nullptr, size_ + kHugePage, PROT_READ | PROT_WRITE, kFlags, -1, 0)) == MAP_FAILED) {
    if (size_ <= kSmallest) throw std::bad_alloc();
    size_ /= 2;
  }
  // Walking is a chain of dependent loads all over the arena, so each miss of the TLB shows.
  base_ = static_cast<u8*>(mapping_) + (0 - reinterpret_cast<uintptr_t>(mapping_) - kSmallPages) % kHugePage;
  if (size_ > kSmallPages) madvise(base_ + kSmallPages, size_ - kSmallPages, MADV_HUGEPAGE);
}

Arena::~Arena() { munmap(mapping_, size_ + kHugePage); }

u32 Arena::allocate(size_t bytes) {
  const size_t offset = used_.fetch_add(bytes, std::memory_order_relaxed);
  if (offset + bytes > size_) throw LimitExceeded("the trace runs more different basic blocks than the limit allows");
  return offset;
}

}  // namespace ptdecode
