#pragma once

#include <linux/perf_event.h>

#include "auxtrace/samples/sample.h"

namespace ptdecode {

/// The PERF_RECORD_MISC_* mode that perf gives a sample which it makes of trace.
inline u16 cpu_mode_of(const RawSample& sample, u64 kernel_start) {
  const bool in_kernel = (sample.ip != 0 ? sample.ip : sample.addr) >= kernel_start;
  if (sample.task.machine != kHost) return in_kernel ? PERF_RECORD_MISC_GUEST_KERNEL : PERF_RECORD_MISC_GUEST_USER;
  return in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
}

}  // namespace ptdecode
