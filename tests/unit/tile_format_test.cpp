// Golden bytes of format version 1, worked out from docs/formats.md. Stored tiles depend on these never changing.

#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>
#include <arrow/type.h>
#include <gtest/gtest.h>

#include "samples.h"

namespace tilesaw {
namespace {

void expect_bytes(Operation operation, const Type& type, const std::vector<Event>& events, std::string_view hex) {
  operation.bind(type);
  EXPECT_EQ(absl::BytesToHexString(tile_of(operation, events)->to_bytes()), absl::StrReplaceAll(hex, {{" ", ""}}));
}

Event number(double value) { return {.word = double_to_word(value)}; }

TEST(TileFormat, Count) {
  expect_bytes({.function = Function::kCount}, arrow::utf8(), {{}, {}}, "01 00 01 00 00 00 00000000  02");
  expect_bytes({.function = Function::kCount}, arrow::utf8(), std::vector<Event>(300),
               "01 00 01 00 00 00 00000000  ac02");
}

TEST(TileFormat, SumOfDoubles) {
  // 0.5 - 2 is -3 × 2^-1.
  expect_bytes({.function = Function::kSum}, arrow::float64(), {number(0.5), number(-2), number(HUGE_VAL)},
               "01 01 03 00 00 00 00000000  02  ff ffff 01 03  01 00");
}

TEST(TileFormat, SquaresOfDecimals) {
  // 100 + 200 is 75 × 2^2, and their squares add up to 3125 × 2^4.
  expect_bytes({.function = Function::kVarPop}, arrow::decimal128(9, 2), {{.word = 100}, {.word = 200}},
               "01 02 04 02 00 00 00000000  02  01 0200 01 4b  01 0400 02 350c");
}

TEST(TileFormat, MaxOfText) {
  expect_bytes({.function = Function::kMax}, arrow::utf8(), {{.bytes = "ab"}, {.bytes = "a"}},
               "01 05 07 00 00 00 00000000  01 02 6162");
}

TEST(TileFormat, LastKOrdersTiesBySequence) {
  expect_bytes({.function = Function::kLastK, .k = 2}, arrow::int64(),
               {{.time = 5, .sequence = "b", .word = 1}, {.time = 5, .sequence = "a", .word = 2}, {.time = 4}},
               "01 07 01 00 00 00 02000000  02  0500000000000000 01 62 0100000000000000"
               "0500000000000000 01 61 0200000000000000");
}

TEST(TileFormat, HistogramByBucket) {
  expect_bytes({.function = Function::kHistogram, .bucketed = true}, arrow::int32(),
               {{.word = -1, .bucket = "x"}, {.word = -1, .bucket = "x"}},
               "01 0c 01 00 00 01 00000000  01 01 78  01 ffffffffffffffff 02");
}

TEST(TileFormat, QuantileBuckets) {
  // With six binary digits after the point, 1.005 is 1.
  expect_bytes({.function = Function::kApproxQuantile}, arrow::float64(), {number(1), number(1.005)},
               "01 0e 03 00 00 00 06000000  01 000000000000f03f 02");
}

TEST(TileFormat, HyperLogLogHashes) {
  // XXH3 of no bytes is 2d06800538d394c2.
  expect_bytes({.function = Function::kApproxCountDistinct}, arrow::utf8(), {{.bytes = ""}},
               "01 0d 07 00 00 00 0c000000  01 c294d3380580062d 00");
}

}  // namespace
}  // namespace tilesaw
