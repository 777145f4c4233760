#include "output/script/text_buffer.h"

#include <gtest/gtest.h>

#include <random>

#include "output/script/text_cache.h"

namespace ptdecode::script {
namespace {

TEST(TextBuffer, NumbersAreThoseOfPrintf) {
  std::mt19937_64 random(1);
  for (unsigned round = 0; round < 20000; ++round) {
    const u64 value = round == 0 ? 0 : random() >> round % 64;
    TextBuffer out;
    out.address(value);
    out.hex(value);
    out.decimal(value, 10);
    ASSERT_EQ(out.view(), fmt::format("{0:16x}{0:#x}{0:10}", value));

    const u64 digits = eight_digits(value % 100'000'000);
    ASSERT_EQ(std::string(reinterpret_cast<const char*>(&digits), 8), fmt::format("{:08}", value % 100'000'000));
  }
}

TEST(TextBuffer, CopiesAndFormatsTextOfAnySize) {
  TextBuffer out;
  TextBuffer piece;
  std::string expected;
  for (unsigned size = 0; size < 600; ++size) {
    out.put(piece.padded());
    out.format("<{}>", piece.view());
    expected += fmt::format("{0}<{0}>", piece.view());
    piece.put(static_cast<char>('a' + size % 26));
  }
  EXPECT_EQ(out.view(), expected);
}

TEST(TextPool, HoldsEqualTextOnce) {
  TextPool pool;
  const u32 first = pool.intern("same");
  for (int other = 0; other < 1000; ++other) pool.intern(std::to_string(other));
  EXPECT_EQ(pool.intern("same"), first);
  EXPECT_NE(pool.intern(""), TextPool::kNone);
}

TEST(TextCache, StaysRightWhenItIsTooSmall) {
  TextCache cache(256 << 10);
  std::mt19937 random(2);
  unsigned misses = 0;
  constexpr unsigned kRounds = 50000;
  for (unsigned round = 0; round < kRounds; ++round) {
    const u64 address = random() % (round % 2 == 0 ? 10 : 5000);
    const u32 space = random() % 2;
    const u32 variant = 1 + random() % 2;
    const std::string expected = fmt::format("{:50} {} {}", address, space, variant);
    const PaddedText text = cache.get(space, address, variant, [&](TextBuffer& out) {
      ++misses;
      out.put(expected);
    });
    ASSERT_EQ(std::string_view(text.data, text.size), expected);
  }
  EXPECT_GT(misses, 20000U) << "it kept more than its budget";
  EXPECT_LT(misses, kRounds * 6 / 10) << "it forgot the hot addresses";
}

}  // namespace
}  // namespace ptdecode::script
