#include "starter/proposal.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <arrow/array/array_base.h>
#include <arrow/compute/api_vector.h>

#include "base/names.h"
#include "base/status.h"
#include "starter/column_names.h"
#include "text/convert.h"
#include "text/csv.h"
#include "text/reading.h"
#include "value/from_arrow.h"
#include "value/numbering.h"

namespace tilesaw {
namespace {

using column_names::Likelihood;

constexpr size_t kMostKeys = 2;
constexpr size_t kMostMeasures = 3;
constexpr size_t kMostCategories = 2;
constexpr size_t kMostWindows = 3;
// Millions of these add up within 64 bits.
constexpr double kLargestSummed = 1e12;

// A column that could be a key or an input.
struct Profile {
  size_t column;
  std::string_view name;
  ValueType type;
  size_t values;
  size_t distinct;
  bool has_quoted_numbers;

  bool is_measure() const { return (type.is_number() || has_quoted_numbers) && !column_names::is_label(name); }
  bool is_text() const { return type.kind == Kind::kText && !is_measure(); }
  bool repeats() const { return distinct < values; }
};

size_t column_named(const Sample& sample, const std::string& name, std::string_view option) {
  if (const auto column = find_field(sample.schema, name)) return *column;
  throw DefinitionError("{}: {}", option, unknown_name("column", name, names_of(sample.schema)));
}

std::vector<Profile> profile_columns(const Sample& sample, size_t time, std::vector<std::string>& doubts) {
  std::vector<Profile> profiles;
  for (size_t column = 0; const auto& [name, type, doubt] : sample.schema) {
    const size_t index = column++;
    const Array& array = sample.columns[index];
    // Definitions cannot spell a name with spaces around it.
    const bool has_name =
        !name.empty() && absl::StripAsciiWhitespace(name) == name && !name.starts_with(kUnnamedColumn);
    if (index == time || !array || !has_name || array->null_count() == array->length()) continue;
    if (doubt.contains("`decimal_separator`")) {
      throw DataError("{}", absl::StrReplaceAll(doubt, {{"`decimal_separator`", "--decimal-separator"}}));
    }
    const bool is_time = TimeColumn::suits(sample, index, {}) &&
                         (is_text(type) || column_names::of_event_time(name) != Likelihood::kUnknown);
    if (is_time || ValueType::of(type).kind == Kind::kTemporal) continue;
    if (!doubt.empty() && !column_names::is_label(name)) {
      doubts.push_back(doubt);
      continue;
    }
    const Column values = from_arrow(check(arrow::compute::DropNull(*array)));
    const auto is_number = [](Bytes text) { return !text.contains(',') && read_as(Reading::kPointNumber, text); };
    profiles.push_back({index, name, ValueType::of(type), values.size(), number_values(values).distinct.size(),
                        is_text(type) && std::ranges::all_of(values.bytes, is_number)});
  }
  return profiles;
}

std::vector<size_t> likely_keys(std::span<const Profile> profiles) {
  std::vector<size_t> keys;
  for (const Likelihood wanted : {Likelihood::kCertain, Likelihood::kLikely}) {
    for (const Profile& profile : profiles) {
      const bool is_key = column_names::of_key(profile.name) == wanted && profile.type.kind != Kind::kBoolean &&
                          (wanted == Likelihood::kCertain || profile.repeats());
      if (is_key && keys.size() < kMostKeys) keys.push_back(profile.column);
    }
  }
  // Without a telling name, it is the text or the id that has the most values, and still repeats them.
  const Profile* best = nullptr;
  for (const Profile& profile : profiles) {
    const bool may_be_key = profile.is_text() || column_names::of_key(profile.name) == Likelihood::kUnlikely;
    if (may_be_key && 4 * profile.distinct <= 3 * profile.values && (!best || profile.distinct > best->distinct)) {
      best = &profile;
    }
  }
  if (keys.empty() && best) keys.push_back(best->column);
  return keys;
}

bool is_summable(const Array& numbers) {
  return std::ranges::all_of(from_arrow(convert(numbers, arrow::float64(), Strictness::kValue)).words,
                             [](Word word) { return std::abs(word_to_double(word)) <= kLargestSummed; });
}

Proposal::View propose_view(const Sample& sample, std::span<const Profile> profiles, std::span<const size_t> keys,
                            std::optional<size_t> key) {
  Proposal::View view{.key = key};
  for (size_t measures = 0; const Profile& profile : profiles) {
    if (std::ranges::contains(keys, profile.column) || !profile.is_measure() || ++measures > kMostMeasures) continue;
    const bool is_amount = profile.type.kind != Kind::kBoolean;
    if (is_amount && is_summable(sample.columns[profile.column])) view.aggregations.push_back({profile.column, "sum"});
    view.aggregations.push_back({profile.column, "average"});
  }
  for (size_t categories = 0; const Profile& profile : profiles) {
    const bool is_category = profile.is_text() || column_names::of_key(profile.name) >= Likelihood::kLikely;
    if (profile.column == key || !is_category || !profile.repeats() || ++categories > kMostCategories) continue;
    view.aggregations.push_back({profile.column, "approx_count_distinct"});
  }
  return view;
}

// The longest that the data can fill.
std::vector<std::string> choose_windows(const TimeColumn& time) {
  std::vector<std::string> windows;
  for (const char* const window : {"1m", "10m", "1h", "1d", "7d", "30d"}) {
    const Duration length = parse_duration(window).value();
    if (time.has_only_dates && length < kDay) continue;
    if (length <= time.span || windows.empty()) windows.emplace_back(window);
  }
  if (windows.size() > kMostWindows) windows.erase(windows.begin(), windows.end() - kMostWindows);
  return windows;
}

}  // namespace

Proposal Proposal::make(const Sample& sample, const StarterOptions& options) {
  std::vector<size_t> keys;
  for (const std::string& name : options.keys) {
    const size_t column = column_named(sample, name, "--key");
    if (!std::ranges::contains(keys, column)) keys.push_back(column);
  }
  std::optional<size_t> time;
  if (!options.timestamp.empty()) time = column_named(sample, options.timestamp, "--timestamp");

  Proposal proposal{.time = TimeColumn::choose(sample, time, options.time)};
  proposal.windows = choose_windows(proposal.time);
  const std::vector<Profile> profiles = profile_columns(sample, proposal.time.column, proposal.doubts);
  if (keys.empty()) keys = likely_keys(profiles);
  for (const size_t key : keys) proposal.views.push_back(propose_view(sample, profiles, keys, key));
  if (keys.empty()) proposal.views.push_back(propose_view(sample, profiles, keys, std::nullopt));
  for (const View& view : proposal.views) {
    for (const Aggregation& aggregation : view.aggregations) {
      const Profile& profile = *std::ranges::find(profiles, aggregation.column, &Profile::column);
      if (profile.has_quoted_numbers && profile.is_measure()) proposal.quoted_numbers.insert(profile.column);
    }
  }
  return proposal;
}

}  // namespace tilesaw
