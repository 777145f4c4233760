// Joins a recording to the decoder of its trace format.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "auxtrace/itrace.h"
#include "auxtrace/queues/queue.h"
#include "auxtrace/time_conversion.h"
#include "ptdecode/trouble.h"
#include "session/sideband/timeline.h"

namespace ptdecode {

/// The decoder, written by others, that `check --verify` compares ours with.
enum class SecondDecoder : u8 {
  None,
  Libipt,
  OpenCsd,  ///< gives queues of its own: see QueueOptions::reference
};

/// What holds for every trace of a format. Consumers go by this and by TraceTraits, and never ask which format it is.
struct FormatDescription {
  std::string_view name;   ///< of the PMU, such as "intel_pt"
  std::string_view title;  ///< for people, such as "Intel PT"

  // What --itrace is when it is not given.
  std::string_view script_letters;
  std::string_view report_letters;
  std::string_view inject_letters;

  std::string_view extra_letters{};  ///< those of the --itrace letters "wpoIAxqfmtaM" that it can answer
  SecondDecoder second_decoder = SecondDecoder::None;

  /// It lists the addresses of branches, so the flow goes on where code is missing, and may skip code between them.
  bool lists_branches = false;

  /// Without a clock, a time period takes each instruction for a tick. Otherwise it becomes one of instructions.
  bool instructions_tick = false;

  /// perf orders equal times on different cpus in a way that shows in a trace of the kernel.
  bool has_perf_ties = false;

  /// With `i` and `l`, perf ends the branch stack with a sample wherever the trace breaks off.
  bool flushes_branches = false;

  /// It holds operations that the hardware sampled, and no control flow.
  bool samples_operations = false;
};

/// What a trace holds, when decoded with given options.
struct TraceTraits {
  bool has_trace() const { return format != nullptr; }
  bool has_operations() const { return has_trace() && format->samples_operations; }
  bool answers(char letter) const { return has_trace() && format->extra_letters.find(letter) != std::string::npos; }

  /// Whether an Error mark tells of a branch from code that was not to be traced, so that nothing is lost.
  bool is_harmless(const Mark& error) const {
    return error.ip >= untraced_start && untraced_start != kNever &&
           static_cast<ErrorCode>(error.payload) == ErrorCode::NoInstruction;
  }

  const FormatDescription* format = nullptr;  ///< null if there is no trace that can be decoded
  i32 event = -1;                             ///< the recorded event that made the trace
  bool timed = false;                         ///< samples have a time
  bool per_cpu = false;                       ///< samples have a cpu
  TimeConversion conversion;
  bool power_events = false;    ///< PT: mwait, pwre, exstop and pwrx
  bool event_trace = false;     ///< PT: evt
  bool iflag = false;           ///< PT: the interrupt flag is known
  bool pebs = false;            ///< PT: some event writes into the trace
  bool walks_code = true;       ///< false with `q`, without TNT, or with operations: only some instructions are known
  bool cycle_counts = false;    ///< cycles are counted, or can be estimated: for IPC and cycle samples
  bool has_clock = false;       ///< PT: it has TSC packets, which time periods use even if samples show no time
  bool cycle_accurate = false;  ///< PT: it has CYC packets
  u32 nonturbo_ratio = 0;       ///< PT: for cbr samples
  u32 khz_per_ratio = 0;
  bool measures_cycles = false;  ///< the cycles of `cycle_counts` are counted, not estimated
  u64 untraced_start = kNever;   ///< BTS: of a kernel that was not to be traced, and whose returns show all the same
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

  /// What the recording holds that cannot be decoded.
  virtual std::vector<Trouble> troubles() const { return {}; }
};

/// Each throws std::runtime_error if the recording's AUXTRACE_INFO cannot be used.
std::unique_ptr<TraceFormat> make_pt_format(const PerfData& data, const Timeline& timeline, const Binaries& binaries);
std::unique_ptr<TraceFormat> make_bts_format(const PerfData& data, const Timeline& timeline);
std::unique_ptr<TraceFormat> make_etm_format(const PerfData& data, const Timeline& timeline);
std::unique_ptr<TraceFormat> make_spe_format(const PerfData& data, const Timeline& timeline);

}  // namespace ptdecode
