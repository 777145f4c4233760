#include "analysis/report/event_tables.h"

#include <algorithm>

namespace ptdecode::report {

TableBuilder::Added EventTables::add(std::span<const Counter* const> counters, const EventList& events,
                                     const ThreadNamer& name_of) {
  std::set<u32> seen;
  for (const Counter* counter : counters) {
    const Numbering<Who>& whos = counter->tally().whos();
    for (u32 who = 0; who < whos.size(); ++who) seen.insert(whos[who].event);
  }
  TableBuilder::Added all;
  for (const u32 event : seen) {
    Entry& entry = entry_of(events, event);
    for (const Counter* counter : counters) {
      const TableBuilder::Added added = entry.builder.add(counter->tally(), event, name_of);
      all = {all.samples + added.samples, all.shown || added.shown};
      for (const auto& [of_event, tid] : counter->threads()) {
        if (of_event != event) continue;
        entry.longest_thread_name = std::max(entry.longest_thread_name, printable(name_of(tid)).size());
      }
    }
  }
  return all;
}

EventTables::Entry& EventTables::entry_of(const EventList& events, u32 event) {
  const std::string& name = events.events()[event].name;
  const size_t namesakes = std::ranges::count(std::span(events.events()).first(event), name, &Event::name);
  for (Entry& entry : entries_) {
    if (entry.event == name && entry.namesakes == namesakes) return entry;
  }
  return entries_.emplace_back(Entry{name, namesakes, TableBuilder(plan_)});
}

std::vector<Table> EventTables::finish() {
  std::vector<Table> tables;
  for (Entry& entry : entries_) {
    Table table = entry.builder.finish();
    table.event = entry.event;
    table.longest_thread_name = entry.longest_thread_name;
    if (table.count.samples != 0) tables.push_back(std::move(table));
  }
  return tables;
}

}  // namespace ptdecode::report
