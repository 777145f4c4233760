#include "analysis/common/sample_filter.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <set>

#include "analysis/common/suggestions.h"
#include "session/session.h"

namespace ptdecode {
namespace {

using NameSet = std::set<std::string, std::less<>>;

template <class List, class Value>
bool has(const List& list, const Value& value) {
  return std::binary_search(list.begin(), list.end(), value);
}

/// Sorted, and with a warning for each id that no record gives a name.
std::vector<int> checked_ids(Session& session, std::vector<int> ids, std::string_view noun) {
  for (const int id : ids) {
    const Timeline& timeline = session.timeline();
    const Moment end = session.data().record_count();
    const auto names_it = [&](const Vcpu& vcpu) {
      return timeline.guest_scope(vcpu, -1, id, end).task.comm != nullptr;
    };
    if (timeline.scope(-1, id, end).task.comm != nullptr || std::ranges::any_of(timeline.vcpus(), names_it)) continue;
    session.warn(fmt::format("the recording names no {} {}", noun, id));
  }
  std::ranges::sort(ids);
  return ids;
}

NameSet thread_names(const PerfData& data) {
  NameSet names{"swapper"};
  for (size_t number = 0; number < data.record_count(); ++number) {
    if (data.record_type(number) != PERF_RECORD_COMM) continue;
    const Bytes body = data.record(number).body;
    const Bytes name = body.subspan(std::min(body.size(), 2 * sizeof(u32)));  // after the pid and the tid
    names.emplace(name.begin(), std::ranges::find(name, 0));
  }
  return names;
}

NameSet binary_names(Session& session) {
  NameSet names;
  for (const Binary* binary : session.binaries().all()) names.insert({binary->name(), binary->short_name()});
  return names;
}

/// The patterns, and the `known` names that fit those that are globs; sorted. Warns of a pattern that fits none.
std::vector<std::string> expand_names(Session& session, const std::vector<std::string>& patterns, const NameSet& known,
                                      std::string_view noun) {
  std::vector<std::string> names = patterns;
  for (const std::string& pattern : patterns) {
    if (known.contains(pattern) || pattern.starts_with(':')) continue;  // a thread without a name is ":TID"
    const size_t before = names.size();
    // The brackets of "[vdso]" are no wildcard.
    const bool glob = pattern.find_first_of("*?") != std::string::npos;
    Suggestions suggestions(pattern);
    for (const std::string& name : known) {
      if (glob && fnmatch(pattern.c_str(), name.c_str(), 0) == 0) names.push_back(name);
      if (name.starts_with('/') == pattern.starts_with('/')) suggestions.consider(name);
    }
    if (names.size() == before)
      session.warn(fmt::format("no {} matches '{}'{}", noun, pattern, suggestions.question()));
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace

SampleFilter::SampleFilter(Session& session, const Filter& filter)
    : pids_(checked_ids(session, filter.pids, "process")),
      tids_(checked_ids(session, filter.tids, "thread")),
      code_(match_or_warn(session, filter.symbols, filter.address_range)) {
  if (!filter.comms.empty()) comms_ = expand_names(session, filter.comms, thread_names(session.data()), "thread name");
  if (!filter.dsos.empty()) binaries_ = expand_names(session, filter.dsos, binary_names(session), "binary");
}

bool SampleFilter::passes_task(const Task& task) const {
  if (!pids_.empty() && !has(pids_, task.pid)) return false;
  if (!tids_.empty() && !has(tids_, task.tid)) return false;
  if (comms_.empty()) return true;
  return task.comm != nullptr ? has(comms_, std::string_view(task.comm)) : has(comms_, comm_of(task));
}

bool SampleFilter::passes_binary(const Binary& binary) const {
  return binaries_.empty() || has(binaries_, binary.name()) || has(binaries_, binary.short_name());
}

bool SampleFilter::passes_code(u64 address, const Location& location) const {
  const Binary* binary = location.binary();
  if (binary == nullptr) return !tests_code();
  return passes_binary(*binary) && (code_.empty() || code_.matches(address, location));
}

bool SampleFilter::passes_function(const Mapping& mapping, const Function& function) const {
  return passes_binary(binary_of(mapping)) && (code_.empty() || code_.matches_function(mapping, function));
}

}  // namespace ptdecode
