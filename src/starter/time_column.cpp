#include "starter/time_column.h"

#include <arrow/array/array_base.h>
#include <arrow/type_traits.h>

#include "base/names.h"
#include "starter/column_names.h"
#include "text/convert.h"
#include "value/from_arrow.h"

namespace tilesaw {
namespace {

using column_names::Likelihood;

// The ranges of numbers that can be times in just one way. Those of the units are the years 1973 to 2128.
struct NumberForm {
  double least;
  double greatest;
  const char* unit;
  const char* format;
};
constexpr std::array<NumberForm, 6> kNumberForms = {{{1e8, 5e9, "s", ""},
                                                     {1e11, 5e12, "ms", ""},
                                                     {1e14, 5e15, "us", ""},
                                                     {1e17, 5e18, "ns", ""},
                                                     {1900'01'01, 2200'12'31, "", "%Y%m%d"},
                                                     {1900'01'01e6, 2200'12'31e6, "", "%Y%m%d%H%M%S"}}};

// Nothing unless they are all numbers of one form.
std::optional<TimeSettings> settings_for_numbers(const Array& values) try {
  if (arrow::is_temporal(values->type_id())) return std::nullopt;
  const Column numbers = from_arrow(convert(values, arrow::float64(), Strictness::kValue));
  for (const NumberForm& form : kNumberForms) {
    bool fits = true;
    for (size_t row = 0; row < numbers.size() && fits; ++row) {
      const double number = word_to_double(numbers.words[row]);
      fits = !numbers.is_valid(row) || (number >= form.least && number <= form.greatest);
    }
    if (fits) return TimeSettings{.unit = form.unit, .format = form.format};
  }
  return std::nullopt;
} catch (const RowError&) {
  return std::nullopt;
}

bool is_mostly_written_times(const Array& text, const TimeSettings& given) {
  constexpr int64_t kEnough = 100;
  const Column cells = from_arrow(text->Slice(0, kEnough));
  const std::optional<TimeFormat> format =
      given.format.empty() ? std::nullopt : std::optional(TimeFormat(given.format));
  const auto times = std::ranges::count_if(cells.bytes, [&](Bytes cell) {
    return parse_time(cell, DayOrder::kDayFirst) || parse_time(cell, DayOrder::kMonthFirst) ||
           (format && format->parse(cell));
  });
  return 2 * times > std::ranges::count_if(cells.bytes, [](Bytes cell) { return !cell.empty(); });
}

size_t likeliest(const Sample& sample, const TimeSettings& given) {
  std::optional<size_t> best;
  std::array<bool, 7> best_merit{};
  for (size_t column = 0; column < sample.schema.size(); ++column) {
    const Array& values = sample.columns[column];
    const Likelihood named = column_names::of_event_time(sample.schema[column].name);
    const bool suits = TimeColumn::suits(sample, column, given);
    // One that only has the name is taken for want of a better, so that the error says what is wrong with it.
    if (!values || (!suits && named < Likelihood::kLikely)) continue;
    const std::array merit = {suits && named != Likelihood::kUnlikely,
                              named == Likelihood::kCertain,
                              suits,
                              named == Likelihood::kLikely,
                              !arrow::is_numeric(values->type_id()),
                              values->null_count() == 0,
                              values->type_id() == arrow::Type::TIMESTAMP};
    if (best && merit <= best_merit) continue;
    best = column;
    best_merit = merit;
  }
  if (best) return *best;
  throw DataError("{}: none of the columns {} looks like times; give one with --timestamp", sample.origins[0].name,
                  list_names(names_of(sample.schema)));
}

// Files are often in order of time, and then their start covers only its share of the span.
Duration estimate_span(std::span<const Instant> times, double coverage) {
  const auto [least, greatest] = std::ranges::minmax(times);
  const size_t tenth = times.size() / 10 + 1;
  const auto start = std::ranges::minmax(times.first(tenth));
  const auto end = std::ranges::minmax(times.last(tenth));
  const bool is_in_order = start.max <= end.min || end.max <= start.min;
  const double span = static_cast<double>(greatest - least) / (is_in_order ? coverage : 1);
  return static_cast<Duration>(std::min<double>(span, kLongestDuration));
}

}  // namespace

bool TimeColumn::suits(const Sample& sample, size_t column, const TimeSettings& given) {
  const Array& values = sample.columns[column];
  if (!values || values->null_count() == values->length()) return false;
  if (values->type_id() == arrow::Type::TIMESTAMP || arrow::is_date(values->type_id())) return true;
  if (is_text(values->type()) && is_mostly_written_times(values, given)) return true;
  // Ids and phone numbers are as large as times.
  const std::string& name = sample.schema[column].name;
  if (column_names::is_label(name) && column_names::of_event_time(name) < Likelihood::kLikely) return false;
  return settings_for_numbers(values).has_value();
}

TimeColumn TimeColumn::choose(const Sample& sample, std::optional<size_t> wanted, const TimeSettings& given) {
  TimeColumn chosen{.column = wanted ? *wanted : likeliest(sample, given), .settings = given};
  const Field& field = sample.schema[chosen.column];
  const Array& values = sample.columns[chosen.column];
  if (!values) throw DataError("column {} is {}, not times", quote(field.name), type_name(field.type));
  if (given == TimeSettings() && values->null_count() < values->length()) {
    chosen.settings = settings_for_numbers(values).value_or(given);
  }
  try {
    const Vector<Instant> times = TimeReader(chosen.settings, TimeReader::Role::kOptions).read(values);
    chosen.span = estimate_span(times, sample.coverage);
    // A date's event is at the last microsecond of its day.
    chosen.has_only_dates =
        std::ranges::all_of(times, [](Instant time) { return time + 1 - floor_to(time + 1, kDay) <= 1; });
  } catch (const RowError& error) {
    throw DataError("{}, column {}: {}{}", sample.locate(error.row()), quote(field.name), error.what(),
                    wanted ? "" : ". If the times are in another column, give --timestamp");
  }
  return chosen;
}

}  // namespace tilesaw
