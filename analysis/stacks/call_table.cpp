#include "analysis/stacks/call_table.h"

#include <numeric>
#include <tuple>
#include <utility>

namespace ptdecode {

/// Only the functions and buckets that were met are listed, so absorbing costs far less than the calls did.
struct CallTable::Sums final : PieceSums {
  struct Calls {
    FunctionId function = 0;
    std::array<u32, 3> arrivals{};
    u32 local_calls = 0;
    Cost self;
    u64 shortest = kNever;
    u64 longest = 0;
  };
  struct Bucket {
    FunctionId function;
    u32 bucket;
    u32 calls;
  };

  /// Of the calls that were outermost in their piece. Whether they are so on the whole stack is not known yet.
  struct Total {
    FunctionId function;
    Cost cost;
  };

  /// Where a piece's part of each list ends.
  struct Ends {
    u32 calls = 0;
    u32 buckets = 0;
    u32 totals = 0;
  };

  std::vector<Calls> calls;
  std::vector<Bucket> buckets;
  std::vector<Total> totals;
  std::vector<Ends> pieces;  ///< after one of zeros
};

class CallTable::Worker final : public Summariser {
 public:
  void begin_flow(std::unique_ptr<PieceSums>& sums) override {
    if (!sums) sums = std::make_unique<Sums>();
    sums_ = static_cast<Sums*>(sums.get());
    sums_->calls.clear();
    sums_->buckets.clear();
    sums_->totals.clear();
    sums_->pieces.assign(1, {});
  }

  void leave(const Stack& stack, bool whole) override {
    const Frame& frame = stack.top();
    Tally& tally = tally_of(frame.function);
    const Cost total = stack.total();
    ++tally.calls.arrivals[static_cast<size_t>(frame.arrival)];
    tally.calls.self += total - frame.callees;
    if (!frame.recursive) {
      if (!std::exchange(tally.in_piece, true)) sums_->totals.push_back({frame.function, {}});
      tally.total += total;
    }
    if (!whole) return;
    const u32 bucket = Histogram::bucket_of(total.time);
    if (tally.durations.count_in(bucket)++ == 0) sums_->buckets.push_back({frame.function, bucket, 0});
    tally.calls.shortest = std::min(tally.calls.shortest, total.time);
    tally.calls.longest = std::max(tally.calls.longest, total.time);
  }

  void call_locally(const Stack& stack) override { ++tally_of(stack.top().function).calls.local_calls; }

  void end_piece(const Stack& /*stack*/, size_t /*floor*/, bool last_of_slice) override {
    Sums::Ends ends = sums_->pieces.back();
    for (; ends.totals < sums_->totals.size(); ++ends.totals) {
      Tally& tally = tallies_[sums_->totals[ends.totals].function];
      sums_->totals[ends.totals].cost = std::exchange(tally.total, {});
      tally.in_piece = false;
    }
    for (; last_of_slice && ends.calls < sums_->calls.size(); ++ends.calls) {
      const FunctionId function = sums_->calls[ends.calls].function;
      sums_->calls[ends.calls] = std::exchange(tallies_[function].calls, {});
      sums_->calls[ends.calls].function = function;
      tallies_[function].in_slice = false;
    }
    for (; last_of_slice && ends.buckets < sums_->buckets.size(); ++ends.buckets) {
      Sums::Bucket& bucket = sums_->buckets[ends.buckets];
      bucket.calls = std::exchange(tallies_[bucket.function].durations.count_in(bucket.bucket), 0);
    }
    sums_->pieces.push_back(ends);
  }

 private:
  /// What has not gone into the sums yet. They hold a blank entry for it meanwhile.
  struct Tally {
    Sums::Calls calls;
    Cost total;
    bool in_slice = false;
    bool in_piece = false;
    Histogram durations;
  };

  Tally& tally_of(FunctionId function) {
    if (function >= tallies_.size()) tallies_.resize(function + 1);
    if (!std::exchange(tallies_[function].in_slice, true)) sums_->calls.emplace_back().function = function;
    return tallies_[function];
  }

