#include "analysis/calls/kept_calls.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <unordered_set>

#include "ptdecode/errors.h"

namespace ptdecode {
namespace {

// docs/limits.md has these.
constexpr size_t kMostSlowCalls = 10'000;
constexpr size_t kMostSampledCalls = 512;
constexpr size_t kMostPoolWeight = 2 << 20;
constexpr size_t kLeastPoolSize = 16;

size_t weight_of(const KeptCall& call) { return call.charges.size() + call.times.size(); }

/// As good as random, so that no rhythm of the program skews the sample, but the same in every run.
u64 lot_of(u64 start, u64 duration) {
  u64 bits = (start ^ duration << 32) * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 31) * 0xbf58476d1ce4e5b9;
  return bits ^ bits >> 29;
}

std::vector<LocatedCall> located(const std::vector<KeptCall*>& calls) {
  std::vector<LocatedCall> all;
  all.reserve(calls.size());
  for (const KeptCall* kept : calls) all.push_back({&kept->call, kept->times});
  return all;
}

}  // namespace

SlowLimit SlowLimit::parse(const std::string& text) {
  const char* const end = text.data() + text.size();
  if (text.starts_with('p')) {
    double percentile = 0;
    const auto [rest, error] = std::from_chars(text.data() + 1, end, percentile);
    if (error == std::errc() && rest == end && percentile >= 0 && percentile < 100) return {percentile};
    throw BadOption(fmt::format("'{}' is no percentile below 100, such as p99 or p99.9", text));
  }
  u64 instructions = 0;
  const auto [rest, error] = std::from_chars(text.data(), end, instructions);
  if (error == std::errc() && rest == end) return {std::nullopt, instructions};
  return {std::nullopt, parse_duration(text), true};
}

void SlowLimit::check_unit(bool timed) const {
  if (percentile || duration == 0 || has_unit == timed) return;
  throw BadOption(timed ? fmt::format("the duration {0} needs a unit, as in {0}ns or {0}us", duration)
                        : "the trace has no timestamps, so a slow call is chosen by a percentile or a bare number of "
                          "instructions");
}

void CallPool::add(u64 score, const std::shared_ptr<KeptCall>& call) {
  if (!wants(score)) return;
  calls_.emplace(score, call);
  weight_ += weight_of(*call);
  while (calls_.size() > most_ || (weight_ > kMostPoolWeight && calls_.size() > kLeastPoolSize)) {
    weight_ -= weight_of(*calls_.rbegin()->second);
    calls_.erase(std::prev(calls_.end()));
    most_ = calls_.size();  // a call with a lower score than one that has gone must not come in
  }
}

void CallPool::merge(const CallPool& other) {
  most_ = std::min(most_, other.most_);
  for (const auto& [score, call] : other.calls_) add(score, call);
}

void CallPool::weigh() {
  weight_ = 0;
  for (const auto& [score, call] : calls_) weight_ += weight_of(*call);
}

KeptCalls::KeptCalls(size_t listed, const std::optional<SlowLimit>& limit)
    : limit_(limit),
      listed_(listed),
      slow_(kMostSlowCalls),
      sample_(limit ? kMostSampledCalls : 0),
      has_example_(Histogram::bucket_of(kNever) + 1) {}

KeptCalls::Need KeptCalls::count(u64 start, u64 duration) {
  durations_.add(duration);
  above_limit_ += static_cast<u64>(may_be_slow(duration));
  return {listed_.wants(duration) || !has_example_[Histogram::bucket_of(duration)],
          (may_be_slow(duration) && slow_.wants(duration)) || sample_.wants(lot_of(start, duration))};
}

void KeptCalls::keep(const std::shared_ptr<KeptCall>& call) {
  const u64 duration = call->call.duration;
  const u32 bucket = Histogram::bucket_of(duration);
  if (!has_example_[bucket]) examples_[bucket] = call;
  has_example_[bucket] = true;
  listed_.add(duration, call);
  if (may_be_slow(duration)) slow_.add(duration, call);
  sample_.add(lot_of(call->call.start, duration), call);
}

std::vector<KeptCall*> KeptCalls::all() const {
  std::vector<KeptCall*> calls;
  std::unordered_set<KeptCall*> seen;
  const auto add = [&](const auto& by_key) {
    for (const auto& [key, call] : by_key) {
      if (seen.insert(call.get()).second) calls.push_back(call.get());
    }
  };
  for (const CallPool* pool : {&listed_, &slow_, &sample_}) add(pool->calls());
  add(examples_);
  return calls;
}

