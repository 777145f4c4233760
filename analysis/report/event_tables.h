#pragma once

#include <deque>

#include "analysis/report/counter.h"
#include "analysis/report/table.h"

namespace ptdecode::report {

/// A table for each event, over all workers and recordings. Events are matched by name.
class EventTables {
 public:
  /// Keeps a reference to the plan.
  explicit EventTables(const Plan& plan) : plan_(plan) {}

  /// Takes the counters of one recording.
  TableBuilder::Added add(std::span<const Counter* const> counters, const EventList& events,
                          const ThreadNamer& name_of);

  /// Of the events that have samples.
  std::vector<Table> finish();

 private:
  struct Entry {
    std::string event;
    size_t namesakes;  ///< the events of this name that come before it in its recording
    TableBuilder builder;
    size_t longest_thread_name = 0;
  };

  Entry& entry_of(const EventList& events, u32 event);

  const Plan& plan_;
  std::deque<Entry> entries_;
};

}  // namespace ptdecode::report
