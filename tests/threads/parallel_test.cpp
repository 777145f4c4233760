// Samples do not depend on threads, on chunks, or on how much of the trace is skipped.
#include <gtest/gtest.h>

#include <algorithm>
#include <future>
#include <map>
#include <random>

#include "tests/support/samples.h"

namespace ptdecode::test {
namespace {

template <class Keep>
std::vector<u64> digests_where(const std::deque<BriefSample>& samples, Keep&& keep) {
  std::vector<u64> all;
  for (const BriefSample& sample : samples) {
    if (keep(sample)) all.push_back(sample.digest());
  }
  return all;
}

void expect_same(const std::vector<u64>& got, const std::vector<u64>& wanted) {
  ASSERT_FALSE(wanted.empty());
  EXPECT_TRUE(got == wanted) << got.size() << " samples for " << wanted.size() << "; the first to differ is number "
                             << std::ranges::mismatch(got, wanted).in1 - got.begin();
}

class Seams : public testing::TestWithParam<std::string> {};

// With chunks of a few bytes, seams fall between any two packets: inside interrupts, overflows, transactions and
// context switches. Larger ones hold a sync point, and are decoded ahead from a guess.
TEST_P(Seams, AnyThreadsAndChunksGiveTheSameSamples) {
  const Trace trace = open_case(GetParam());
  std::mt19937 random(std::hash<std::string>{}(GetParam()));
  const char* const itrace = "i300tbxwpeg4l2";
  const std::vector<u64> wanted = digests(trace, options_for(itrace));
  const u64 scale = GetParam().starts_with("bts") ? 12 : 1;  // it takes 24 bytes for each branch
  for (const u64 chunk_bytes : {scale * (7 + random() % 30), 200 + random() % 600, 1000 + random() % 4000}) {
    const unsigned jobs = 2 + random() % 3;
    SCOPED_TRACE(testing::Message() << jobs << " jobs, chunks of " << chunk_bytes);
    expect_same(digests(trace, options_for(itrace, jobs, chunk_bytes)), wanted);
  }
}

INSTANTIATE_TEST_SUITE_P(Corpus, Seams,
                         testing::Values("pt-cpu", "pt-cyc", "pt-deferred", "pt-thread-tsc", "pt-multi", "pt-tsx",
                                         "pt-overflow", "pt-ptwrite", "pt-filter", "pt-power", "pt-kernel",
                                         "pt-kernel-pokes", "pt-snapshot", "pt-sample", "pt-lost", "pt-damaged",
                                         "pt-nomtc", "pt-256cpu", "pt-jit", "pt-16k-cpus", "pt-16k-cyc", "pt-16k-mtc",
                                         "bts-multi", "etm4-cpu", "etm4-retstack", "etm4-overflow", "ete-trbe"),
                         [](const auto& name) { return test_name(name.param); });

class Slices : public testing::TestWithParam<std::string> {};

// One thread takes the steps in turn. Several stitch the summaries of slices, and leave their samples to the workers.
TEST_P(Slices, WorkersMakeTheSamplesThatOneThreadDoes) {
  const Trace trace = open_case(GetParam());
  for (const char* itrace : {"i2000tg8xwpe", "crep"}) {
    SCOPED_TRACE(itrace);
    SamplingOptions options = options_for(itrace);
    options.depths = options.ipc = options.itrace.branches;
    const std::vector<u64> wanted = digests(trace, options);
    options.decode.jobs = 5;
    options.chunk_bytes = 3000;
    expect_same(digests(trace, options), wanted);
  }
}

// With a call chain all steps are taken. Without, only those at a sample.
TEST(SparseIpc, IsThatOfTakingEveryStep) {
  const Trace trace = open_case("pt-16k-cyc");
  const auto counts = [&](const char* itrace) {
    std::vector<u64> all;
    for (const WholeSample& sample : all_samples(trace, options_for(itrace))) {
      all.insert(all.end(), {sample.ip, sample.time, sample.period, sample.ipc_instructions, sample.ipc_cycles});
    }
    return all;
  };
  expect_same(counts("iy600t"), counts("iy600tg"));
}

TEST_P(Slices, UnorderedSamplesDifferOnlyInTimeAndOrder) {
  const Trace trace = open_case(GetParam());
  const auto timeless = [&](const SamplingOptions& options) {
    std::vector<u64> all;
    for (const BriefSample& sample : brief_samples(trace, options)) all.push_back(sample.timeless_digest);
    std::ranges::sort(all);
    return all;
  };
  SamplingOptions options = options_for("i4000tg8", 2);
  options.unordered = true;
  expect_same(timeless(options), timeless(options_for("i4000tg8")));
}

INSTANTIATE_TEST_SUITE_P(Corpus, Slices,
                         testing::Values("pt-cyc-thresh", "pt-tsx", "pt-overflow", "pt-ptwrite", "pt-power",
                                         "pt-snapshot", "pt-sample", "pt-16k-cpus", "pt-16k-mtc", "bts-multi",
                                         "etm4-cycacc", "ete-trbe"),
                         [](const auto& name) { return test_name(name.param); });

class Shortcuts : public testing::TestWithParam<std::string> {
 protected:
  static constexpr u64 kChunk = 600;
  Trace trace = open_case(GetParam());
};

TEST_P(Shortcuts, TimeAndCpuEqualFilteringAFullRun) {
  for (const char* itrace : {"b", "i100ig4"}) {
    const std::deque<BriefSample> full = brief_samples(trace, options_for(itrace));
    const BriefSample& middle = full.at(full.size() * 3 / 5);
    SamplingOptions options = options_for(itrace, 2, kChunk);
    const TimeRange range{middle.time, full.at(full.size() * 7 / 10).time};
    options.decode.times = {range};
    expect_same(digests(trace, options), digests_where(full, [&](const BriefSample& sample) {
                  return range.first <= sample.time && sample.time <= range.last;
                }));
    options.decode.times.clear();
    options.decode.cpus = {middle.cpu};
    expect_same(digests(trace, options),
                digests_where(full, [&](const BriefSample& sample) { return sample.cpu == middle.cpu; }));
  }
}

TEST_P(Shortcuts, TimeSkipsMostOfTheTrace) {
  const std::deque<BriefSample> full = brief_samples(trace, options_for("b"));
  SamplingOptions options = options_for("b", 1, kChunk);
  u64 decoded = 0;
  options.decode.progress = [&](u64 /*done*/, u64 total) { decoded = total; };
  digests(trace, options);
  const u64 whole = decoded;
  options.decode.times = {{full.at(full.size() / 2).time, full.at(full.size() / 2).time}};
  digests(trace, options);
  EXPECT_LT(decoded, whole * 3 / 4);
}

TEST_P(Shortcuts, LastGivesTheEndOfEachThread) {
  const std::deque<BriefSample> full = brief_samples(trace, options_for("b"));
  for (const size_t count : {1, 3, 2000, 50'000}) {
    std::map<i32, size_t> left;
    for (const BriefSample& sample : full) ++left[sample.tid];
    SamplingOptions options = options_for("b", 2, kChunk);
    options.last = count;
    expect_same(digests(trace, options),
                digests_where(full, [&](const BriefSample& sample) { return left[sample.tid]-- <= count; }));
  }
}

INSTANTIATE_TEST_SUITE_P(Corpus, Shortcuts, testing::Values("pt-multi", "pt-cyc-thresh", "ete-trbe"),
                         [](const auto& name) { return test_name(name.param); });

/// Decodes of one Trace share its blocks, their links and its binaries.
class SharedTrace : public testing::TestWithParam<std::string> {
 protected:
  SharedTrace() {
    for (const char* itrace : kLetters) fresh.push_back(digests(open_case(GetParam()), options_for(itrace)));
  }

  static constexpr const char* kLetters[] = {"bZ", "ce", "qi", "i500tg4T"};
  std::vector<std::vector<u64>> fresh;
};

TEST_P(SharedTrace, AnySequenceOfDecodesGivesWhatFreshOnesGive) {
  std::mt19937 random(1);
  for (size_t first = 0; first < fresh.size(); ++first) {
    const Trace trace = open_case(GetParam());
    for (const size_t choice : {first, (first + 1) % fresh.size(), random() % fresh.size()}) {
      SCOPED_TRACE(testing::Message() << kLetters[choice] << ", having begun with " << kLetters[first]);
      EXPECT_TRUE(digests(trace, options_for(kLetters[choice])) == fresh[choice]);
    }
  }
}

TEST_P(SharedTrace, DecodesAtTheSameTimeGiveWhatFreshOnesGive) {
  const Trace trace = open_case(GetParam());
  std::vector<std::future<std::vector<u64>>> decodes;
  for (const char* itrace : kLetters) {
    decodes.push_back(
        std::async(std::launch::async, [&, itrace] { return digests(trace, options_for(itrace, 2, 2000)); }));
  }
  for (size_t index = 0; index < decodes.size(); ++index)
    EXPECT_TRUE(decodes[index].get() == fresh[index]) << kLetters[index];
}

INSTANTIATE_TEST_SUITE_P(Corpus, SharedTrace, testing::Values("pt-kernel", "etm4-retstack"),
                         [](const auto& name) { return test_name(name.param); });

TEST(Cancel, EndsTheRunEarly) {
  const Trace trace = open_case("pt-multi");
  std::atomic<bool> cancel = false;
  SamplingOptions options = options_for("b", 3, 500);
  const size_t all = digests(trace, options).size();
  options.decode.cancel = &cancel;
  options.decode.progress = [&](u64 done, u64 total) { cancel = done > total / 10; };
  const size_t some = digests(trace, options).size();
  EXPECT_GT(some, 0U);
  EXPECT_LT(some, all / 2);
}

}  // namespace
}  // namespace ptdecode::test
