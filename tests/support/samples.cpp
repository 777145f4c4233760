#include "tests/support/samples.h"

#include <algorithm>

#include "tests/sim/truth_reader.h"

namespace ptdecode::test {
namespace {

class Collector final : public BatchSink {
 public:
  std::vector<WholeSample> samples;

  void prepare(unsigned /*workers*/, unsigned slots) override { slots_.resize(slots); }

  void process(const Batch& batch, unsigned /*worker*/, unsigned slot) override {
    slots_[slot].clear();
    batch.for_each([&](const RawSample& sample) {
      WholeSample& whole = slots_[slot].emplace_back(WholeSample{sample});
      for (const u64 word : batch.chain_of(sample)) {
        if (word < PERF_CONTEXT_MAX) whole.callers.push_back(word);
      }
      if (!whole.callers.empty()) whole.callers.erase(whole.callers.begin());
      whole.last_branches.assign(batch.branches_of(sample).begin(), batch.branches_of(sample).end());
    });
  }

  bool commit(const Batch& /*batch*/, unsigned slot) override {
    std::move(slots_[slot].begin(), slots_[slot].end(), std::back_inserter(samples));
    return true;
  }

 private:
  std::vector<std::vector<WholeSample>> slots_;
};

}  // namespace

Trace open_case(const std::string& name) {
  OpenOptions options;
  options.symfs = sim::symfs_path();
  options.build_id_cache = sim::symfs_path() / ".debug";
  return Trace::open(sim::perf_data_path(name), options);
}

SamplingOptions options_for(const char* itrace, unsigned jobs, u64 chunk_bytes) {
  SamplingOptions options;
  options.itrace = parse_itrace(itrace);
  options.decode.jobs = jobs;
  options.chunk_bytes = chunk_bytes;
  return options;
}

u64 WholeSample::digest() const {
  u64 hash = 0;
  const auto add = [&](u64 value) { hash = std::rotl(hash ^ value, 23) * 0x9e3779b97f4a7c15; };
  for (const u64 value : {static_cast<u64>(kind), u64{flags}, static_cast<u64>(cpu), static_cast<u64>(task.tid), time,
                          ip, addr, period, payload, ipc_instructions, ipc_cycles, u64{depth}, u64{length}}) {
    add(value);
  }
  for (const char letter : std::string_view(task.comm != nullptr ? task.comm : "")) add(static_cast<u8>(letter));
  for (const u64 caller : callers) add(caller);
  for (const BranchEntry& branch : last_branches) add(branch.from ^ branch.to << 1 ^ branch.flags);
  return hash;
}

std::vector<WholeSample> all_samples(const Trace& trace, const SamplingOptions& options) {
  Collector collector;
  deliver_samples(session_of(trace), options, collector);
  return std::move(collector.samples);
}

std::string test_name(std::string name) {
  std::ranges::replace_if(
      name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  return name;
}

}  // namespace ptdecode::test
