#pragma once

#include <cstddef>
#include <stdexcept>
#include <utility>

#include <fmt/format.h>

namespace tilesaw {

// A failure that the user can act on. Any other exception is a fault in tilesaw.
class Error : public std::runtime_error {
 public:
  template <class... Args>
  explicit Error(fmt::format_string<Args...> message, Args&&... args)
      : std::runtime_error(fmt::format(message, std::forward<Args>(args)...)) {}
};

// The definitions or the options are wrong.
class DefinitionError : public Error {
  using Error::Error;
};

// The data is wrong, or cannot be read or written.
class DataError : public Error {
  using Error::Error;
};

// One row of a batch is wrong. Whoever knows where the batch came from turns this into a DataError.
class RowError : public DataError {
 public:
  template <class... Args>
  RowError(size_t row, fmt::format_string<Args...> message, Args&&... args)
      : DataError(message, std::forward<Args>(args)...), row_(row) {}

  size_t row() const { return row_; }

 private:
  size_t row_;
};

class Cancelled : public Error {
 public:
  Cancelled() : Error("interrupted") {}
};

}  // namespace tilesaw
