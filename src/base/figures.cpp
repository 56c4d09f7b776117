#include "base/figures.h"

#include <absl/strings/numbers.h>

#include "base/error.h"
#include "base/names.h"

namespace tilesaw {

std::optional<double> parse_share(std::string_view text) {
  const bool is_percent = text.ends_with('%');
  double share = 0;
  if (!absl::SimpleAtod(text.substr(0, text.size() - is_percent), &share)) return std::nullopt;
  if (is_percent) share /= 100;
  return share >= 0 && share <= 1 ? std::optional(share) : std::nullopt;
}

double parse_share(std::string_view text, std::string_view what) {
  if (const auto share = parse_share(text)) return *share;
  throw DefinitionError("{}: {} is not a share, such as 5% or 0.05", what, quote(text));
}

std::string format_share(double share) { return fmt::format("{:.3g}%", 100 * share); }

std::string format_count(size_t count) { return fmt::format("{}", fmt::group_digits(count)); }

}  // namespace tilesaw
