// Inlined functions within each other and around a real call.
#define INLINE static inline __attribute__((always_inline))
#define KEEP __attribute__((noipa))

volatile int sink;

KEEP void real_leaf(void) { sink++; }

INLINE void inner(void) { __asm__ volatile("nop; nop; nop"); }  // INNER

INLINE void outer(void) {
  __asm__ volatile("nop");
  inner();      // CALLS_INNER
  real_leaf();  // CALLS_LEAF
  __asm__ volatile("nop");
}

KEEP void host(void) {
  __asm__ volatile("nop");
  outer();  // CALLS_OUTER
  __asm__ volatile("nop");
}

int main(void) {
  for (int i = 0; i < 25; i++) host();
}
