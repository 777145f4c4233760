/* usage: crash HOW, linked with crash_library.c. A second thread works and waits. The 300th request goes wrong:
 *   null     the library writes through a null pointer
 *   overrun  it overwrites the return address of `parse` with one that is not mapped
 *   abort    `parse` calls abort()
 *   late     nothing does, but the 200th takes another way
 *   fine     nothing does */
#include "../../sim/programs/fault.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

void fill(volatile unsigned long* to, unsigned long value, int count);

static volatile int sink;

__attribute__((noipa)) int parse(int request, char how) {
  unsigned long fields[4];
  const char fails = request == 300 ? how : 0;
  if (fails == 'a') abort();
  fill(fails == 'n' ? NULL : fields, 0x4141414140, fails == 'o' ? 8 : 4);
  return fields[1];
}

__attribute__((noipa)) int serve(int request, char how) {
  if (request == (how == 'l' ? 200 : -1)) sink++; /* LATE */
  return parse(request, how) + 1;
}

__attribute__((noipa)) void checksum(int round) {
  unsigned long sums[2];
  fill(sums, round, 2);
}

static void* help(void* unused) {
  for (int round = 0; round < 50; round++) checksum(round);
  sleep(1000);
  return unused;
}

int main(int argc, char** argv) {
  pthread_t helper;
  pthread_create(&helper, NULL, help, NULL);
  const char how = argc > 1 ? argv[1][0] : 0;
  for (int request = 1; request <= 400; request++) sink = serve(request, how);
  return 0;
}
