#pragma once

#include "store/store.h"

namespace tilesaw {

// The steps by which bytes leave a store for good. Each may be taken again after a crash.
class ErasableStore : public Store {
 public:
  using Replacements = std::map<LogPosition, std::string>;

  // Every store that can be opened is one.
  static ErasableStore& of(Store& store) { return dynamic_cast<ErasableStore&>(store); }

  // Gives entries other bytes and no duplicates, each at once. Those that have been trimmed are passed over.
  virtual void replace_entries(std::string_view source, const Replacements& entries) = 0;

  // Destroys the bytes of what has been replaced or trimmed: entries, and generations before the current one. It
  // changes the logs' stamps, so that no reader goes on with what it has made of them.
  virtual void purge() = 0;
};

}  // namespace tilesaw
