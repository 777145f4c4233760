#include "decoder/etm/replay.h"

#include <algorithm>
#include <utility>

#include "decoder/etm/packets.h"

namespace ptdecode::etm {
namespace {

// OpenCSD is fed in slices that end at multiples of this, wherever decoding started.
constexpr u64 kSliceSize = 1024;

// Twice the longest period that a unit can be set to.
constexpr u64 kLongestReplay = 2 << 20;

/// The code of the thread that OpenCSD is decoding, which can be ahead of the follower's.
class TaskMemory final : public OpenCsd::Memory {
 public:
  TaskMemory(const Source& source, const Follower& follower)
      : source_(source), segment_(follower.segment()), finder_(follower.state().finder), time_(follower.state().time) {}

  Bytes code_at(u64 address) override {
    if (finder_.stale(time_)) {
      finder_.update(source_, segment_, time_);
      code_ = {};
    }
    if (address - begin_ >= code_.size()) {
      const Mapping* const mapping = finder_.find(source_, segment_, address);
      if (mapping == nullptr) return {};
      const Bytes code = mapping->code->bytes(mapping->offset_of(address));
      code_ = code.first(std::min<u64>(code.size(), mapping->end - address));
      begin_ = address;
    }
    return code_.subspan(address - begin_);
  }

  void notice(const Element& element) override {
    if (element.kind == Element::Kind::Thread) finder_.set_thread(segment_.unit->thread_of(element.value));
    if (element.kind == Element::Kind::Timestamp && source_.options.to_tick) {
      time_ = source_.options.to_tick(element.value);
    }
  }

 private:
  const Source& source_;
  const Segment& segment_;
  TaskFinder finder_;
  u64 time_;
  u64 begin_ = 0;
  Bytes code_;
};

class Replay {
 public:
  Replay(const Source& source, Follower& follower, ReplayState& state, u64& position)
      : track_(source.track),
        follower_(follower),
        segment_(follower.segment()),
        state_(state),
        position_(position),
        memory_(source, follower),
        decoder_(*segment_.unit, &memory_) {}

  bool run(u64 limit) {
    if (!decoder_.ok()) {
      follower_.fail(ErrorCode::Unknown);
      position_ = segment_.end;
      return true;
    }
    for (u64 again = state_.restart; again < position_;) feed(again);
    for (bool stopping = false;;) {
      for (; !state_.elements.empty(); state_.elements.pop_front()) {
        if (!take(state_.elements.front(), stopping || follower_.builder().full())) return false;
      }
      if (position_ >= segment_.end) {
        take_events();
        return true;
      }
      stopping = position_ >= limit || follower_.builder().full();
      if (stopping && !follower_.state().running) return false;
      const u64 slice = position_;
      const std::vector<Element> elements = feed(position_);
      state_.elements.assign(elements.begin(), elements.end());
      const Bytes bytes = follower_.builder().scratch();
      if (find_sync(bytes, *segment_.unit) < bytes.size() || slice - state_.restart > kLongestReplay) {
        state_.restart = std::exchange(state_.next_restart, slice);
      }
    }
  }

 private:
  std::vector<Element> feed(u64& position) {
    std::vector<u8>& slice = follower_.builder().scratch();
    slice.resize(std::min(kSliceSize - position % kSliceSize, segment_.end - position));
    track_.read(position, slice);
    position += slice.size();
    return decoder_.feed(slice, position - slice.size(), position == segment_.end);
  }

  /// Units stamp what has happened, so the time at which tracing begins can come a little later.
  void find_time() {
    constexpr size_t kLookAhead = 256;
    if (!follower_.wants_timestamp()) return;
    for (size_t i = 0; i < std::min(kLookAhead, state_.elements.size()); ++i) {
      const Element& element = state_.elements[i];
      if (element.kind == Element::Kind::Stop) break;
      if (element.kind == Element::Kind::Timestamp) return follower_.set_timestamp(element.value);
    }
  }

  /// Returns false, without taking the element, where the flow can end, if `stopping`.
  bool take(const Element& element, bool stopping) {
    const u32 behind = static_cast<u32>(position_) - element.index;
    follower_.seek(position_ - std::min<u64>(behind, position_ - segment_.begin));
    const bool is_status = element.kind >= Element::Kind::Thread && element.kind <= Element::Kind::Instrumentation;
    if (element.kind != Element::Kind::Range && element.kind != Element::Kind::TransactionCommit && !is_status)
      take_events();
    switch (element.kind) {
      case Element::Kind::Range:
        find_time();
        follower_.jump(element.address, element.isa);
        if (element.value != element.address && stopping && follower_.enter() != 0) return false;
        take_events();
        if (element.value == element.address || !follower_.state().located) break;
        if (follower_.run_until(element.value, true) && element.taken) follower_.take_last();
        break;
      case Element::Kind::Instrumentation:
      case Element::Kind::TransactionCommit: state_.events.push_back(element); break;
      case Element::Kind::InTransaction: follower_.join_transaction(); break;
      case Element::Kind::TransactionStart: follower_.start_transaction(); break;
      case Element::Kind::TransactionFailure: follower_.fail_transaction(); break;
      case Element::Kind::Unmapped:
        follower_.jump(element.address, element.isa);
        if (follower_.enter() != 0) follower_.fail(ErrorCode::NoInstruction);
        break;
      case Element::Kind::Exception: take_exception(element); break;
      case Element::Kind::Stop: follower_.stop(); break;
      case Element::Kind::Overflow: follower_.fail(ErrorCode::Overflow); break;
      case Element::Kind::BadPacket: follower_.fail(ErrorCode::BadPacket); break;
      case Element::Kind::Thread: follower_.set_thread(element.value); break;
      case Element::Kind::Timestamp: follower_.set_timestamp(element.value); break;
      case Element::Kind::Cycles: follower_.add_cycles(element.value); break;
    }
    last_was_range_ = element.kind == Element::Kind::Range;
    return true;
  }

  void take_events() {
    for (const Element& event : std::exchange(state_.events, {})) {
      event.kind == Element::Kind::Instrumentation ? follower_.instrument(event.value) : follower_.commit_transaction();
    }
  }

  void take_exception(const Element& element) {
    const Follower::State& now = follower_.state();
    const u64 resume = element.address != 0 ? element.address : now.located ? now.address : 0;
    find_time();
    const bool reaches_resume = segment_.unit->is_v4() && !element.taken && !segment_.unit->is_tail_chain(resume);
    if (reaches_resume && last_was_range_ && now.located) follower_.run_until(resume, false);
    if (resume != 0 || now.running) follower_.exception(element.call, resume);
  }

  const Track& track_;
  Follower& follower_;
  const Segment& segment_;
  ReplayState& state_;
  u64& position_;
  TaskMemory memory_;
  OpenCsd decoder_;
  bool last_was_range_ = false;
};

}  // namespace

bool replay_segment(const Source& source, Follower& follower, ReplayState& state, u64& position, u64 limit) {
  return Replay(source, follower, state, position).run(limit);
}

}  // namespace ptdecode::etm