  Sums* sums_ = nullptr;
  std::vector<Tally> tallies_;  ///< by function
};

std::unique_ptr<Summariser> CallTable::make_summariser() const { return std::make_unique<Worker>(); }

void CallTable::absorb(const Stack& stack, const PieceSums& sums, u32 piece) {
  const Sums& own = static_cast<const Sums&>(sums);
  const Sums::Ends begin = own.pieces[piece];
  const Sums::Ends end = own.pieces[piece + 1];
  for (const Sums::Total& total : std::span(own.totals).first(end.totals).subspan(begin.totals)) {
    if (!stack.holds(total.function)) row_of(total.function).total += total.cost;
  }
  for (const Sums::Calls& calls : std::span(own.calls).first(end.calls).subspan(begin.calls)) {
    Row& row = row_of(calls.function);
    for (size_t arrival = 0; arrival < row.arrivals.size(); ++arrival) row.arrivals[arrival] += calls.arrivals[arrival];
    row.local_calls += calls.local_calls;
    row.self += calls.self;
    row.durations.widen(calls.shortest, calls.longest);
  }
  for (const Sums::Bucket& bucket : std::span(own.buckets).first(end.buckets).subspan(begin.buckets)) {
    rows_[bucket.function].durations.count_in(bucket.bucket) += bucket.calls;
  }
}

void CallTable::leave(const Stack& stack, bool whole) {
  const Frame& frame = stack.top();
  Row& row = row_of(frame.function);
  ++row.arrivals[static_cast<size_t>(frame.arrival)];
  row.self += stack.self();
  if (!frame.recursive) row.total += stack.total();
  if (whole) row.durations.add(stack.total().time);
}

void CallTable::Row::operator+=(const Row& other) {
  for (size_t arrival = 0; arrival < arrivals.size(); ++arrival) arrivals[arrival] += other.arrivals[arrival];
  local_calls += other.local_calls;
  self += other.self;
  total += other.total;
  durations.merge(other.durations);
}

void CallTable::merge(const CallTable& other) {
  for (FunctionId id = other.rows_.size(); id-- != 0;) row_of(id) += other.rows_[id];
}

std::optional<FunctionCalls> CallTable::calls_of(const FunctionNames& functions, FunctionId id) const {
  const Row& row = rows_[id];
  const FunctionInfo& info = functions[id];
  const u64 jumps = row.arrivals[static_cast<size_t>(Arrival::Jumped)];
  const u64 calls = row.arrivals[static_cast<size_t>(Arrival::Called)] + jumps;
  if (!info.shown || (calls == 0 && row.total.instructions == 0)) return std::nullopt;
  const Histogram& durations = row.durations;
  return FunctionCalls{info.name,
                       info.binary,
                       calls,
                       jumps,
                       row.local_calls,
                       row.self.instructions,
                       row.total.instructions,
                       row.self.time,
                       row.total.time,
                       durations.count(),
                       durations.quantile(50),
                       durations.quantile(99),
                       durations.max(),
                       durations.coarse()};
}

CallProfile CallTable::profile(const FunctionNames& functions, bool timed, std::string_view name) const {
  CallProfile profile{timed};
  profile.unseen = {rows_[kUntraced].self.time, rows_[kOffCpu].self.time, rows_[kLostTrace].self.time};
  std::vector<FunctionId> ids(rows_.size() - kAbsences);
  std::iota(ids.begin(), ids.end(), FunctionId{kAbsences});
  std::ranges::sort(ids, {}, [&](FunctionId id) { return functions[id].order(); });
  for (const FunctionId id : ids) {
    std::optional<FunctionCalls> row = calls_of(functions, id);
    if (!row) continue;
    profile.instructions += row->instructions;
    profile.duration += row->self;
    if (name.empty() || row->function == name) profile.functions.push_back(std::move(*row));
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
