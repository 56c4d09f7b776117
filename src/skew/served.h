#pragma once

#include <arrow/type_fwd.h>

#include "files/location.h"
#include "plan/plan.h"

// The files of served vectors. docs/formats.md describes them.
namespace tilesaw::served {

inline constexpr const char* kAt = "__at";
inline constexpr const char* kServedAt = "__served_at";
inline constexpr const char* kLeadingEdge = "__leading_edge";
inline constexpr const char* kGeneration = "__generation";
inline constexpr const char* kCompactedAt = "__compacted_at";

// Each source has these.
inline constexpr const char* kCutoff = "cutoff";
inline constexpr const char* kCompactedEvents = "compacted_events";
inline constexpr const char* kSeam = "seam";
inline constexpr const char* kEntry = "entry";
inline constexpr const char* kRow = "row";
std::string column_of(const SourceDefinition& source, std::string_view fact);

// `given`, or the default.
Location folder(const Definitions& definitions, const std::string& given);

// What the vectors of one file share.
struct Header {
  static Header of(const Definitions& definitions, const Service& service,
                   const std::function<const View&(size_t join)>& view_of);

  std::string service;
  std::map<std::string, std::string> meanings;  // By feature: a hash of all that decides its values.

  auto operator<=>(const Header&) const = default;
};

struct Vectors {
  Header header;
  std::shared_ptr<arrow::Table> table;
};

// It appears whole or not at all, and replaces any file of that name.
void write(const Location& file, const Vectors& vectors);
// Throws DataError.
Vectors read(const Location& file);

// A column of integers or times. Nulls, and all of a column that is missing, are `absent`.
Vector<Word> words_of(const arrow::Table& table, const std::string& column, Word absent);

}  // namespace tilesaw::served
