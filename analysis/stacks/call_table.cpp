#include "analysis/stacks/call_table.h"

#include <tuple>

namespace ptdecode {

void CallTable::leave(const Stack& stack, bool whole) {
  const Frame& frame = stack.top();
  Row& row = row_of(frame.function);
  ++row.arrivals[static_cast<size_t>(frame.arrival)];
  row.self += stack.self();
  if (!frame.recursive) row.total += stack.total();
  if (whole) row.durations.add(stack.total().time);
}

void CallTable::merge(const CallTable& other) {
  for (FunctionId id = other.rows_.size(); id-- != 0;) {
    const Row& from = other.rows_[id];
    Row& row = row_of(id);
    for (size_t arrival = 0; arrival < row.arrivals.size(); ++arrival) row.arrivals[arrival] += from.arrivals[arrival];
    row.local_calls += from.local_calls;
    row.self += from.self;
    row.total += from.total;
    row.durations.merge(from.durations);
  }
}

CallProfile CallTable::profile(const FunctionNames& functions, bool timed, std::string_view name) const {
  CallProfile profile{timed};
  profile.unseen = {rows_[kUntraced].self.time, rows_[kOffCpu].self.time, rows_[kLostTrace].self.time};
  for (FunctionId id = kAbsences; id < rows_.size(); ++id) {
    const Row& row = rows_[id];
    const FunctionInfo& info = functions[id];
    const u64 jumps = row.arrivals[static_cast<size_t>(Arrival::Jumped)];
    const u64 calls = row.arrivals[static_cast<size_t>(Arrival::Called)] + jumps;
    if (!info.shown || (calls == 0 && row.total.instructions == 0)) continue;
    profile.instructions += row.self.instructions;
    profile.duration += row.self.time;
    if (!name.empty() && info.name != name) continue;
    const Histogram& durations = row.durations;
    profile.functions.push_back({info.name, info.binary, calls, jumps, row.local_calls, row.self.instructions,
                                 row.total.instructions, row.self.time, row.total.time, durations.count(),
                                 durations.quantile(50), durations.quantile(99), durations.max(), durations.coarse()});
  }
  std::ranges::stable_sort(profile.functions, [](const FunctionCalls& a, const FunctionCalls& b) {
    return std::tie(b.total, b.total_instructions, a.function) < std::tie(a.total, a.total_instructions, b.function);
  });
  return profile;
}

Histogram CallTable::durations(const FunctionNames& functions, std::string_view name) const {
  Histogram all;
  for (FunctionId id = kAbsences; id < rows_.size(); ++id) {
    if (functions[id].shown && functions[id].name == name) all.merge(rows_[id].durations);
  }
  return all;
}

}  // namespace ptdecode
