#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace tilesaw {

// Equal but for letter case, in any alphabet.
bool same_name(std::string_view a, std::string_view b);

// The position of `name`. An exact match wins over one in another letter case.
template <class Items, class NameOf = std::identity>
std::optional<size_t> find_name(const Items& items, std::string_view name, NameOf name_of = {}) {
  auto found = std::ranges::find(items, name, name_of);
  if (found == items.end()) {
    found = std::ranges::find_if(items, [&](std::string_view other) { return same_name(name, other); }, name_of);
  }
  return found == items.end() ? std::nullopt : std::optional<size_t>(found - items.begin());
}

// The message for a name that is not among `valid`, with the nearest that is. `what` is a noun such as "column".
std::string unknown_name(std::string_view what, std::string_view name, std::span<const std::string> valid);

// Some of the names, quoted, or "none".
std::string list_names(std::span<const std::string> names);

// A user's value as a message shows it: quoted, shortened, with control characters escaped.
std::string quote(std::string_view value);

}  // namespace tilesaw
