// A zone that the system lacks, as a small container lacks all, comes from the copy that is installed with tilesaw.

#include <absl/time/internal/cctz/include/cctz/zone_info_source.h>

#include "files/libraries.h"

namespace absl::time_internal::cctz_extension {
namespace {

using Zone = std::unique_ptr<cctz::ZoneInfoSource>;

Zone open_zone(const std::string& name, const std::function<Zone(const std::string&)>& open_file) {
  if (Zone zone = open_file(name)) return zone;
  return open_file(tilesaw::library_folder() / "zoneinfo" / name);
}

}  // namespace

// Abseil takes this in place of its own.
[[gnu::visibility("default")]] ZoneInfoSourceFactory zone_info_source_factory = open_zone;

}  // namespace absl::time_internal::cctz_extension
