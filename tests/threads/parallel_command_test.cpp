// Formatting and counting on several threads, as the command does it. ThreadSanitizer runs this too.
#include <gtest/gtest.h>

#include "tests/sim/truth_reader.h"
#include "tests/support/process.h"

namespace ptdecode::test {
namespace {

TEST(ParallelCommand, FiveJobsPrintWhatOneDoes) {
  const std::vector<std::string> commands[] = {{"script", "--itrace=b"},
                                               {"script", "--itrace=be", "-F+flags,+callindent"},
                                               {"script", "--call-ret-trace"},
                                               {"script", "--itrace=i20ig", "-F+insn,+srcline"},
                                               {"report", "--itrace=i10ig", "--stdio"},
                                               {"report", "--itrace=i1i", "--stdio", "--sort=dso,sym,srcline"}};
  for (const char* name : {"pt-multi", "bts-multi", "etm4-cpu"}) {
    for (std::vector<std::string> words : commands) {
      SCOPED_TRACE(name + (' ' + words[0]) + ' ' + words[1]);
      words.insert(words.begin(), PTDECODE_TOOL);
      words.insert(words.end(), {"-i", sim::perf_data_path(name), "--symfs", sim::symfs_path(), "--jobs=1"});
      const Outcome alone = run(words);
      words.back() = "--jobs=5";
      const Outcome together = run(words);
      EXPECT_EQ(together.status, 0) << together.err;
      EXPECT_GT(alone.out.size(), 1000) << alone.err;
      EXPECT_TRUE(together.out == alone.out);
    }
  }
}

}  // namespace
}  // namespace ptdecode::test
