#include "files/listing.h"

#include <algorithm>
#include <span>

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <arrow/filesystem/filesystem.h>
#include <arrow/util/uri.h>
#include <fnmatch.h>

#include "base/status.h"

namespace tilesaw {
namespace {

using Parts = std::span<const std::string>;

std::vector<std::string> split(const std::string& path) { return absl::StrSplit(path, '/', absl::SkipEmpty()); }

// A pattern that matches a folder matches all within it.
bool matches(Parts pattern, Parts path) {
  if (pattern.empty()) return true;
  if (path.empty()) return false;
  if (pattern[0] == "**") return matches(pattern.subspan(1), path) || matches(pattern, path.subspan(1));
  return (pattern[0] == path[0] || fnmatch(pattern[0].c_str(), path[0].c_str(), 0) == 0) &&
         matches(pattern.subspan(1), path.subspan(1));
}

bool is_hidden(const std::string& name) {
  return name.starts_with('.') || (name.starts_with('_') && !name.contains('='));
}

File describe(const Location& location, const arrow::fs::FileInfo& info, Parts folders) {
  File file{.location = location.at(info.path()),
            .size = static_cast<size_t>(info.size()),
            .modified = info.mtime().time_since_epoch().count()};
  for (const std::string& folder : folders) {
    const size_t equals = folder.find('=');
    if (equals == 0 || equals == std::string::npos) continue;
    file.partitions.emplace_back(arrow::util::UriUnescape(folder.substr(0, equals)),
                                 arrow::util::UriUnescape(folder.substr(equals + 1)));
  }
  return file;
}

}  // namespace

bool covers(const Location& location, const Location& file) {
  const auto parts = [](const Location& place) {
    std::error_code ignored;
    return split(place.is_local
                     ? std::filesystem::weakly_canonical(std::filesystem::absolute(place.path), ignored).string()
                     : place.path);
  };
  return location.is_local == file.is_local && matches(parts(location), parts(file));
}

std::vector<File> list_files(const Location& location) {
  const auto inspect = [&](const std::string& path) {
    return check(location.filesystem->GetFileInfo(path), location.name());
  };
  std::string root = location.path;
  while (root.size() > 1 && root.ends_with('/')) root.pop_back();
  if (const auto info = inspect(root); info.IsFile()) return {describe(location, info, {})};

  // The pattern starts after the longest path that exists, which may itself have brackets in its name.
  std::vector<std::string> pattern;
  while (!inspect(root).IsDirectory()) {
    const std::filesystem::path path(root);
    pattern.insert(pattern.begin(), path.filename());
    if (root == "." || (!location.is_local && !path.has_parent_path())) {
      throw DataError("{}: no such bucket or folder", location.name());
    }
    root = path.has_parent_path() ? path.parent_path().string() : ".";
  }
  if (!pattern.empty() && pattern[0].find_first_of("*?[") == std::string::npos) {
    throw DataError("{}: no such file", location.name());
  }

  arrow::fs::FileSelector selector;
  selector.base_dir = root;
  selector.recursive = pattern.size() != 1 || !location.has_known_format();
  const std::vector<std::string> root_parts = split(root);
  const size_t root_depth = root_parts.size();
  size_t first_partition = root_depth;  // The path may itself end in hive folders.
  while (first_partition > 0 && root_parts[first_partition - 1].contains('=')) --first_partition;
  std::vector<File> files;
  for (const auto& info : check(location.filesystem->GetFileInfo(selector), location.name())) {
    const std::vector<std::string> parts = split(info.path());
    const Parts below = Parts(parts).subspan(root_depth);
    if (!info.IsFile() || std::ranges::any_of(below, is_hidden) || !matches(pattern, below)) continue;
    files.push_back(
        describe(location, info, Parts(parts).subspan(first_partition, parts.size() - 1 - first_partition)));
  }
  if (files.empty()) throw DataError("{}: no file matches", location.name());
  std::ranges::sort(files, {}, [](const File& file) -> const std::string& { return file.location.path; });

  for (const File& file : files) {
    if (file.location.format() == files[0].location.format()) continue;
    throw DataError("{} and {} differ in format; narrow the path with a pattern such as *.parquet",
                    files[0].location.name(), file.location.name());
  }
  return files;
}

}  // namespace tilesaw
