// A key-value service that answers 500 requests, a few of them slowly, each for another reason. Tests find the marked
// lines by their comments. It needs no library, so that a recording of it can be bundled.
#include <algorithm>
#include <array>
#include <cstddef>

#include "tests/sim/programs/keep.h"

namespace kv {

struct Request {
  unsigned id;
  unsigned key;
  unsigned length;
  std::array<unsigned char, 48> body;
};

struct Codec {
  static unsigned quick_hash(const Request& request) {
    unsigned hash = 0;
    for (unsigned i = 0; i < request.length; i++) hash = hash * 31 + request.body[i];
    return hash;
  }

  [[gnu::always_inline]] static unsigned legacy_hash(const Request& request) {
    unsigned hash = 1;
    for (unsigned round = 0; round < 24; round++) {
      for (unsigned i = 0; i < request.length; i++) hash = (hash ^ request.body[i]) * 16777619U + round;  // HASH
    }
    return hash;
  }
};

class Index {
 public:
  void insert(unsigned key) {
    keys_[size_++] = key;
    if (size_ % 100 == 0) compact();  // COMPACT
  }

 private:
  KEEP void compact() {
    std::sort(keys_.begin(), keys_.begin() + size_);  // SORT
  }

  std::array<unsigned, 500> keys_{};
  unsigned size_ = 0;
};

/// The simulator lets a thread sleep in sched_yield.
KEEP void wait_for_disk() {
#ifdef __aarch64__
  asm volatile("mov x8, 124\n svc 0" ::: "x0", "x8", "memory");
#else
  asm volatile("mov $24, %%eax\n syscall" ::: "rax", "rcx", "r11", "memory");
#endif
}

struct Journal {
  [[gnu::always_inline]] static void append(unsigned id) {
    if (id % 125 == 60) wait_for_disk();  // WAIT
  }
};

KEEP unsigned walk_tree(unsigned depth) {
  if (depth == 0) return 1;
  const unsigned left = walk_tree(depth - 1);
  return (left ^ walk_tree(depth - 1)) * 3 + left;
}

KEEP unsigned handle_request(Index& index, const Request& request) {
  unsigned reply = request.id % 50 == 17 ? Codec::legacy_hash(request) : Codec::quick_hash(request);
  index.insert(request.key);
  asm volatile("nop" ::: "memory");  // FROM
  Journal::append(request.id);
  reply += walk_tree(request.id % 100 == 33 ? 8 : 1);  // WALK
  asm volatile("nop" ::: "memory");                    // TO
  return reply;
}

}  // namespace kv

/// For std::sort.
extern "C" KEEP void* memmove(void* to, const void* from, size_t size) {
  auto* target = static_cast<volatile unsigned*>(to);
  const auto* source = static_cast<const unsigned*>(from);
  for (size_t i = size / sizeof(unsigned); i-- != 0;) target[i] = source[i];
  return to;
}

extern "C" KEEP void serve() {
  static kv::Index index;
  static kv::Request request;
  for (request.id = 0; request.id < 500; request.id++) {
    request.key = request.id * 2654435761U;
    request.length = 32 + request.id % 16;
    request.body[request.id % request.body.size()] = kv::handle_request(index, request);
  }
}

asm(".text\n.globl _start\n.type _start, %function\n_start:\n"
#ifdef __aarch64__
    "bl serve\n mov x0, 0\n mov x8, 94\n svc 0\n"
#else
    "call serve\n xor %edi, %edi\n mov $231, %eax\n syscall\n"
#endif
    ".size _start, . - _start\n");
