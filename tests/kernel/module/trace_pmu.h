// The test PMU's device, /dev/trace_pmu. What is written to it goes into the AUX ring of the writer's cpu, whole or not
// at all, and the write returns which. A read gives this state.
#pragma once

struct trace_pmu_state {
  unsigned long room;  // 0 while the trace is off
  unsigned long filter_start;
  unsigned long filter_size;
  unsigned long kernel_loop;  // the address of a TRACED_LOOP in the module
};

// Code whose trace is easy to make up: a branch that may go either way, and one that repeats it. It never runs.
#define TRACED_LOOP(name)                                                                    \
  __asm__(".pushsection .text\n.globl " #name "\n.type " #name ", @function\n" #name         \
          ":\n"                                                                              \
          "jc 1f\nnop\n1: jnz " #name "\nret\n.size " #name ", . - " #name "\n.popsection"); \
  void name(void)
