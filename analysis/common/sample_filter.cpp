#include "analysis/common/sample_filter.h"

#include <algorithm>
#include <charconv>

namespace ptdecode {
namespace {

template <class List, class Value>
bool has(const List& list, const Value& value) {
  return std::binary_search(list.begin(), list.end(), value);
}

}  // namespace

SampleFilter::SampleFilter(Filter filter) : filter_(std::move(filter)) {
  for (auto* list : {&filter_.pids, &filter_.tids}) std::sort(list->begin(), list->end());
  for (auto* list : {&filter_.comms, &filter_.dsos, &filter_.symbols}) std::sort(list->begin(), list->end());
  for (std::string_view name : filter_.symbols) {
    if (name.starts_with("0x")) name.remove_prefix(2);
    u64 address = 0;
    const auto [end, error] = std::from_chars(name.begin(), name.end(), address, 16);
    if (error == std::errc() && end == name.end()) addresses_.push_back(address);
  }
}

bool SampleFilter::passes_task(const Task& task) const {
  if (!filter_.pids.empty() && !has(filter_.pids, task.pid)) return false;
  if (!filter_.tids.empty() && !has(filter_.tids, task.tid)) return false;
  if (filter_.comms.empty()) return true;
  return task.comm != nullptr ? has(filter_.comms, std::string_view(task.comm)) : has(filter_.comms, comm_of(task));
}

bool SampleFilter::passes_code(u64 address, const Location& location) const {
  const Binary* binary = location.binary();
  if (binary == nullptr) return !tests_code();
  if (!filter_.dsos.empty() && !has(filter_.dsos, binary->name()) && !has(filter_.dsos, binary->short_name())) {
    return false;
  }
  if (filter_.symbols.empty() || (location.symbol && has(filter_.symbols, location.symbol.name))) return true;
  return std::any_of(addresses_.begin(), addresses_.end(),
                     [&](u64 first) { return address - first < std::max<u64>(filter_.address_range, 1); });
}

}  // namespace ptdecode
