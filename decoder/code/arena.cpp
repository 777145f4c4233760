#include "decoder/code/arena.h"

#include <sys/mman.h>

#include <stdexcept>

#include "ptdecode/errors.h"

namespace ptdecode {
namespace {

constexpr size_t kSmallest = 4 << 20;

// A small trace touches less than this, and should not pay for clearing a huge page.
constexpr size_t kSmallPages = 512 << 10;

}  // namespace

Arena::Arena(size_t size) : size_(size) {
  for (;; size_ /= 2) {
    void* const base = mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    base_ = static_cast<u8*>(base);
    if (base != MAP_FAILED) break;
    if (size_ <= kSmallest) throw std::bad_alloc();
  }
  // Walking is a chain of dependent loads all over the arena, so each miss of the TLB shows.
  if (size_ > kSmallPages) madvise(base_ + kSmallPages, size_ - kSmallPages, MADV_HUGEPAGE);
}

Arena::~Arena() { munmap(base_, size_); }

u32 Arena::allocate(size_t bytes) {
  const size_t offset = used_.fetch_add(bytes, std::memory_order_relaxed);
  if (offset + bytes > size_) throw LimitExceeded("the trace runs more different basic blocks than the limit allows");
  return offset;
}

}  // namespace ptdecode
