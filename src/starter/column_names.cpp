#include "starter/column_names.h"

#include <algorithm>
#include <vector>

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

namespace tilesaw::column_names {
namespace {

constexpr std::string_view kEventTimes = "ts timestamp time datetime event_time event_timestamp event_ts created_at";
constexpr std::string_view kTimeWords = "ts timestamp time datetime date day dt at created epoch when";
constexpr std::string_view kOtherTimeWords =
    "birth birthday birthdate dob born expiry expires expiration due signup "
    "registered joined updated modified ingested loaded deleted";
constexpr std::string_view kOwners =
    "user username customer client account member card merchant seller buyer device "
    "sensor host driver player patient email shop store product item sku";
constexpr std::string_view kIdWords = "id key uuid guid userid";
constexpr std::string_view kEventWords = "event row record transaction txn request message";
constexpr std::string_view kLabelWords =
    "zip zipcode postcode code phone year month day hour minute weekday lat lon "
    "lng latitude longitude index no number version port status type";

std::vector<std::string> words_of(std::string_view name) { return absl::StrSplit(to_identifier(name), '_'); }

bool is_among(std::string_view word, std::string_view list) {
  const std::vector<std::string_view> words = absl::StrSplit(list, ' ');
  return std::ranges::contains(words, word);
}

bool has_any(std::string_view name, std::string_view list) {
  return std::ranges::any_of(words_of(name), [&](const std::string& word) { return is_among(word, list); });
}

}  // namespace

Likelihood of_event_time(std::string_view name) {
  if (is_among(to_identifier(name), kEventTimes)) return Likelihood::kCertain;
  if (has_any(name, kOtherTimeWords)) return Likelihood::kUnlikely;
  return has_any(name, kTimeWords) ? Likelihood::kLikely : Likelihood::kUnknown;
}

Likelihood of_key(std::string_view name) {
  std::vector<std::string> words = words_of(name);
  if (is_among(words.back(), kOwners)) return Likelihood::kCertain;
  if (!is_among(words.back(), kIdWords)) return Likelihood::kUnknown;
  if (words.size() == 1) return words[0] == "id" ? Likelihood::kUnlikely : Likelihood::kLikely;
  words.pop_back();
  if (is_among(words.back(), kEventWords)) return Likelihood::kUnlikely;
  return is_among(words.back(), kOwners) ? Likelihood::kCertain : Likelihood::kLikely;
}

bool is_label(std::string_view name) {
  return is_among(words_of(name).back(), kLabelWords) || of_key(name) != Likelihood::kUnknown;
}

std::string to_identifier(std::string_view name) {
  std::string identifier;
  for (char before = 0; const char letter : name) {
    const auto is_in_word = [](char c) { return absl::ascii_isalnum(c) || !absl::ascii_isascii(c); };
    const bool starts_word = !is_in_word(before) || (absl::ascii_islower(before) && absl::ascii_isupper(letter));
    if (is_in_word(letter) && starts_word && !identifier.empty()) identifier += '_';
    if (is_in_word(letter)) identifier += absl::ascii_tolower(letter);
    before = letter;
  }
  return identifier;
}

}  // namespace tilesaw::column_names
