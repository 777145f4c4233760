// The built-in walker against OpenCSD, on whole simulated recordings.
#include <gtest/gtest.h>

#include <algorithm>

#include "session/session.h"
#include "tests/sim/truth_reader.h"
#include "tests/support/flow_harness.h"

namespace ptdecode::test {
namespace {

class EtmReference : public testing::TestWithParam<std::string> {};

TEST_P(EtmReference, GivesTheSameFlow) {
  const Session session(PerfData::open(sim::perf_data_path(GetParam())), {.symfs = sim::symfs_path()});
  const std::vector<Queue> built_in = session.format()->queues({.chunk_bytes = 5000});
  const std::vector<Queue> reference = session.format()->queues({.reference = true});
  ASSERT_FALSE(built_in.empty());
  for (size_t queue = 0; queue < built_in.size(); ++queue) {
    const auto got = flow_lines(*built_in[queue].decoder, {.tasks = true});
    const auto wanted = flow_lines(*reference[queue].decoder, {.tasks = true});
    const auto [ours, theirs] = std::ranges::mismatch(got, wanted);
    ASSERT_EQ(ours == got.end() ? "the end" : *ours, theirs == wanted.end() ? "the end" : *theirs)
        << "line " << ours - got.begin() << " of queue " << queue;
  }
}

INSTANTIATE_TEST_SUITE_P(Corpus, EtmReference, testing::ValuesIn(sim::list_cases("et[em]*")));

}  // namespace
}  // namespace ptdecode::test
