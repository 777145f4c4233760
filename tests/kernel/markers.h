// The guest talks to the emulator's plugin through `nopl MARKER(%rax)`, which does nothing else.
#pragma once

enum Marker {
  kMarkerPrepare = 0x504b5450,  // instrument all code from now on; that takes effect a moment later
  kMarkerStart = 0x534b5450,
  kMarkerStop = 0x454b5450,
};

#define MARK(marker) __asm__ volatile("nopl %c0(%%rax)" : : "i"(marker) : "memory")
