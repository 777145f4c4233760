#include "tests/sim/hardware/etm_sink.h"

#include "tests/sim/hardware/formatter.h"

namespace ptdecode::sim {
namespace {

class Trbe : public EtmSink {
 public:
  explicit Trbe(const Bus& bus) : bus_(bus) {}

  // It starts at an aligned address, and the gap holds Ignore packets.
  void start(const Context& context) override {
    starts_[context.queue] = queue(context.queue).trace.pad(64, 0x70).size();
  }
  void write(uint8_t /*trace_id*/, int index, const Bytes& trace) override { queue(index).trace.add(trace); }
  void stop(const Context& context) override {
    const uint64_t collision = wakeup_due(context.queue) ? PERF_AUX_FLAG_COLLISION : 0;
    if (collision != 0) bus_.truth.events["collisions"]++;  // a real unit would run on for a moment, and lose trace
    bus_.recorder.aux(context, starts_[context.queue], PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW | collision);
  }
  bool wakeup_due(int index) const override { return queue(index).wakeup_due(); }

 private:
  Queue& queue(int index) const { return bus_.recorder.queues[index]; }

  const Bus& bus_;
  std::map<int, uint64_t> starts_;
};

// It has no interrupt. The last cpu to stop empties it, into that cpu's buffer.
class Etr : public EtmSink {
 public:
  explicit Etr(const Bus& bus) : bus_(bus) {}

  void start(const Context& /*context*/) override { users_++; }
  void mark(uint8_t trace_id, Segment segment) override {
    current_.syncs.push_back({trace_id, current_.written[trace_id], segment});
  }
  void write(uint8_t trace_id, int /*queue*/, const Bytes& trace) override {
    current_.written[trace_id] += trace.size();
    formatter_.write(trace_id, trace);
  }

  void stop(const Context& context) override {
    if (--users_ != 0) return;
    const Settings& settings = bus_.settings;
    Queue& queue = bus_.recorder.queues[context.queue];
    Bytes frames = formatter_.stop();
    uint64_t flags = settings.snapshot ? PERF_AUX_FLAG_OVERWRITE : 0;
    Fragment fragment = std::exchange(current_, {});
    if (settings.etr_size && frames.size() > settings.etr_size) {  // it wrapped, so the driver plants a barrier
      frames.erase(frames.begin(), frames.end() - settings.etr_size);
      fragment.cut_to(std::span(frames).subspan(Formatter::kFrameSize));
      for (size_t i = 0; i < Formatter::kFrameSize; i++) frames[i] = i % 4 == 3 ? 0x7f : 0xff;
      if (flags == 0) flags = PERF_AUX_FLAG_TRUNCATED;
      bus_.truth.events["wraps"]++;
    }
    fragment.begin = queue.trace.size();
    fragment.end = queue.trace.add(frames).size();
    bus_.recorder.aux(context, fragment.begin, flags);
    if (settings.snapshot) {
      unread_.push_back(std::move(fragment));
    } else {
      keep(fragment);
    }
    if (!queue.wakeup_due()) return;
    snapshot(context.now);
    bus_.recorder.wake_up(context);
  }

  void finish(uint64_t now) override { snapshot(now); }

 private:
  // What one AUX record covers.
  struct Fragment {
    struct Sync {
      uint8_t trace_id;
      uint64_t position;
      Segment segment;
    };

    // Forgets the sync points that are not wholly in these last frames.
    void cut_to(std::span<const uint8_t> frames) {
      const Formatter::Counts left = Formatter::attributable(frames);
      std::erase_if(syncs,
                    [&](const Sync& sync) { return sync.position + left[sync.trace_id] < written[sync.trace_id]; });
    }

    std::vector<Sync> syncs;
    Formatter::Counts written{};
    uint64_t begin = 0;  // in the queue
    uint64_t end = 0;
  };

  void keep(const Fragment& fragment) {
    for (const Fragment::Sync& sync : fragment.syncs) bus_.truth.keep(sync.segment);
  }

  // perf copies the new bytes modulo the buffer's size. The copy can start inside an AUX record's trace.
  void snapshot(uint64_t now) {
    if (unread_.empty()) return;
    Queue& queue = bus_.recorder.queues[0];
    const uint64_t end = queue.trace.size();
    const uint64_t begin = end - ((end - unread_.front().begin - 1) % bus_.settings.snapshot + 1);
    for (Fragment& fragment : unread_) {
      if (fragment.end <= begin) continue;
      if (fragment.begin < begin) {
        fragment.cut_to(std::span(queue.trace).subspan(begin, fragment.end - begin));
        bus_.truth.events["cut_records"]++;
      }
      keep(fragment);
    }
    unread_.clear();
    queue.chunks.push_back({now, begin, end});
  }

  const Bus& bus_;
  Formatter formatter_;
  unsigned users_ = 0;
  Fragment current_;
  std::vector<Fragment> unread_;  // since the last snapshot
};

}  // namespace

std::unique_ptr<EtmSink> make_etr(const Bus& bus) { return std::make_unique<Etr>(bus); }
std::unique_ptr<EtmSink> make_trbe(const Bus& bus) { return std::make_unique<Trbe>(bus); }

}  // namespace ptdecode::sim
