#include "tests/support/samples.h"

#include <algorithm>

namespace ptdecode::test {
namespace {

/// Keeps what `convert` makes of each sample, in order.
template <class Container, auto convert>
class Collector final : public BatchSink {
 public:
  static Container collect(const Trace& trace, const SamplingOptions& options) {
    Collector collector;
    deliver_samples(session_of(trace), options, collector);
    return std::move(collector.all_);
  }

  void prepare(unsigned /*workers*/, unsigned slots) override { slots_.resize(slots); }

  void process(const Batch& batch, unsigned /*worker*/, unsigned slot) override {
    slots_[slot].clear();
    batch.for_each([&](const RawSample& sample) { slots_[slot].push_back(convert(batch, sample)); });
  }

  bool commit(const Batch& /*batch*/, unsigned slot) override {
    all_.insert(all_.end(), std::move_iterator(slots_[slot].begin()), std::move_iterator(slots_[slot].end()));
    return true;
  }

 private:
  std::vector<std::vector<typename Container::value_type>> slots_;
  Container all_;
};

WholeSample whole_of(const Batch& batch, const RawSample& sample) {
  WholeSample whole{sample};
  for (const u64 word : batch.chain_of(sample)) {
    if (word < PERF_CONTEXT_MAX) whole.callers.push_back(word);
  }
  if (!whole.callers.empty()) whole.callers.erase(whole.callers.begin());
  whole.last_branches.assign(batch.branches_of(sample).begin(), batch.branches_of(sample).end());
  return whole;
}

BriefSample brief_of(const Batch& batch, const RawSample& sample) {
  u64 hash = 0;
  const auto add = [&](auto... values) {
    ((hash = std::rotl(hash ^ static_cast<u64>(values), 23) * 0x9e3779b97f4a7c15), ...);
  };
  add(sample.kind, sample.flags, sample.cpu, sample.task.tid, sample.ip, sample.addr, sample.period, sample.payload,
      sample.ipc_instructions, sample.ipc_cycles, sample.depth, sample.length);
  for (const char letter : std::string_view(sample.task.comm != nullptr ? sample.task.comm : ""))
    add(static_cast<u8>(letter));
  for (const u64 word : batch.chain_of(sample)) add(word);
  for (const BranchEntry& branch : batch.branches_of(sample)) add(branch.from, branch.to, branch.flags);
  return {sample.kind, sample.cpu, sample.task.tid, sample.time, sample.ip, sample.addr, hash};
}

u64 digest_of(const Batch& batch, const RawSample& sample) { return brief_of(batch, sample).digest(); }

}  // namespace

SamplingOptions options_for(const char* itrace, unsigned jobs, u64 chunk_bytes) {
  SamplingOptions options;
  options.itrace = parse_itrace(itrace);
  options.decode.jobs = jobs;
  options.chunk_bytes = chunk_bytes;
  return options;
}

std::vector<WholeSample> all_samples(const Trace& trace, const SamplingOptions& options) {
  return Collector<std::vector<WholeSample>, whole_of>::collect(trace, options);
}

std::deque<BriefSample> brief_samples(const Trace& trace, const SamplingOptions& options) {
  return Collector<std::deque<BriefSample>, brief_of>::collect(trace, options);
}

std::vector<u64> digests(const Trace& trace, const SamplingOptions& options) {
  return Collector<std::vector<u64>, digest_of>::collect(trace, options);
}

std::string test_name(std::string name) {
  std::ranges::replace_if(
      name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  return name;
}

}  // namespace ptdecode::test
