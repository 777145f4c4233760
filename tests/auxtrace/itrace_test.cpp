#include "auxtrace/itrace.h"

#include <gmock/gmock.h>

#include "decoder/code/instruction.h"

namespace ptdecode {
namespace {

TEST(Itrace, Periods) {
  using Period = std::pair<PeriodUnit, u64>;
  const auto period = [](const char* text) {
    const Itrace itrace = parse_itrace(text);
    return Period{itrace.unit, itrace.period};
  };
  EXPECT_EQ(period("i"), Period(PeriodUnit::Nanoseconds, 100000));
  EXPECT_EQ(period("i100"), Period(PeriodUnit::Nanoseconds, 100));
  EXPECT_EQ(period("i,100,us"), Period(PeriodUnit::Nanoseconds, 100000));
  EXPECT_EQ(period("i2msb"), Period(PeriodUnit::Nanoseconds, 2000000));
  EXPECT_EQ(period("i100il64"), Period(PeriodUnit::Instructions, 100));
  EXPECT_EQ(period("i5iy7t"), Period(PeriodUnit::Ticks, 7));
  EXPECT_EQ(period("i0ns"), Period(PeriodUnit::Nanoseconds, 0));
}

TEST(Itrace, StacksShareTheirSizes) {
  const Itrace itrace = parse_itrace("g3G9l");
  EXPECT_EQ(itrace.call_chain_size, 9U);
  EXPECT_EQ(itrace.branch_stack_size, 64U);
  EXPECT_TRUE(itrace.call_chain && itrace.add_call_chain && itrace.branch_stack && !itrace.add_branch_stack);
}

TEST(Itrace, EachSignTakesOneLetter) {
  const Itrace itrace = parse_itrace("e-ob");
  EXPECT_TRUE(itrace.error_flags.removed('o') && itrace.branches);
  EXPECT_FALSE(itrace.error_flags.removed('b') || itrace.aux_output);
}

TEST(Itrace, CallsAndReturnsFilterBranches) {
  EXPECT_EQ(parse_itrace("b").branch_filter(), 0);
  EXPECT_EQ(parse_itrace("bc").branch_filter(), kCall | kAsync | kTraceEnd);
  EXPECT_EQ(parse_itrace("r").branch_filter(), kReturn | kTraceBegin);
  EXPECT_FALSE(parse_itrace("").branches);
}

TEST(Itrace, ErrorsNameTheCause) {
  for (const auto& [text, cause] : {std::pair{"i100l64", "needs a unit"},
                                    {"i10m", "needs a unit"},
                                    {"g0", "from 1 to 1024"},
                                    {"l1025", "from 1 to 1024"},
                                    {"s", "needs a number"},
                                    {"e-", "lower-case"},
                                    {"bz", "'z'"},
                                    {"i99999999999999999ms", "too large"}}) {
    EXPECT_THAT([text = text] { parse_itrace(text); },
                testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr(cause)));
  }
}

}  // namespace
}  // namespace ptdecode
