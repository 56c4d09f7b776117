#pragma once

#include <string>
#include <utility>
#include <vector>

#include "files/location.h"

namespace tilesaw {

struct File {
  Location location;
  size_t size = 0;
  int64_t modified = 0;                                         // Only to compare.
  std::vector<std::pair<std::string, std::string>> partitions;  // From hive folders such as day=2024-07-29.
};

// The files at a path: a file, a folder, or a pattern with *, ?, [...] and **. They are sorted, of one format, and at
// least one. Within folders, names that start with . or _ are passed over.
std::vector<File> list_files(const Location& location);

// Whether `list_files(location)` would find the file, if it existed.
bool covers(const Location& location, const Location& file);

}  // namespace tilesaw
