#include "analysis/annotate/loop_follower.h"

namespace ptdecode::annotating {

LoopFollower::LoopFollower(Session& session, const LoopMap& map)
    : session_(session), map_(map), blocks_(session.blocks().blocks()), short_visits_(map.loops().size() * kFewTrips) {}

/// Calls `act` for the loops that execution leaves and enters between two instructions. Either may be null.
template <class Do>
void LoopFollower::move(const Spot* from, const Spot* to, const Do& act) const {
  LoopId left = from != nullptr ? from->loop : kNoLoop;
  for (; left != kNoLoop && !map_.is_in(to, left); left = map_.loops()[left].parent) act(Action::Kind::Leave, left);
  if (to == nullptr || !to->head || to->loop == left) return;
  const bool enters = from == nullptr || from->function != to->function || from->region == to->region;
  act(enters ? Action::Kind::Enter : Action::Kind::Lose, to->loop);
}

u32 LoopFollower::compile(Edge edge, bool taken) {
  const Block& block = blocks_[edge];
  const Image& image = session_.blocks().image(block.image);
  const Binary& binary = *static_cast<const Binary*>(image.code);
  const u64 start = image.begin + block.offset;
  const u64 next = start + block.size;
  const u32 first = actions_.size();
  const auto add = [&](Action::Kind kind, LoopId loop) { actions_.push_back({kind, loop}); };

  const Spot* last = nullptr;
  const u16 flags = flags_of(block.kind);
  const bool calls = (flags & kCall) != 0;
  if (map_.has_spots(binary, start, next)) {
    for (unsigned byte = 0; byte < block.size; byte += block.length_at(byte)) {
      const Spot* const spot = map_.find(binary, start + byte);
      if (byte != 0) move(last, spot, add);
      if (spot != nullptr && spot->unwinds) add(Action::Kind::Unwind, kNoLoop);
      if (spot != nullptr && spot->switches) add(Action::Kind::Lose, kNoLoop);
      if (spot != nullptr && spot->head) add(Action::Kind::Trip, spot->loop);
      last = spot;
    }
    // The way on from a call is taken in advance: the visits of the callee are over by the time that it matters.
    if (!taken || calls || flags == 0) move(last, map_.find(binary, next), add);
  }
  if (taken && is_direct(block.kind)) {
    const Spot* const target = map_.find(binary, next + block.displacement);
    move(calls ? nullptr : last, target, add);
  } else if (taken && block.kind == BranchKind::IndirectJump) {
    if (last != nullptr || map_.has_head_at_entry()) actions_.push_back({Action::Kind::Jump, kNoLoop, last});
  } else if (taken && block.kind == BranchKind::IndirectCall) {
    if (map_.has_head_at_entry()) add(Action::Kind::Call, kNoLoop);
  } else if (taken && (flags & kReturn) != 0) {
    move(last, nullptr, add);
  }
  if (actions_.size() == first) return kNothing;
  actions_.emplace_back();
  return first;
}

inline u32 LoopFollower::program_of(Edge edge, bool taken) {
  const size_t slot = 2 * size_t{edge.block_index()} + (taken ? 1 : 0);
  if (slot >= programs_.size() || programs_[slot] == kUnknown) [[unlikely]] {
    if (slot >= programs_.size()) programs_.resize(slot + slot / 2 + 1);
    programs_[slot] = compile(edge, taken);
  }
  return programs_[slot];
}

const LoopMap::Spot* LoopFollower::start_of(Edge edge) {
  const u32 index = edge.block_index();
  if (index >= starts_.size()) starts_.resize(index + index / 2 + 1);
  if (!starts_[index]) {
    const Image& image = session_.blocks().image(blocks_[edge].image);
    starts_[index] = map_.find(*static_cast<const Binary*>(image.code), image.begin + blocks_[edge].offset);
  }
  return *starts_[index];
}

inline void LoopFollower::act(Action::Kind kind, LoopId loop) {
  const bool is_open = !open_.empty() && open_.back().loop == loop;
  if (kind == Action::Kind::Trip) {
    if (is_open) {
      ++open_.back().trips;
    } else {
      defer({LoopEvent::Kind::Trips, loop, 1});
    }
  } else if (kind == Action::Kind::Enter) {
    open_.push_back({loop, 0});
  } else if (kind == Action::Kind::Lose) {
    lose();
  } else if (kind == Action::Kind::Unwind) {
    defer({LoopEvent::Kind::Unwind});
  } else if (is_open) {
    finish(open_.back());
    open_.pop_back();
  } else {
    defer({LoopEvent::Kind::Leave, loop});
  }
}

template <class FindTarget>
void LoopFollower::run(u32 program, const FindTarget& find_target) {
  for (const Action* action = &actions_[program]; action->kind != Action::Kind::End; ++action) {
    if (action->kind < Action::Kind::Jump) [[likely]] {
      act(action->kind, action->loop);
      continue;
    }
    const Spot* target = find_target();
    if (target != nullptr && target->return_site && action->kind == Action::Kind::Jump) target = nullptr;
    move(action->from, target, [this](Action::Kind kind, LoopId loop) { act(kind, loop); });
  }
}

void LoopFollower::follow(const Passage& passage) {
  constexpr size_t kStride = 256;
  const Edge* const last = passage.end - 1;
  for (const Edge* edge = passage.begin; edge != last;) {
    // Picking the edges that matter without a branch spares us the traced program's own mispredictions.
    const Edge* edges[kStride];
    u32 programs[kStride];
    size_t count = 0;
    for (const Edge* const stop = edge + std::min<size_t>(kStride, last - edge); edge != stop; ++edge) {
      edges[count] = edge;
      programs[count] = program_of(*edge, edge->taken());
      count += programs[count] != kNothing ? 1 : 0;
    }
    for (size_t at = 0; at < count; ++at) run(programs[at], [&] { return start_of(edges[at][1]); });
  }
  run(program_of(*last, passage.last.taken), [&]() -> const Spot* {
    const u64 to = passage.last.to;
    if (to == 0) lose();
    const Mapping* const mapping = to != 0 ? session_.timeline().find(passage.layout->task().space, to) : nullptr;
    return mapping != nullptr ? map_.find(binary_of(*mapping), mapping->offset_of(to)) : nullptr;
  });
}

void LoopFollower::lose() {
  open_.clear();
  if (events_.empty() || events_.back().kind != LoopEvent::Kind::Lose) events_.emplace_back();
}

void LoopFollower::finish(const Visit& visit) {
  if (visit.trips >= kFewTrips || short_visits_[visit.loop * kFewTrips + visit.trips]++ == 0) {
    finished_.push_back({visit.loop, visit.trips, 1});
  }
}

void LoopFollower::defer(const LoopEvent& event) {
  if (!open_.empty()) defer_open_visits();
  LoopEvent* const last = events_.empty() ? nullptr : &events_.back();
  if (event.kind == LoopEvent::Kind::Trips && last != nullptr && last->kind == event.kind && last->loop == event.loop) {
    last->trips += event.trips;
  } else {
    events_.push_back(event);
  }
}

void LoopFollower::defer_open_visits() {
  for (const Visit& visit : open_) events_.push_back({LoopEvent::Kind::Enter, visit.loop, visit.trips});
  open_.clear();
}

void LoopFollower::take_events(std::vector<LoopEvent>& events) {
  defer_open_visits();
  events.insert(events.end(), events_.begin(), events_.end());
  events_.clear();
}

std::vector<FinishedVisits> LoopFollower::take_finished() {
  for (FinishedVisits& visits : finished_) {
    if (visits.trips < kFewTrips)
      visits.count = std::exchange(short_visits_[visits.loop * kFewTrips + visits.trips], 0);
  }
  return std::exchange(finished_, {});
}

}  // namespace ptdecode::annotating
