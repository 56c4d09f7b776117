#pragma once

#include <bitset>
#include <optional>
#include <string>
#include <vector>

#include "text/cells.h"
#include "text/reading.h"

namespace tilesaw {

// What the cells of a column have shown about its type. Evidence from separate blocks merges.
struct Evidence {
  // `is_identifier` admits only numbers that read back as they were written: 1.10 is not the key 1.1.
  static Evidence gather(const Cells& column, const Origin* origin, bool is_identifier,
                         std::optional<char> decimal_separator = std::nullopt);

  // `later` comes from further on in the data.
  void merge(Evidence later);

  bool admits(Reading reading) const { return readings[static_cast<size_t>(reading)]; }

  std::string name;
  std::bitset<kReadingCount> readings = ~0ULL;
  size_t values = 0;        // Cells that are not lists, objects or markers of a missing value.
  size_t amounts = 0;       // Those of them that look like numbers.
  size_t placeholders = 0;  // Those without a letter or digit, such as a dash.
  bool has_markers = false;
  bool has_bare_values = false;
  bool has_lists = false;
  bool has_objects = false;
  bool too_many_fields = false;

  bool comma_matters = false;  // Some number is like 1,234.
  bool point_matters = false;  // Or like 1.234.
  // Each is the place and text of the first such cell, or empty.
  std::string not_a_number;
  std::string separator_matters;
  std::string day_order_matters;
  std::string nested;

  std::vector<Evidence> elements;
  std::vector<Evidence> fields;
};

// Merges by name, in any letter case.
void merge_fields(std::vector<Evidence>& fields, std::vector<Evidence> later);

// Whether a number that is an identifier would be written back as this text.
bool round_trips(std::string_view text, Word number);

}  // namespace tilesaw
