#include "decoder/spe/spe_decoder.h"

#include <algorithm>
#include <utility>

namespace ptdecode::spe {
namespace {

// Some records of the usual size. A scan that starts anywhere has nearly always found its footing after two.
constexpr u64 kWarmUp = 512;

constexpr u64 kLongestChunk = 16 << 20;
constexpr u64 kSurveyBytes = 64 << 10;

// The samples of a mark all go into one batch.
constexpr u32 kLongestRun = 64;

struct RecordSeam final : Seam {
  explicit RecordSeam(const ScanState& paused) : state(paused) {}
  bool matches(const Seam& other) const override { return state == static_cast<const RecordSeam&>(other).state; }

  ScanState state;
};

struct RecordCounter {
  void operation(const Operation& /*operation*/, u64 /*position*/) { ++records; }
  void error(ErrorCode /*code*/, u64 /*position*/) {}
  void skipped_byte() {}

  size_t records = 0;
};

/// Tells whose a record is. It remembers for how long its last answer holds.
class TaskFinder {
 public:
  TaskFinder(const Stream& stream, const Context& context, const Options& options)
      : stream_(stream), context_(context), options_(options) {}

  /// Returns whether it had to look again. Positions must not fall.
  bool move_to(u64 position, const ScanState& state) {
    const bool in_time = !options_.timed || (state.timestamp >= from_ && state.timestamp < until_);
    if (in_time && position < extent_end_ && state.context == context_id_) return false;
    look_up(position, state);
    return true;
  }

  const Task& task() const { return task_; }
  u64 order() const { return options_.timed ? 0 : from_; }

 private:
  [[gnu::noinline]] void look_up(u64 position, const ScanState& state) {
    const Extent& extent = stream_.extent_at(position);
    extent_end_ = extent.position + extent.size;
    context_id_ = state.context;
    from_ = options_.timed ? state.timestamp : extent.order;
    until_ = kNever;

    Switch running{0, extent.pid, extent.tid};
    if (options_.by_context_packets && state.context) {
      running = {0, -1, static_cast<i32>(*state.context)};
    } else {
      const std::span<const Switch> switches = context_.switches();
      const auto next = std::ranges::upper_bound(switches, from_, {}, &Switch::tick);
      if (next != switches.begin()) running = next[-1];
      if (next != switches.end()) until_ = next->tick;
    }
    const Context::Scope scope = context_.scope(running.pid, running.tid, from_);
    task_ = scope.task;
    until_ = std::min(until_, scope.until);
  }

  const Stream& stream_;
  const Context& context_;
  const Options& options_;
  Task task_;
  u64 from_ = 0;  ///< the ticks for which the task holds
  u64 until_ = 0;
  u64 extent_end_ = 0;
  std::optional<u32> context_id_;
};

/// Writes what a scan finds into a flow.
class MarkWriter {
 public:
  MarkWriter(const Stream& stream, const Context& context, const Options& options, const ScanState& state,
             FlowBuilder& builder, Flow& flow)
      : stream_(stream),
        options_(options),
        state_(state),
        builder_(builder),
        flow_(flow),
        tasks_(stream, context, options) {
    tasks_.move_to(state.position, state);
    builder.start(flow, context, tasks_.task(), time(), tasks_.order());
  }

  [[gnu::always_inline]] void operation(const Operation& operation, u64 position) {
    move_to(position);
    Mark& last = flow_.marks.back();
    if (options_.in_runs && last.kind == MarkKind::Operations && flow_.operations_of(last).size() < kLongestRun) {
      last.payload += Flow::kOneOperation;
    } else {
      Mark& mark = builder_.mark(MarkKind::Operations, operation.pc);
      mark.addr = operation.target;
      mark.payload = Flow::kOneOperation | flow_.operations.size();
    }
    Operation& added = flow_.operations.emplace_back(operation);
    if (options_.finds_sources && operation.is_memory()) find_source(added, options_.source_codes);
  }

  void error(ErrorCode code, u64 position) {
    move_to(position);
    Mark& mark = builder_.mark(MarkKind::Error, 0);
    mark.payload = static_cast<u64>(code);
    mark.addr = stream_.file_offset(position);
  }

  void skipped_byte() { builder_.lose(ErrorCode::BadPacket, nullptr, 1); }

