// The main function of every suite.
#include <gtest/gtest.h>

#include <cstdlib>
#include <iostream>

// A suite in which a test was skipped does not pass: CTest shows it as skipped or, in CI, as failed.
int main(int argc, char** argv) {
  constexpr int kSkipped = 77;
  testing::InitGoogleTest(&argc, argv);
  if (RUN_ALL_TESTS() != 0) return EXIT_FAILURE;
  if (testing::UnitTest::GetInstance()->skipped_test_count() == 0) return EXIT_SUCCESS;
  if (std::getenv("CI") == nullptr) return kSkipped;
  std::cerr << "In CI, no test may be skipped.\n";
  return EXIT_FAILURE;
}
