#include "output/output_file.h"

#include <gtest/gtest.h>

#include <csignal>

#include "tests/support/paths.h"

namespace ptdecode::test {
namespace {

TEST(OutputFile, ReplacesTheOldFileOnlyWhenCommitted) {
  const TempDir folder;
  write_file(folder / "out", "old");
  OutputFile(folder / "out").write("abandoned");
  EXPECT_EQ(read_file(folder / "out"), "old");

  OutputFile file(folder / "out");
  file.write("new");
  file.commit();
  EXPECT_EQ(read_file(folder / "out"), "new");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
}

TEST(OutputFileDeathTest, AKilledWriterLeavesNothing) {
  const TempDir folder;
  const auto die_while_writing = [&] {
    OutputFile file(folder / "out");
    file.write("half");
    std::raise(SIGKILL);
  };
  EXPECT_EXIT(die_while_writing(), testing::KilledBySignal(SIGKILL), "");
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
}

}  // namespace
}  // namespace ptdecode::test
