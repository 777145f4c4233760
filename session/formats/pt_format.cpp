#include <fmt/core.h>

#include <algorithm>

#include "decoder/pt/decoder.h"
#include "decoder/pt/overlap.h"
#include "decoder/pt/packet.h"
#include "session/binaries/binaries.h"
#include "session/formats/guest_contexts.h"
#include "session/formats/pt_format.h"
#include "session/formats/queue_context.h"

namespace ptdecode {
namespace {

constexpr FormatDescription kIntelPt{.name = "intel_pt",
                                     .title = "Intel PT",
                                     .script_letters = "cxwpoIe",
                                     .report_letters = "i100usxwpoIegG",
                                     .inject_letters = "i100usbxwpoIe",
                                     .extra_letters = "wpoIAxq",
                                     .second_decoder = SecondDecoder::Libipt,
                                     .instructions_tick = true,
                                     .has_perf_ties = true};

JoinRules join_rules_of(const PtInfo& info) {
  JoinRules rules{.snapshots = info.snapshots || info.samples};
  rules.find_overlap = [](Bytes earlier, Bytes later) {
    const pt::Overlap overlap = pt::find_overlap(earlier, later);
    return BufferOverlap{overlap.new_from, overlap.continues, overlap.padding};
  };
  rules.has_sync_point = [](Bytes snapshot) { return pt::find_psb(snapshot).has_value(); };
  return rules;
}

}  // namespace

PtFormat::PtFormat(const PerfData& data, const Timeline& timeline, const Binaries& binaries)
    : data_(data),
      timeline_(timeline),
      binaries_(binaries),
      info_(read_pt_info(data)),
      trace_(read_recorded_trace(data, join_rules_of(info_))) {}

SidebandClock PtFormat::clock(const Itrace& itrace) const {
  return {data_, timed(itrace) ? std::optional(info_.conversion) : std::nullopt};
}

TraceTraits PtFormat::traits(const Itrace& itrace) const {
  TraceTraits traits{&kIntelPt, info_.event, timed(itrace), info_.per_cpu, info_.conversion};
  traits.power_events = info_.power_events;
  traits.event_trace = info_.event_trace;
  traits.iflag = info_.config.iflag;
  traits.pebs = std::ranges::any_of(data_.events(), [](const Event& event) { return event.attr.aux_output != 0; });
  traits.walks_code = itrace.quick == 0 && info_.has_tnt && info_.config.branches;
  traits.cycle_counts = true;
  traits.has_clock = info_.has_tsc;
  traits.measures_cycles = traits.cycle_accurate = info_.config.cyc;
  traits.nonturbo_ratio = info_.config.nonturbo_ratio;
  if (traits.nonturbo_ratio != 0) {
    traits.khz_per_ratio = info_.conversion.duration_to_ticks(1000000000) / traits.nonturbo_ratio / 1000;
  }
  return traits;
}

// Without times, a thread's trace is decoded as of its exit, when all its mappings are known.
Stream PtFormat::stream(const AuxQueue& queue, const Itrace& itrace) const {
  const SidebandClock sideband = clock(itrace);
  const u64 at_exit = timeline_.exit_record(queue.tid).value_or(data_.record_count());
  return make_stream(data_.source(), queue, [&](const AuxPiece& piece, Extent& extent) {
    const AuxBuffer& buffer = *piece.buffer;
    extent.reference = buffer.reference;
    extent.order = at_exit;
    if (buffer.record != kNever && timed(itrace)) {
      extent.reference = sideband.tick_of(buffer.record);
    } else if (buffer.record != kNever) {
      extent.order = buffer.record;
      extent.pid = buffer.pid;
      extent.tid = buffer.tid;
    }
  });
}

std::vector<PtFormat::QueueParts> PtFormat::parts(const Itrace& itrace) const {
  const bool outs = info_.switches == PtInfo::Switches::CpuWide;
  const bool follows_kernel = (outs || info_.switches == PtInfo::Switches::Tracepoint) && info_.per_cpu &&
                              !info_.samples && data_.events()[info_.event].attr.exclude_kernel == 0;
  const KernelSwitch kernel_switch{follows_kernel ? binaries_.kernel_symbol("__switch_to") : 0,
                                   timed(itrace) && itrace.quick == 0};
  const auto guests = std::make_shared<GuestContexts>(timeline_, clock(itrace), kernel_switch.awaited);

  std::vector<QueueParts> all;
  for (const AuxQueue& queue : trace_.queues) {
    const bool by_cpu =
        queue.cpu >= 0 && (queue.tid == -1 || info_.switches != PtInfo::Switches::None || info_.samples);
    std::vector<Switch> switches =
        by_cpu ? switches_of_cpu(timeline_, clock(itrace), queue.cpu, outs) : std::vector<Switch>{{0, -1, queue.tid}};
    QueueContext context(timeline_, clock(itrace), std::move(switches), kernel_switch);
    all.push_back({queue.cpu, by_cpu || info_.samples ? -1 : queue.tid, stream(queue, itrace),
                   std::make_unique<HostContext>(std::move(context), guests)});
  }
  return all;
}

std::vector<Queue> PtFormat::queues(const QueueOptions& options) const {
  std::vector<QueueParts> all = parts(options.itrace);
  pt::Config config = info_.config;
  config.timed = timed(options.itrace);
  config.count_cycles = options.count_cycles;
  config.period_ticks = options.period_ticks;
  config.guesses_clock = options.guesses_clock;
  config.coarse_times = options.coarse_times && !options.count_cycles;
  config.chunk_bytes = chunk_bytes_for(options, all.size(), info_.psb_period);
  config.depth = static_cast<pt::Depth>(std::max<u8>(options.itrace.quick, info_.has_tnt ? 0 : 1));

  std::vector<Queue> queues;
  for (QueueParts& part : all) {
    Queue& queue = queues.emplace_back(Queue{part.cpu, part.stream.size(), std::move(part.context)});
    queue.decoder = pt::make_decoder(config, std::move(part.stream), *queue.context);
    queue.tid = part.tid;
  }
  return queues;
}

u64 PtFormat::merge_tick(const Itrace& itrace, size_t record) const { return clock(itrace).tick_of(record); }

void PtFormat::dump_packets(const std::function<void(std::string_view)>& write) const {
  constexpr u64 kPiece = 1 << 16;
  constexpr u64 kLongestPacket = 16;
  std::vector<u8> bytes;
  for (const QueueParts& part : parts({})) {
    write(fmt::format("Intel PT queue: cpu {} tid {}, {} bytes\n", part.cpu, part.tid, part.stream.size()));
    pt::PacketParser parser;
    for (u64 position = 0; position < part.stream.size();) {
      const u64 first = position;
      bytes.resize(std::min(kPiece + kLongestPacket, part.stream.next_break(first) - first));
      part.stream.read(first, bytes);
      std::string text;
      while (position - first < std::min<u64>(kPiece, bytes.size())) {
        const pt::Packet packet = parser.parse(Bytes(bytes).subspan(position - first));
        if (packet.type != pt::PacketType::Pad) text += fmt::format("  {:08x}  {}\n", position, pt::describe(packet));
        position += packet.size;
      }
      write(text);
    }
  }
}

std::unique_ptr<TraceFormat> make_pt_format(const PerfData& data, const Timeline& timeline, const Binaries& binaries) {
  return std::make_unique<PtFormat>(data, timeline, binaries);
}

}  // namespace ptdecode
