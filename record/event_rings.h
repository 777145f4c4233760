// The open events of a plan, and the rings into which they write: one for each cpu, or for each thread.
#pragma once

#include <deque>
#include <map>
#include <set>

#include "record/event_plan.h"
#include "session/perfdata/format.h"
#include "session/perfdata/perf_data.h"

namespace ptdecode::recorder {

/// Thread ids; -1 alone stands for all threads.
struct TargetThreads {
  std::vector<i32> recorded;
  std::vector<i32> watched;  ///< these and their siblings, any of which may map code
  bool start_at_exec = false;
};

class Ring {
 public:
  /// Maps the rings of `event`, and throws Refusal if it cannot. Without `rules` there is no AUX ring.
  Ring(int event, RingSizes sizes, const AuxRules* rules, bool snapshots, const perf_file::Auxtrace& identity);

  int event() const { return event_; }

  /// The queue, cpu and tid of its AUXTRACE records.
  const perf_file::Auxtrace& identity() const { return identity_; }

  /// Moves the records from the data ring to the end of `records`.
  void take_records(std::vector<u8>& records);

  /// Null if there is none.
  AuxRing* aux() { return aux_ ? &*aux_ : nullptr; }

  void add_trace_event(int event) { trace_events_.push_back(event); }
  void switch_trace(bool on) const;

 private:
  int event_;
  perf_file::Auxtrace identity_;
  EventMapping data_;
  std::optional<EventMapping> aux_memory_;
  std::optional<AuxRing> aux_;
  std::vector<int> trace_events_;
};

class EventRings {
 public:
  /// Throws Refusal. Threads that have ended are skipped.
  EventRings(const EventPlan& plan, const TargetThreads& threads, RingSizes sizes);

  /// In the plan's order.
  const std::vector<Event>& events() const { return events_; }
  const std::vector<perf_file::IdIndexEntry>& id_index() const { return id_index_; }
  std::deque<Ring>& rings() { return rings_; }
  RingSizes sizes() const { return sizes_; }

  void enable(std::initializer_list<PlannedEvent::Role> roles) const;
  void disable_all() const;

  /// Makes `wait` return also when this descriptor can be read.
  void wake_on(int descriptor) const;

  /// Returns when a ring wants draining, the target ends, or the time is up.
  void wait(int milliseconds);

  /// Whether all recorded threads, and those that they started, have ended.
  bool target_has_ended() const { return running_.empty(); }

  /// How many records found their ring full; 0 if the kernel is too old to tell.
  u64 lost_records() const;

 private:
  struct OpenEvent {
    Descriptor descriptor;
    PlannedEvent::Role role;
  };

  void open_on(const EventPlan& plan, size_t index, i32 tid, i32 cpu);

  RingSizes sizes_;
  Descriptor epoll_;
  std::vector<Event> events_;
  std::vector<OpenEvent> open_;
  std::vector<perf_file::IdIndexEntry> id_index_;
  std::deque<Ring> rings_;
  std::map<std::pair<i32, i32>, size_t> ring_numbers_;  ///< by cpu and thread, one of which is -1
  std::set<int> running_;                               ///< descriptors of the first event
};

/// Opens rings of the wished sizes. Defaults shrink until they may be locked.
std::unique_ptr<EventRings> open_rings(const EventPlan& plan, const TargetThreads& threads, RingSizes wish);

}  // namespace ptdecode::recorder
