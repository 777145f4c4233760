// Joins a recording to the decoder of its trace format.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "auxtrace/itrace.h"
#include "auxtrace/time_conversion.h"
#include "decoder/flow/chunk_decoder.h"
#include "session/sideband/timeline.h"

namespace ptdecode {

enum class FormatKind : u8 { None, IntelPt, IntelBts, CoreSight };

/// What a trace holds, when decoded with given options.
struct TraceTraits {
  FormatKind kind = FormatKind::None;
  i32 event = -1;        ///< the recorded event that made the trace
  bool timed = false;    ///< samples have a time
  bool per_cpu = false;  ///< samples have a cpu
  TimeConversion conversion;
  bool power_events = false;    ///< PT: mwait, pwre, exstop and pwrx
  bool event_trace = false;     ///< PT: evt
  bool iflag = false;           ///< PT: the interrupt flag is known
  bool pebs = false;            ///< PT: some event writes into the trace
  bool walks_code = true;       ///< false with `q`, or without TNT: only some instructions are known
  bool cycle_counts = false;    ///< CoreSight: it was recorded with cycacc
  bool has_clock = false;       ///< PT: it has TSC packets, which time periods use even if samples show no time
  bool cycle_accurate = false;  ///< PT: it has CYC packets
  u32 nonturbo_ratio = 0;       ///< PT: for cbr samples
  u32 khz_per_ratio = 0;
};

struct QueueOptions {
  Itrace itrace;              ///< only q, Z and T matter
  bool count_cycles = false;  ///< for IPC and cycle samples
  u64 chunk_bytes = 0;        ///< 0 chooses by the number of queues
  bool reference = false;     ///< CoreSight: decode with OpenCSD, even what the built-in walker can
};

/// The size of chunk that keeps the flows of so many queues within the memory budget.
u64 chunk_bytes_for(const QueueOptions& options, size_t queues);

struct Queue {
  i32 cpu = -1;
  u64 bytes = 0;
  std::unique_ptr<Context> context;
  std::unique_ptr<ChunkDecoder> decoder;
  i32 tid = -1;  ///< if it is one thread's
};

/// Immutable and thread-safe. It refers to the recording and timeline that it was made from.
class TraceFormat {
 public:
  virtual ~TraceFormat() = default;

  virtual TraceTraits traits(const Itrace& itrace) const = 0;
  virtual std::vector<Queue> queues(const QueueOptions& options) const = 0;

  /// The tick at which a record joins the merge; it goes before trace of the same tick. Never falls as `record` rises.
  virtual u64 merge_tick(const Itrace& itrace, size_t record) const = 0;

  /// Lists the packets of every queue, passing whole lines to `write`.
  virtual void dump_packets(const std::function<void(std::string_view)>& write) const = 0;

  /// What the recording holds that cannot be decoded, a line each.
  virtual std::vector<std::string> warnings() const { return {}; }
};

/// Each throws std::runtime_error if the recording's AUXTRACE_INFO cannot be used.
std::unique_ptr<TraceFormat> make_pt_format(const PerfData& data, const Timeline& timeline, const Binaries& binaries);
std::unique_ptr<TraceFormat> make_bts_format(const PerfData& data, const Timeline& timeline);
std::unique_ptr<TraceFormat> make_etm_format(const PerfData& data, const Timeline& timeline);

}  // namespace ptdecode
