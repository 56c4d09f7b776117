#include "base/printable.h"

#include <algorithm>
#include <array>

#include <fmt/format.h>
#include <utf8proc.h>

namespace tilesaw {
namespace {

constexpr utf8proc_int32_t kReplacement = 0xFFFD;

bool is_unprintable(utf8proc_int32_t letter) {
  constexpr std::array kCategories = {UTF8PROC_CATEGORY_CC, UTF8PROC_CATEGORY_CF, UTF8PROC_CATEGORY_ZL,
                                      UTF8PROC_CATEGORY_ZP};
  return letter <= 0xFFFF && std::ranges::contains(kCategories, utf8proc_category(letter));
}

}  // namespace

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    utf8proc_int32_t letter = 0;
    const auto size = utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &letter);
    if (size < 0 || is_unprintable(letter)) {
      shown += fmt::format("\\u{:04x}", size < 0 ? kReplacement : letter);
    } else {
      shown += text.substr(0, size);
    }
    text.remove_prefix(size < 0 ? 1 : size);
  }
  return shown;
}

}  // namespace tilesaw
