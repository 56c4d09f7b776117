#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// What a column's name says about it.
namespace tilesaw::column_names {

enum class Likelihood : uint8_t { kUnlikely, kUnknown, kLikely, kCertain };

// That it has the time of an event, rather than of a birth or an expiry.
Likelihood of_event_time(std::string_view name);
// That it says whose event it is. A bare `id` is the event's own.
Likelihood of_key(std::string_view name);
// Whether its numbers are codes or positions, such as zip codes and latitudes, of which a sum means nothing.
bool is_label(std::string_view name);

// Its words in lower case, joined by underscores. It may be empty.
std::string to_identifier(std::string_view name);

}  // namespace tilesaw::column_names
