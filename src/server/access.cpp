#include "server/access.h"

#include <cstdlib>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>

namespace tilesaw {
namespace {

constexpr size_t kShortestKey = 16;

std::vector<std::string> keys_in(const char* variable) {
  const char* const text = std::getenv(variable);
  std::vector<std::string> keys = absl::StrSplit(text ? text : "", ',', absl::SkipWhitespace());
  for (std::string& key : keys) {
    absl::StripAsciiWhitespace(&key);
    if (key.size() < kShortestKey) {
      throw DefinitionError("{}: a key needs at least {} characters", variable, kShortestKey);
    }
  }
  return keys;
}

// Takes as long wherever the keys differ.
bool holds(const std::vector<std::string>& keys, std::string_view given) {
  bool found = false;
  for (const std::string& key : keys) {
    size_t difference = key.size() ^ given.size();
    for (size_t i = 0; i < given.size(); ++i) difference |= static_cast<uint8_t>(given[i] ^ key[i % key.size()]);
    found |= difference == 0;
  }
  return found;
}

std::string_view key_of(const HttpRequest& request) {
  const std::string_view authorization = request.header("Authorization");
  for (const std::string_view scheme : {"Bearer ", "Tecton-key "}) {
    if (absl::StartsWithIgnoreCase(authorization, scheme)) {
      return absl::StripAsciiWhitespace(authorization.substr(scheme.size()));
    }
  }
  return {};
}

bool names_loopback(std::string_view host) {
  if (host.starts_with('[')) return host.starts_with("[::1]");
  host = host.substr(0, host.find(':'));
  return host.empty() || absl::EqualsIgnoreCase(host, "localhost") ||
         (host.starts_with("127.") && host.find_first_not_of("0123456789.") == std::string_view::npos);
}

bool is_from_another_site(const HttpRequest& request) {
  const std::string_view site = request.header("Sec-Fetch-Site");
  if (site == "cross-site" || site == "same-site") return true;
  const std::string_view origin = request.header("Origin");
  const size_t scheme_end = origin.find("://");
  return !origin.empty() && (scheme_end == std::string_view::npos ||
                             !absl::EqualsIgnoreCase(origin.substr(scheme_end + 3), request.header("Host")));
}

}  // namespace

Access Access::from_environment() {
  Access access;
  access.read_keys_ = keys_in("TILESAW_READ_KEYS");
  access.write_keys_ = keys_in("TILESAW_WRITE_KEYS");
  if (std::ranges::find_first_of(access.read_keys_, access.write_keys_) != access.read_keys_.end()) {
    throw DefinitionError("TILESAW_READ_KEYS and TILESAW_WRITE_KEYS must not share a key");
  }
  return access;
}

void Access::require(const HttpRequest& request, Right right) const {
  if (is_from_another_site(request)) throw HttpError(403, "requests from web pages of another origin are refused");
  if (read_keys_.empty() && write_keys_.empty()) {
    // A page's own name can be made to point at loopback, and its requests then have the right origin.
    if (!names_loopback(request.header("Host"))) throw HttpError(403, "without API keys, Host must be a loopback name");
    return;
  }
  if (right == Right::kNone) return;
  const bool may_read = holds(read_keys_, key_of(request));
  const bool may_write = holds(write_keys_, key_of(request));
  if (!may_read && !may_write) throw HttpError(401, "a valid API key is needed, as `Authorization: Bearer KEY`");
  if (right == Right::kRead && !may_read) throw HttpError(403, "this needs a read key");
  if (right == Right::kWrite && !may_write) throw HttpError(403, "this needs a write key");
}

}  // namespace tilesaw
