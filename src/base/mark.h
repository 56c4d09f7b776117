#pragma once

#include <string>

#include "base/error.h"

namespace tilesaw {

// A place in the definitions, such as "features.yaml:12" or "view 'spend'".
struct Mark {
  std::string place;

  template <class... Args>
  [[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) const {
    throw DefinitionError("{}: {}", place, fmt::format(message, std::forward<Args>(args)...));
  }

  // Runs `action`, and gives this place for any mistake in the definitions that it finds.
  template <class Action>
  auto blame(Action action) const {
    try {
      return action();
    } catch (const DefinitionError& error) {
      fail("{}", error.what());
    }
  }
};

// Text from the definitions. Empty if it was not given.
struct Marked {
  std::string text;
  Mark mark;

  explicit operator bool() const { return !text.empty(); }
};

// A name, and the SQL, type or column that it stands for.
struct Named {
  std::string name;
  Marked value;
};

}  // namespace tilesaw
