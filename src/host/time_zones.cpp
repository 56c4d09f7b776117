// A zone that the system lacks, as a small container lacks all, comes from the copy that is installed with tilesaw.

#include <absl/time/internal/cctz/include/cctz/zone_info_source.h>

#include "files/libraries.h"

namespace absl::time_internal::cctz_extension {

// Abseil takes this in place of its own.
[[gnu::visibility("default")]] ZoneInfoSourceFactory zone_info_source_factory = [](const std::string& name,
                                                                                   const auto& open) {
  auto zone = open(name);
  return zone ? std::move(zone) : open(tilesaw::library_folder() / "zoneinfo" / name);
};

}  // namespace absl::time_internal::cctz_extension
