#pragma once

#include <filesystem>
#include <functional>
#include <string>

namespace tilesaw {

// What a job may use. Zero or empty means the default.
struct Resources {
  static constexpr size_t kMostThreads = 1024;

  size_t threads = 0;                  // Every core.
  size_t memory_limit = 0;             // Bytes. Most of the machine's.
  std::filesystem::path spill_folder;  // The temporary folder.

  // Runs `job(memory_limit)` within these. See run_job for `keep_going`.
  void run(const std::function<void(size_t)>& job, const std::function<bool()>& keep_going) const;
};

// Reads 2GB, 1.5GiB, 500M or a number of bytes. Throws DefinitionError.
size_t parse_bytes(const std::string& text);

}  // namespace tilesaw
