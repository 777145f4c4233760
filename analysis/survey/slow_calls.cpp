#include "analysis/survey/slow_calls.h"

#include <algorithm>
#include <set>

#include "analysis/calls/kept_calls.h"
#include "session/session.h"

namespace ptdecode {
namespace {

/// With fewer whole calls, none is typical.
constexpr u64 kLeastCalls = 4;

/// From so many calls on, the slowest 1% are enough to show the causes. Below it, 5% are slow.
constexpr u64 kManyCalls = 5000;

constexpr size_t kListedPerSlowBucket = 3;
constexpr size_t kCausesWithListedCall = 12;

u64 slow_threshold(const Histogram& durations) {
  const u64 percentile = durations.quantile(durations.count() >= kManyCalls ? 99 : 95);
  return std::max(std::min(percentile, std::max<u64>(durations.max(), 1) - 1), durations.quantile(50));
}

SlowCalls list_calls(const std::string& function, const KeptCalls& kept, const SourceTree& tree) {
  CallsOfCauses members;
  SlowCalls slow{function, kept.explain(tree, &members).value_or(Explanation())};

  std::map<const Call*, std::vector<u32>> causes;
  std::set<const Call*> slowest_of_causes;
  for (u32 cause = 0; cause < members.size(); ++cause) {
    std::map<u64, u64>& histogram = slow.cause_histograms.emplace_back();
    for (const Call* call : members[cause]) {
      causes[call].push_back(cause);
      ++histogram[Histogram::coarse_bucket_of(call->duration).least];
    }
    if (cause < kCausesWithListedCall) slowest_of_causes.insert(members[cause].front());
  }

  std::vector<KeptCall*> calls = kept.all();
  std::ranges::stable_sort(calls, std::greater(), [](const KeptCall* each) { return each->call.duration; });
  const std::string typical = kept.median_call().value_or(Call()).id;
  std::map<u64, size_t> listed;
  for (const KeptCall* each : calls) {
    const Call& call = each->call;
    const size_t room = call.duration > slow.explanation.threshold ? kListedPerSlowBucket : 1;
    const bool fits = listed[Histogram::coarse_bucket_of(call.duration).least]++ < room;
    if (call.id == typical) slow.typical = slow.calls.size();
    if (fits || call.id == typical || slowest_of_causes.contains(&call)) {
      slow.calls.push_back({call, each->inlined, causes[&call]});
    }
  }
  return slow;
}

}  // namespace

std::vector<std::string> functions_with_slow_calls(const CallTable& table, const FunctionNames& names, size_t most) {
  std::map<std::string, double> losses;
  for (FunctionId id = kAbsences; id < table.rows().size(); ++id) {
    const Histogram& durations = table.rows()[id].durations;
    if (!names[id].shown || names[id].role == Role::Unknown || durations.count() < kLeastCalls) continue;
    const u64 median = durations.quantile(50);
    auto loss = static_cast<double>(durations.max() - median);
    for (const DurationBucket& bucket : durations.coarse()) {
      if (bucket.least > median) loss += static_cast<double>(bucket.calls) * static_cast<double>(bucket.least - median);
    }
    if (loss > 0) losses[names[id].name] = std::max(losses[names[id].name], loss);
  }
  std::vector<std::string> functions;
  functions.reserve(losses.size());
  for (const auto& [name, loss] : losses) functions.push_back(name);
  std::ranges::stable_sort(functions, std::greater(), [&](const std::string& name) { return losses.at(name); });
  functions.resize(std::min(functions.size(), most));
  return functions;
}

SlowCalls explain_slow_calls(const Trace& trace, const DecodeOptions& decode, const Filter& filter,
                             const std::string& function, const Histogram& durations) {
  CallOptions options{decode, filter, function};
  options.explain = true;
  options.slower_than = std::to_string(slow_threshold(durations)) + (session_of(trace).traits({}).timed ? "ns" : "");
  SlowCalls slow;
  keep_calls(trace, options,
             [&](const KeptCalls& kept, const SourceTree& tree) { slow = list_calls(function, kept, tree); });
  return slow;
}

}  // namespace ptdecode
