// The main function of every folder's tests. Besides GoogleTest's flags, it takes the name of one file to run alone:
//
//     build/tests/analysis_tests calls_test.cpp
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <iostream>

namespace {

/// A value for --gtest_filter.
std::string tests_of_file(const std::string& file) {
  const testing::UnitTest& all = *testing::UnitTest::GetInstance();
  std::string filter;
  for (int s = 0; s < all.total_test_suite_count(); ++s) {
    const testing::TestSuite& suite = *all.GetTestSuite(s);
    for (int t = 0; t < suite.total_test_count(); ++t) {
      const testing::TestInfo& test = *suite.GetTestInfo(t);
      if (std::filesystem::path(test.file()).filename() != file) continue;
      filter.append(suite.name()).append(".").append(test.name()).append(":");
    }
  }
  return filter;
}

}  // namespace

// A file in which a test was skipped does not pass: CTest shows it as skipped or, in CI, as failed.
int main(int argc, char** argv) {
  constexpr int kSkipped = 77;
  testing::InitGoogleTest(&argc, argv);
  if (argc > 1) {
    const std::string filter = tests_of_file(argv[1]);
    if (filter.empty()) {
      std::cerr << "This program has no tests from " << argv[1] << ".\n";
      return EXIT_FAILURE;
    }
    GTEST_FLAG_SET(filter, filter);
  }
  if (RUN_ALL_TESTS() != 0) return EXIT_FAILURE;
  if (testing::UnitTest::GetInstance()->skipped_test_count() == 0) return EXIT_SUCCESS;
  if (std::getenv("CI") == nullptr) return kSkipped;
  std::cerr << "In CI, no test may be skipped.\n";
  return EXIT_FAILURE;
}
