#pragma once

#include "session/formats/pt_info.h"
#include "session/formats/queue_context.h"
#include "session/formats/recorded_trace.h"
#include "session/formats/trace_format.h"

namespace ptdecode {

class PtFormat final : public TraceFormat {
 public:
  /// A queue before it has a decoder.
  struct QueueParts {
    i32 cpu;
    i32 tid;  ///< -1 unless it is one thread's
    Stream stream;
    std::unique_ptr<Context> context;
  };

  PtFormat(const PerfData& data, const Timeline& timeline, const Binaries& binaries);

  TraceTraits traits(const Itrace& itrace) const override;
  std::vector<Queue> queues(const QueueOptions& options) const override;
  u64 merge_tick(const Itrace& itrace, size_t record) const override;
  void dump_packets(const std::function<void(std::string_view)>& write) const override;
  std::vector<Trouble> troubles() const override { return trace_.troubles; }

  const PtInfo& info() const { return info_; }

  /// In the order of `queues`.
  std::vector<QueueParts> parts(const Itrace& itrace) const;

 private:
  bool timed(const Itrace& itrace) const { return info_.timed && !itrace.timeless; }
  SidebandClock clock(const Itrace& itrace) const;
  Stream stream(const AuxQueue& queue, const Itrace& itrace) const;

  const PerfData& data_;
  const Timeline& timeline_;
  const Binaries& binaries_;
  PtInfo info_;
  RecordedTrace trace_;
};

}  // namespace ptdecode
