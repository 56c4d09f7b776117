#pragma once

#include "online/online_source.h"

namespace tilesaw {

// Given events, in their source's types and proven to suit all of its views. Throws DataError, naming the row.
struct CheckedEvents {
  // `may_omit` lets a column that the views use be absent, and so null.
  CheckedEvents(const OnlineSource& source, const GivenRows& given, bool may_omit, bool hashes_contents);

  GivenRows logged;  // The source's columns, and then the others.
  std::vector<std::string> ignored_fields;
  Vector<Instant> times;
  Vector<Word> contents;        // If the source has ids, or they were asked for.
  Vector<Write::Claim> claims;  // If the source has ids.
};

// Keys and ids must keep their spelling.
Strictness strictness_of(const OnlineSource& source, size_t column);

}  // namespace tilesaw
