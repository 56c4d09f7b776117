#pragma once

#include "server/http.h"

namespace tilesaw {

// Who may ask for what. No message holds a key.
class Access {
 public:
  enum class Right : uint8_t { kNone, kRead, kWrite };

  // From TILESAW_READ_KEYS and TILESAW_WRITE_KEYS. Throws DefinitionError.
  static Access from_environment();

  bool has_read_keys() const { return !read_keys_.empty(); }

  // Throws HttpError.
  void require(const HttpRequest& request, Right right) const;

 private:
  std::vector<std::string> read_keys_;
  std::vector<std::string> write_keys_;
};

}  // namespace tilesaw
