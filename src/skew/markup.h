#pragma once

#include <string>

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

namespace tilesaw {

// HTML that is built from a literal pattern and from values, which can only ever be text or other markup.
class Markup {
 public:
  Markup() = default;
  template <size_t Size, class... Values>
  explicit Markup(const char (&pattern)[Size], const Values&... values) {  // NOLINT(*-avoid-c-arrays)
    add(pattern, values...);
  }

  template <size_t Size, class... Values>
  void add(const char (&pattern)[Size], const Values&... values) {  // NOLINT(*-avoid-c-arrays)
    fmt::format_to(std::back_inserter(html_), fmt::runtime(pattern), safe(values)...);
  }

  const std::string& html() const { return html_; }

 private:
  template <class Value>
  static auto safe(const Value& value) {
    if constexpr (std::is_same_v<Value, Markup>) {
      return value.html_;
    } else if constexpr (std::is_arithmetic_v<Value>) {
      return value;
    } else {
      return absl::StrReplaceAll(value,
                                 {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}});
    }
  }

  std::string html_;
};

}  // namespace tilesaw
