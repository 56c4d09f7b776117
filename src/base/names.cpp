#include "base/names.h"

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <numeric>
#include <ranges>
#include <vector>

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <fmt/ranges.h>
#include <utf8proc.h>

#include "base/printable.h"

namespace tilesaw {
namespace {

constexpr size_t kMostShown = 80;
constexpr size_t kMostListed = 12;

bool is_ascii(std::string_view text) { return std::ranges::all_of(text, absl::ascii_isascii); }

std::string fold_case(std::string_view text) {
  uint8_t* folded = nullptr;
  const auto size = utf8proc_map(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &folded,
                                 static_cast<utf8proc_option_t>(UTF8PROC_CASEFOLD | UTF8PROC_COMPOSE));
  const std::unique_ptr<uint8_t, void (*)(void*)> owner(folded, std::free);
  return size < 0 ? std::string(text) : std::string(reinterpret_cast<const char*>(folded), size);
}

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replace = diagonal + (absl::ascii_tolower(letter) != absl::ascii_tolower(b[j - 1]));
      diagonal = row[j];
      row[j] = std::min({replace, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

bool same_name(std::string_view a, std::string_view b) {
  return absl::EqualsIgnoreCase(a, b) || (!is_ascii(a) && !is_ascii(b) && fold_case(a) == fold_case(b));
}

std::string unknown_name(std::string_view what, std::string_view name, std::span<const std::string> valid) {
  std::string message = fmt::format("unknown {} {}", what, quote(name));
  if (valid.empty()) return message + "; there are none";
  const auto nearest = std::ranges::min_element(valid, {}, [&](std::string_view other) {
    return edit_distance(name.substr(0, kMostShown), other.substr(0, kMostShown));
  });
  message += fmt::format("; the nearest is {}", quote(*nearest));
  if (valid.size() > 1 && valid.size() <= kMostListed) message += fmt::format(" (of {})", fmt::join(valid, ", "));
  return message;
}

std::string list_names(std::span<const std::string> names) {
  const auto shown = names | std::views::take(kMostListed) | std::views::transform(quote);
  return names.empty() ? "none" : fmt::format("{}{}", fmt::join(shown, ", "), names.size() > kMostListed ? "..." : "");
}

std::string quote(std::string_view value) {
  size_t shown = std::min(value.size(), kMostShown);
  while (shown > 0 && shown < value.size() && (value[shown] & 0xC0) == 0x80) --shown;  // Not inside a character.
  return fmt::format("'{}{}'", printable(absl::Utf8SafeCHexEscape(value.substr(0, shown))),
                     shown < value.size() ? "..." : "");
}

}  // namespace tilesaw
