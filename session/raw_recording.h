// Bare trace gets a perf.data around it, so that everything that reads a recording reads it too.
#pragma once

#include "decoder/bytes.h"
#include "ptdecode/raw.h"

namespace ptdecode {

/// Arm SPE records.
struct RawSpe {
  u64 midr = 0;  ///< MIDR_EL1, which tells what the data sources mean; 0 if unknown
};

using RawSource = std::variant<RawPt, RawEtm, RawSpe>;

/// The trace of one source, and its code. It becomes a process of one thread.
struct RawThread {
  std::string name{};  ///< empty for the nameless thread 1
  RawSource source{};
  Bytes trace{};
  std::vector<u64> breaks{};  ///< CoreSight: the places in the trace, rising, where it does not continue
  std::vector<RawMapping> mappings{};
};

bool is_m_profile(const RawEtm& etm);

/// Passes the bytes of a perf.data to `write`. There is one thread, or several of unformatted CoreSight trace. Throws
/// std::runtime_error if a setting is out of range.
void write_raw_recording(std::span<const RawThread> threads, const std::function<void(std::string_view)>& write);

/// Throws std::runtime_error if a setting is out of range.
std::string wrap_raw_trace(Bytes trace, const RawTrace& raw);

}  // namespace ptdecode
