// How much a recording may ask of the reader. Each limit is well above what real machines produce; past one, opening
// fails at once with a line that names it.
#pragma once

#include <string>

#include "decoder/bytes.h"
#include "ptdecode/errors.h"

namespace ptdecode {

inline constexpr u64 kMaxCpus = 1 << 16;
inline constexpr u64 kMaxQueues = 1 << 18;
inline constexpr u64 kMaxEvents = (1 << 16) - 1;
inline constexpr u64 kMaxEventIds = 1 << 22;
inline constexpr u64 kMaxThreads = 1 << 22;
inline constexpr u64 kMaxMappings = 1 << 22;
inline constexpr u64 kMaxRecords = 1 << 28;
inline constexpr u64 kMaxGuests = 1 << 10;
inline constexpr u64 kMaxVcpus = 1 << 15;  ///< of one guest

/// Without the trace that follows an AUXTRACE record, which has no limit. The format allows no more.
inline constexpr u64 kMaxRecordSize = 0xffff;
inline constexpr u64 kMaxFeatureSize = 1 << 28;

/// Compressed input may expand by this factor, and by the allowance besides.
inline constexpr u64 kMaxExpansion = 2000;
inline constexpr u64 kExpansionAllowance = 64 << 20;

/// Throws LimitExceeded if there are more `things` than `limit`.
inline void check_limit(u64 count, u64 limit, const char* things) {
  if (count <= limit) return;
  throw LimitExceeded("the recording has more than " + std::to_string(limit) + " " + things + ", the limit");
}

}  // namespace ptdecode