void KeptCalls::locate(ChargeLocator& locator, const FunctionNames& names, bool is_last) {
  const std::vector<KeptCall*> kept = all();
  Contrast wanted = is_last ? contrast() : Contrast{.slow = kept};
  wanted.slow.insert(wanted.slow.end(), wanted.typical.begin(), wanted.typical.end());
  for (KeptCall* call : wanted.slow) {
    call->times = locator.locate(call->charges, call->call.duration, call->inlined ? names[call->function].name : "");
  }
  for (KeptCall* call : kept) call->charges = std::vector<Charge>();
  for (CallPool* pool : {&listed_, &slow_, &sample_}) pool->weigh();
}

void KeptCalls::merge(const KeptCalls& other) {
  durations_.merge(other.durations_);
  above_limit_ += other.above_limit_;
  listed_.merge(other.listed_);
  slow_.merge(other.slow_);
  sample_.merge(other.sample_);
  examples_.insert(other.examples_.begin(), other.examples_.end());
}

std::vector<Call> KeptCalls::slowest() const {
  std::vector<Call> calls;
  for (const auto& [duration, kept] : listed_.calls()) calls.push_back(kept->call);
  return calls;
}

std::optional<Call> KeptCalls::median_call() const {
  const auto found = examples_.find(Histogram::bucket_of(durations_.quantile(50)));
  return found != examples_.end() ? std::optional(found->second->call) : std::nullopt;
}

KeptCalls::Contrast KeptCalls::contrast() const {
  std::vector<KeptCall*> sample;
  for (const auto& [lot, call] : sample_.calls()) sample.push_back(call.get());
  if (!limit_ || sample.empty()) return {};
  std::ranges::stable_sort(sample, {}, [](const KeptCall* kept) { return kept->call.duration; });
  const auto quartile = [&](size_t n) { return sample[(sample.size() - 1) * n / 4]->call.duration; };

  Contrast contrast{limit_->duration, above_limit_};
  const CallPool::Calls& slow = slow_.calls();
  if (limit_->percentile && durations_.count() > 1 && !slow.empty()) {
    // Rounding must not make 40.000001 calls of 1% of 4000.
    const double share = static_cast<double>(durations_.count()) * (100 - *limit_->percentile) / 100;
    contrast.slow_calls = std::max<u64>(std::ceil(share - 1e-6), 1);
    const auto last =
        std::next(slow.begin(), static_cast<ptrdiff_t>(std::min<u64>(contrast.slow_calls, slow.size()) - 1));
    const auto quicker = slow.upper_bound(last->first);
    contrast.threshold = std::max(quicker != slow.end() ? quicker->first : last->first - 1, quartile(2));
  }
  for (const auto& [duration, call] : slow) {
    if (duration > contrast.threshold) contrast.slow.push_back(call.get());
  }
  const bool has_all = contrast.slow.size() < slow.size() || slow.size() == above_limit_;
  contrast.slow_calls = has_all ? contrast.slow.size() : std::max<u64>(contrast.slow_calls, contrast.slow.size());

  const auto choose_typical = [&](u64 least, u64 most) {
    std::ranges::copy_if(sample, std::back_inserter(contrast.typical), [&](const KeptCall* kept) {
      return least <= kept->call.duration && kept->call.duration <= most;
    });
  };
  choose_typical(quartile(1), std::min(quartile(3), contrast.threshold));
  if (contrast.typical.empty()) choose_typical(0, contrast.threshold);
  return contrast;
}

std::optional<Explanation> KeptCalls::explain(const SourceTree& tree, CallsOfCauses* members) const {
  if (!limit_) return std::nullopt;
  const Contrast sides = contrast();
  Explanation explanation{sides.threshold, sides.slow_calls, sides.slow.size(), sides.typical.size()};
  for (const KeptCall* kept : sides.typical) explanation.typical_duration += kept->call.duration;
  explanation.typical_duration /= std::max<size_t>(sides.typical.size(), 1);
  explanation.causes = find_causes(tree, located(sides.slow), located(sides.typical), members);
  return explanation;
}

}  // namespace ptdecode
