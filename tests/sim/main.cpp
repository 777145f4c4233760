// tracesim replays captured runs on a simulated machine with trace hardware, and writes perf.data and its truth.
#include <cstdio>

#include "tests/sim/guest/virtual_machine.h"
#include "tests/sim/machine/machine.h"

int main(int argc, char** argv) {
  try {
    const ptdecode::sim::Settings settings(argc, argv);
    settings.guest.empty() ? ptdecode::sim::Machine(settings).run() : ptdecode::sim::simulate_guest(settings);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tracesim: %s\n", error.what());
    return 1;
  }
  return 0;
}
