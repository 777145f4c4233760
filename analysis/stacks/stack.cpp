#include "analysis/stacks/stack.h"

namespace ptdecode {

Stack::Stack(StackPool& pool, const TracedThread& thread, bool selected)
    : pool_(pool), thread_(&thread), running_(selected), running_since_(thread.now) {
  if (pool.free_ids.empty()) pool.free_ids.push_back(pool.ids++);
  id_ = pool.free_ids.back();
  pool.free_ids.pop_back();
}

void Stack::enter_with_lines(const Target& at, Arrival arrival, Link link, u64 return_address) {
  Target real = at;
  real.line = pool_.functions.line(at.line).outermost;
  push(real, arrival, link, return_address);
  if (real.line != at.line) reach(at.line, at.address, arrival == Arrival::Unseen ? arrival : Arrival::Called);
}

/// An inlined frame goes on as long as its function is the same and the frames below it stay on their lines.
void Stack::reach(LineId line, u64 address, Arrival arrival) {
  const CodeLine& place = pool_.functions.line(line);
  const size_t index = top().host + place.depth;
  const bool has_frame = place.depth == 0 || (index < frames_.size() && frames_[index].function == place.function &&
                                              frames_[index - 1].line == place.caller);
  if (!has_frame) {
    if (top().line != place.caller) reach(place.caller, address, arrival);
    return push({address, place.function, line}, arrival, Link::Inlined, 0);
  }
  if (index + 1 < pool_.floor_depth) pool_.floor->lower_to(index + 1);
  pop_to(index + 1, true);
  if (frames_.back().line == line || !pool_.code.detail().lines) {
    frames_.back().line = line;
    return;
  }
  for (StackObserver* observer : pool_.observers) observer->leave_line(*this);
  frames_.back().line = line;
  for (StackObserver* observer : pool_.observers) observer->enter_line(*this);
}

void Stack::replace(const Target& to) {
  const Link link = real_top().link;
  const u64 return_address = real_top().return_address;
  leave();
  enter(to, to.entry ? Arrival::Jumped : Arrival::Unseen, link, return_address);
}

PieceOfStack PieceOfStack::since(const PieceOfStack& start) const {
  PieceOfStack piece{clock - start.clock, floor_callees - start.floor_callees, absences, floor_line};
  for (size_t kind = 0; kind < kAbsences; ++kind) piece.absences[kind] -= start.absences[kind];
  return piece;
}

void Stack::append(const PieceOfStack& piece, std::span<const Frame> open) {
  frames_.back().callees += piece.floor_callees;
  frames_.back().line = piece.floor_line;
  for (Frame frame : open) {
    u32& bucket = outermost_[frame.function % outermost_.size()];
    frame.recursive = holds(frame.function);
    frame.host = frame.link == Link::Inlined ? top().host : frames_.size();
    frame.same_bucket = bucket;
    frame.interruption = interruptions_;
    frame.start += clock_;
    frame.wall += thread_->now;
    frames_.push_back(frame);
    if (!frame.recursive) bucket = frames_.size();
  }
  clock_ += piece.clock;
  for (size_t kind = 0; kind < kAbsences; ++kind) absences_[kind] += piece.absences[kind];
}

void Stack::start_clock() {
  running_ = true;
  running_since_ = thread_->now;
}

void Stack::stop_clock() {
  if (!running_) return;
  for (StackObserver* observer : pool_.observers) observer->pause(*this);
  running_ = false;
}

void Stack::call_locally() const {
  if (!running_) return;
  for (StackObserver* observer : pool_.observers) observer->call_locally(*this);
}

void Stack::adopt(const Target& call_site) {
  const auto tell = [&](FunctionId caller) {
    for (StackObserver* observer : pool_.observers) observer->adopt(*this, caller);
  };
  const FunctionNames& names = pool_.functions;
  for (LineId line = call_site.line; names.line(line).caller != 0; line = names.line(line).caller) {
    tell(names.line(line).function);
  }
  tell(call_site.function);
  enter(call_site, Arrival::Unseen, Link::Unknown, 0);
}

void Stack::graft(const Stack& later, FunctionId callee) {
  clock_ += later.clock_;
  frames_.back().callees += later.clock_;
  for (size_t kind = 0; kind < kAbsences; ++kind) absences_[kind] += later.absences_[kind];
  for (StackObserver* observer : pool_.observers) observer->graft(*this, later, callee);
}

void Stack::lose(u64 time) {
  clock_.time += time;
  frames_.back().callees.time += time;
  absences_[kLostTrace] += time;
}

void Stack::finish() {
  pop_to(0, false);
  for (StackObserver* observer : pool_.observers) observer->finish(*this);
  pool_.free_ids.push_back(id_);
}

size_t Stack::depth_returning_to(u64 address, size_t reach) const {
  for (size_t depth = frames_.size(); depth != 0 && reach != 0; --reach) {
    depth = frames_[depth - 1].host;
    if (frames_[depth].return_address == address) return depth;
  }
  return 0;
}

size_t Stack::depth_in(FunctionId function, size_t reach) const {
  if (pool_.functions[function].role == Role::Unknown || !holds(function)) return 0;
  for (size_t depth = frames_.size(); depth != 0 && reach != 0; depth = frames_[depth - 1].host, --reach) {
    if (frames_[frames_[depth - 1].host].function != function) continue;
    if (depth == frames_.size() || frames_[depth].role != Role::ResumesUnwinding) return depth;
  }
  return 0;
}

}  // namespace ptdecode
