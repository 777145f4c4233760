// A host whose process 4200 runs a KVM guest with two virtual cpus, recorded as by `perf record -e intel_pt// -p 4200`.
// All code is a random walk. By Settings::guest, the guest runs:
//
//   kernel   the idle loop and interrupts of kernel.S
//   code     a function of the hypervisor, as in KVM's tests
//   system   that kernel, and two processes on each virtual cpu
//
// Beside perf.data, the folder gets the guest's files in mount/4200, and in guest/perf.data its own recording with
// kcore_dir. The truth lists what each virtual cpu's thread did, on both sides:
//
//   instructions.txt   VCPU SIDE TID ADDRESS            SIDE is host or guest, and TID that side's own
//   branches.txt       VCPU SIDE TID FROM TO            an entry or exit is one line to 0 and one from 0
//   stacks.txt         SIDE FUNCTION;...;FUNCTION INSTRUCTIONS
#pragma once

#include "tests/sim/settings.h"

namespace ptdecode::sim {

void simulate_guest(const Settings& settings);

}  // namespace ptdecode::sim
