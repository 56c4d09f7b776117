#pragma once

#include <string_view>
#include <utility>

#include <arrow/result.h>
#include <arrow/status.h>

#include "base/error.h"

namespace tilesaw {

// Turns Arrow's failures into exceptions. `subject` is what the user knows the thing by, such as a file's name.
inline void check(const arrow::Status& status, std::string_view subject = {}) {
  if (!status.ok()) throw DataError("{}{}{}", subject, subject.empty() ? "" : ": ", status.message());
}

template <class T>
T check(arrow::Result<T> result, std::string_view subject = {}) {
  check(result.status(), subject);
  return std::move(result).ValueUnsafe();
}

}  // namespace tilesaw
