// Describing trace that has no perf.data around it, for Trace::from_raw. These are plain values.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "ptdecode/trace.h"

namespace ptdecode {

/// Intel PT with branch tracing. Decoding starts at the first PSB.
struct RawPt {
  unsigned family = 0;  ///< of the processor, for its errata; 0 if unknown
  unsigned model = 0;

  /// With the TSC's frequency, times are the nanoseconds since it was 0. Without it, samples have no time.
  std::uint64_t tsc_hz = 0;

  /// MTC packets refine the time if these are given: IA32_RTIT_CTL.MTCFreq, and EBX and EAX of CPUID leaf 0x15.
  unsigned mtc_period = 0;
  std::uint32_t tsc_numerator = 0;
  std::uint32_t tsc_denominator = 0;

  bool cycle_accurate = false;  ///< IA32_RTIT_CTL.CYCEn
};

/// One CoreSight trace unit, by its registers. Times are its own timestamps.
struct RawEtm {
  enum class Protocol { EtmV3OrPtm, EtmV4, Ete };

  Protocol protocol = Protocol::EtmV4;
  std::uint32_t config = 0;  ///< TRCCONFIGR or ETMCR
  std::uint32_t idr0 = 0;    ///< TRCIDR0 or ETMIDR
  std::uint32_t idr1 = 0;    ///< TRCIDR1 or ETMCCER
  std::uint32_t idr2 = 0;
  std::uint32_t idr8 = 0;
  std::uint32_t devarch = 0;  ///< ETE only

  /// If not 0, the bytes are a formatter's 16-byte frames, and this is the source to decode.
  std::uint8_t trace_id = 0;
};

/// `size` bytes of a file, from `offset` on, were at `address`. The file is searched for as OpenOptions say.
struct RawMapping {
  std::string path{};
  std::uint64_t address = 0;
  std::uint64_t size = 0;
  std::uint64_t offset = 0;
};

struct RawTrace {
  std::variant<RawPt, RawEtm> source{};

  /// All other addresses belong to the binary `[memory]`, whose code OpenOptions::read_code gives.
  std::vector<RawMapping> mappings{};
};

}  // namespace ptdecode
