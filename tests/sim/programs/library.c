/* Built as two libraries of the same size with different code. */
#include "tests/sim/programs/work.h"

unsigned library_run(unsigned seed) {
#ifdef SECOND
  for (int i = 0; i < 300; i++) seed += next_random(&seed) % 5 ? 1 : descend(seed % 9, NULL);
#endif
  return work(seed) + work(seed + 1);
}