 private:
  u64 time() const { return options_.timed ? state_.timestamp : 0; }

  void move_to(u64 position) {
    builder_.set_time(time());
    if (tasks_.move_to(position, state_)) builder_.set_task(tasks_.task(), 0, tasks_.order());
  }

  const Stream& stream_;
  const Options& options_;
  const ScanState& state_;
  FlowBuilder& builder_;
  Flow& flow_;
  TaskFinder tasks_;
};

}  // namespace

Habits habits_of(const Stream& stream) {
  constexpr size_t kEnoughRecords = 8;
  std::vector<u8> window;
  ScanState state;
  RecordCounter counter;
  Scanner scanner(stream, {}, window, state, counter);
  // Little at first, since there can be very many queues; but the driver can pad with whole pages.
  for (u64 step = kWarmUp; counter.records < kEnoughRecords && state.position < stream.size();) {
    scanner.scan_to(state.position + step);
    step = std::min(2 * step, kSurveyBytes);
  }
  return {state.timestamp != 0, state.context.has_value()};
}

void list_packets(const Stream& stream, const std::function<void(u64, std::string_view)>& each) {
  std::vector<u8> window;
  for (u64 position = 0; position < stream.size();) {
    const u64 base = position;
    const u64 next_break = stream.next_break(base);
    const u64 end = std::min(base + kSurveyBytes, next_break);
    window.resize(end - base + kPacketOverread);
    stream.read(base, window);
    const auto list = [&](Packet packet, u64 payload, size_t size) {
      const bool cut = size > next_break - position;
      if (packet != Packet::Padding) each(position, cut ? "cut packet" : describe(packet, payload));
      return cut ? next_break : position + size;
    };
    while (position < end) position = read_packet(&window[position - base], list);
  }
}

Decoder::Decoder(Stream stream, const Context& context, const Options& options)
    : stream_(std::move(stream)), context_(context), options_(options) {
  options_.chunk_bytes = std::clamp<u64>(options_.chunk_bytes, 1, kLongestChunk);
}

ScanState Decoder::guess_state(u64 position, std::vector<u8>& window) const {
  ScanState state{position - std::min(position, kWarmUp), ScanState::Footing::Lost};
  RecordCounter counter;
  Scanner(stream_, options_.ends, window, state, counter).scan_to(position);
  return state;
}

u64 Decoder::start_tick(size_t chunk) const {
  const u64 begin = chunk * options_.chunk_bytes;
  if (!options_.timed) return stream_.extent_at(begin).order;
  std::vector<u8> window;
  return guess_state(begin, window).timestamp;
}

bool Decoder::decode(size_t chunk, const Seam* entry, FlowBuilder& builder, Flow& flow) const {
  const u64 begin = chunk * options_.chunk_bytes;
  const u64 end = std::min(begin + options_.chunk_bytes, stream_.size());
  ScanState state;
  std::shared_ptr<const Seam> guess;
  if (entry != nullptr) {
    state = static_cast<const RecordSeam*>(entry)->state;
  } else if (chunk != 0) {
    state = guess_state(begin, builder.scratch());
    const bool knows_all = state.footing == ScanState::Footing::Sure && (!options_.timed || state.timestamp != 0) &&
                           (!options_.by_context_packets || state.context);
    if (!knows_all) return false;
    guess = std::make_shared<RecordSeam>(state);
  }

  MarkWriter writer(stream_, context_, options_, state, builder, flow);
  Scanner(stream_, options_.ends, builder.scratch(), state, writer, options_.filter).scan_to(end);
  builder.finish(0);
  flow.trace_bytes = end - begin;
  flow.entry = std::move(guess);
  flow.exit = std::make_shared<RecordSeam>(state);
  return true;
}

Excerpt Decoder::excerpt(u64 begin, u64 end) const {
  std::vector<u8> window;
  const ScanState first = guess_state(begin - std::min(begin, kWarmUp), window);
  const ScanState last = guess_state(std::min(end, stream_.size()), window);
  const bool has_ticks = options_.timed && last.timestamp != 0;
  return {file_ranges(stream_, first.position, last.position), has_ticks ? first.timestamp : 0,
          has_ticks ? last.timestamp : kNever};
}

}  // namespace ptdecode::spe
