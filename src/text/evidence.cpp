#include "text/evidence.h"

#include <utility>

#include <absl/strings/ascii.h>

#include "base/names.h"

namespace tilesaw {
namespace {

constexpr size_t index_of(Reading reading) { return static_cast<size_t>(reading); }

// Integers below this are exact as doubles, so they suit every reading of numbers.
constexpr Word kSmallInteger = 1'000'000'000'000'000;
constexpr std::bitset<kReadingCount> kNumberReadings = 0b1111;

class Gatherer {
 public:
  Gatherer(Evidence& evidence, const Origin* origin, bool is_identifier)
      : evidence_(evidence), origin_(origin), is_identifier_(is_identifier) {}

  void add(const Cell& cell) {
    evidence_.has_lists |= cell.shape == Cell::Shape::kList;
    evidence_.has_objects |= cell.shape == Cell::Shape::kObject;
    if (cell.shape > Cell::Shape::kString) return note(evidence_.nested, cell);
    if (is_missing_marker(cell.text)) {
      evidence_.has_markers = true;
      return;
    }
    ++evidence_.values;
    evidence_.has_bare_values |= cell.shape == Cell::Shape::kBare;
    if (const auto integer = read_as(Reading::kInteger, cell.text);
        integer && *integer >= 0 && *integer < kSmallInteger) {
      evidence_.readings &= kNumberReadings;
      ++evidence_.amounts;
      return;
    }

    std::array<std::optional<Word>, kReadingCount> read;
    for (size_t i = 0; i < read.size(); ++i) {
      if (evidence_.readings[i]) read[i] = read_as(static_cast<Reading>(i), cell.text);
      const bool is_fraction = i == index_of(Reading::kPointNumber) || i == index_of(Reading::kCommaNumber);
      evidence_.readings[i] = read[i] && !(is_identifier_ && is_fraction && !round_trips(cell.text, *read[i]));
    }
    const auto differ = [&](size_t i) { return read[i] && read[i + 1] && read[i] != read[i + 1]; };
    if (differ(index_of(Reading::kPointNumber))) {
      note(evidence_.separator_matters, cell);
      (cell.text.contains(',') ? evidence_.comma_matters : evidence_.point_matters) = true;
    }
    for (size_t i = index_of(Reading::kDateDayFirst); i < read.size(); i += 2) {
      if (differ(i)) note(evidence_.day_order_matters, cell);
    }

    if ((evidence_.readings & kNumberReadings).any()) {
      ++evidence_.amounts;
    } else if (evidence_.readings.none()) {
      note(evidence_.not_a_number, cell);
      evidence_.amounts += looks_like_amount(cell.text);
      evidence_.placeholders += cell.text.size() <= 3 && std::ranges::all_of(cell.text, absl::ascii_ispunct);
    }
  }

 private:
  void note(std::string& example, const Cell& cell) const {
    if (!example.empty()) return;
    example = fmt::format("{}column {}: {}", origin_ ? origin_->locate(cell.slot) + ", " : "", quote(evidence_.name),
                          quote(cell.text));
  }

  Evidence& evidence_;
  const Origin* origin_;
  bool is_identifier_;
};

}  // namespace

bool round_trips(std::string_view text, Word number) {
  if (const size_t last = text.find_last_not_of('0'); last != std::string_view::npos && text[last] == '.') {
    text = text.substr(0, last);
  }
  return fmt::format("{}", word_to_double(number)) == text;
}

Evidence Evidence::gather(const Cells& column, const Origin* origin, bool is_identifier,
                          std::optional<char> decimal_separator) {
  Evidence evidence{.name = column.name, .too_many_fields = column.too_many_fields};
  if (decimal_separator) {
    evidence.readings.reset(index_of(*decimal_separator == '.' ? Reading::kCommaNumber : Reading::kPointNumber));
  }
  Gatherer gatherer(evidence, origin, is_identifier);
  for (const Cell& cell : column.cells) gatherer.add(cell);
  for (const Cells& element : column.elements) evidence.elements.push_back(gather(element, nullptr, false));
  for (const Cells& field : column.fields) evidence.fields.push_back(gather(field, nullptr, false));
  return evidence;
}

void Evidence::merge(Evidence later) {
  readings &= later.readings;
  values += later.values;
  amounts += later.amounts;
  has_markers |= later.has_markers;
  has_bare_values |= later.has_bare_values;
  has_lists |= later.has_lists;
  has_objects |= later.has_objects;
  too_many_fields |= later.too_many_fields;
  point_matters |= later.point_matters;
  placeholders += later.placeholders;
  if (day_order_matters.empty()) day_order_matters = std::move(later.day_order_matters);
  comma_matters |= later.comma_matters;
  if (not_a_number.empty()) not_a_number = std::move(later.not_a_number);
  if (separator_matters.empty()) separator_matters = std::move(later.separator_matters);
  if (nested.empty()) nested = std::move(later.nested);
  merge_fields(elements, std::move(later.elements));
  too_many_fields |= fields.size() > kMostColumns;
  if (!too_many_fields) merge_fields(fields, std::move(later.fields));
}

void merge_fields(std::vector<Evidence>& fields, std::vector<Evidence> later) {
  // Fields of one block stay apart even if their names differ only in case.
  const std::span<const Evidence> known(fields);
  std::vector<Evidence> added;
  for (size_t i = 0; i < later.size(); ++i) {
    const bool in_place = i < known.size() && known[i].name == later[i].name;
    if (const auto found = in_place ? i : find_name(known, later[i].name, &Evidence::name)) {
      fields[*found].merge(std::move(later[i]));
    } else {
      added.push_back(std::move(later[i]));
    }
  }
  std::ranges::move(added, std::back_inserter(fields));
}

}  // namespace tilesaw
