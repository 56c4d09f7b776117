#include <cfloat>
#include <random>

#include <gtest/gtest.h>

#include "aggregate/term.h"

namespace tilesaw {
namespace {

// The processor rounds a quotient of two doubles correctly, subnormals included.
TEST(Rounding, AgreesWithTheProcessorsDivision) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 200'000; ++i) {
    const auto word = static_cast<Word>(random() >> (1 + (i % 2 ? 0 : random() % 63))) % kInfinityWord;
    const uint64_t divisor = 1 + (random() >> (12 + random() % 52));
    ASSERT_EQ(round_quotient(Term::of_float(-word), divisor), -word_to_double(word) / static_cast<double>(divisor));
  }
}

TEST(Rounding, TiesGoToEvenUnlessAFarDigitBreaksThem) {
  const Int128 tie = (Int128{1} << 113) + (Int128{1} << 60);
  EXPECT_EQ(round_quotient(Term::of(tie), 1), 0x1p113);
  EXPECT_EQ(round_quotient(Term::of(tie + 1), 1), 0x1p113 + 0x1p61);
  EXPECT_EQ(round_quotient(Term::of(3 * tie + 1), 3), 0x1p113 + 0x1p61);
  EXPECT_EQ(round_quotient(Term::of((Int128{1} << 54) - 1, 970), 1), HUGE_VAL);
  EXPECT_EQ(round_quotient(Term::of((Int128{1} << 55) - 3, 969), 1), DBL_MAX);
}

TEST(Rounding, TheFloatingPointShortcutIsRightOrDeclines) {
  std::mt19937_64 random(2);
  int declined = 0;
  for (int i = 0; i < 200'000; ++i) {
    const auto divisor = static_cast<int64_t>(1 + (random() >> (40 + random() % 24)));
    // Half of the totals are within one of a tie.
    const Int128 tie = Int128{static_cast<int64_t>(random() | 512) >> 9 | 1} * divisor << random() % 26;
    const Int128 total = i % 2 ? tie + static_cast<int>(random() % 3) - 1 : tie ^ static_cast<int32_t>(random());
    const double quick =
        try_round_quotient(static_cast<double>(total >> 53) * 0x1p53,
                           static_cast<double>(total & ((int64_t{1} << 53) - 1)), static_cast<double>(divisor));
    declined += std::isnan(quick);
    ASSERT_TRUE(std::isnan(quick) || quick == round_quotient(Term::of(total), divisor));
  }
  EXPECT_LT(declined, 50'000);
}

}  // namespace
}  // namespace tilesaw
