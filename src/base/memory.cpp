#include "base/memory.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstring>
#include <fstream>
#include <limits>
#include <map>
#include <mutex>

#include <arrow/memory_pool.h>
#include <arrow/util/io_util.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"

namespace tilesaw::memory {
namespace {

// For the libraries, and for the pages that are mapped between two looks of the watchdog.
constexpr size_t kHeadroom = size_t{190} << 20;
// Shares of the rest of the limit.
constexpr double kLongLivedShare = 0.3;
constexpr double kHeapShare = 0.6;
constexpr double kHeapAndSlackShare = 0.9;
constexpr double kResidentShare = 0.75;
constexpr double kSlackShare = 0.25;
constexpr double kLibraryShare = 0.4;
constexpr double kRandomAccessShare = 0.1;

// Counting is shared between threads, so for the columns of a row or two it would cost more than all else. The
// watchdog sees these as slack.
constexpr size_t kLargestUncounted = 64;

// Linux allows a process 65,530 mappings, so small arrays may only have so many of them.
constexpr size_t kSmallestMapping = size_t{32} << 10;
constexpr size_t kLargeMapping = size_t{1} << 20;
constexpr size_t kMostSmallMappings = 30'000;
// No job works in less, so a lower limit only makes long-lived data spill sooner.
constexpr size_t kSmallestWorkspace = size_t{96} << 20;

struct Resident {
  double total = 0;
  double anonymous = 0;

  static Resident now() {
    double pages = 0;
    double resident = 0;
    double file_backed = 0;
    std::ifstream("/proc/self/statm") >> pages >> resident >> file_backed;
    return {.total = resident * getpagesize(), .anonymous = (resident - file_backed) * getpagesize()};
  }
};

struct Ledger {
  std::atomic<size_t> limit = 0;  // Zero while there is none.
  std::atomic<int64_t> heap_at_start = 0;
  std::atomic<double> slack = 0;  // What the process holds beyond what it has allocated.
  std::atomic<size_t> mapping_count = 0;
  std::mutex mutex;  // Guards the rest.
  Resident resident_at_start;
  std::filesystem::path spill_folder;
  std::map<const void*, size_t> mappings;
};

Ledger& ledger() {
  static Ledger instance;
  return instance;
}

double workspace() {
  return static_cast<double>(std::max(ledger().limit.load(), kHeadroom + kSmallestWorkspace) - kHeadroom);
}

double heap_growth() {
  return static_cast<double>(arrow::default_memory_pool()->bytes_allocated() - ledger().heap_at_start);
}

bool fits_on_heap(size_t bytes) {
  const double heap = heap_growth() + static_cast<double>(bytes);
  return ledger().limit == 0 ||
         (heap < kHeapShare * workspace() && heap + ledger().slack < kHeapAndSlackShare * workspace());
}

void* map_file(size_t bytes) {
  const int file = open_spill_file();
  // Reserving the blocks makes a full disk an error here instead of a signal later.
  int failure = posix_fallocate(file, 0, static_cast<off_t>(bytes));
  void* data = failure ? MAP_FAILED : mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (!failure && data == MAP_FAILED) failure = errno;
  close(file);
  if (failure) throw DataError("cannot spill to disk: {}", std::strerror(failure));

  const std::scoped_lock lock(ledger().mutex);
  ledger().mappings.emplace(data, bytes);
  ++ledger().mapping_count;
  return data;
}

void measure_and_shed_pages() {
  const std::scoped_lock lock(ledger().mutex);
  const Resident resident = Resident::now();
  ledger().slack = std::max(0.0, resident.anonymous - ledger().resident_at_start.anonymous - heap_growth());
  if (resident.total - ledger().resident_at_start.total < kResidentShare * workspace()) return;
  for (const auto& [data, bytes] : ledger().mappings) release_pages({static_cast<const char*>(data), bytes});
}

void watch(const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any wake;
  // A large limit takes longer to overshoot.
  const auto interval = std::chrono::milliseconds(std::clamp<size_t>(ledger().limit >> 29, 1, 20));
  while (!wake.wait_for(lock, stop, interval, [&] { return stop.stop_requested(); })) {
    measure_and_shed_pages();
    if (ledger().slack > kSlackShare * workspace()) arrow::default_memory_pool()->ReleaseUnused();
  }
}

}  // namespace

Limit::Limit(size_t bytes, std::filesystem::path spill_folder) : bytes_(bytes) {
  const std::scoped_lock lock(ledger().mutex);
  if (ledger().limit.fetch_add(bytes) == 0) {
    ledger().heap_at_start = arrow::default_memory_pool()->bytes_allocated();
    ledger().resident_at_start = Resident::now();
    ledger().slack = 0;
  }
  ledger().spill_folder = std::move(spill_folder);
  watchdog_ = std::jthread(watch);
}

Limit::~Limit() { ledger().limit -= bytes_; }

size_t installed() {
  auto bytes = static_cast<size_t>(arrow::internal::GetTotalMemoryBytes());
  for (const char* path : {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    if (size_t container = 0; std::ifstream(path) >> container) bytes = std::min(bytes, container);
  }
  return bytes;
}

bool has_room() {
  return ledger().limit == 0 ||
         heap_growth() < kLongLivedShare * std::min(workspace(), static_cast<double>(ledger().limit));
}

std::span<const char> mapping_at(const void* address) {
  if (ledger().mapping_count == 0) return {};
  const std::scoped_lock lock(ledger().mutex);
  const auto after = ledger().mappings.upper_bound(address);
  if (after == ledger().mappings.begin()) return {};
  const std::span mapping(static_cast<const char*>(std::prev(after)->first), std::prev(after)->second);
  return std::less<const void*>()(address, mapping.data() + mapping.size()) ? mapping : std::span<const char>();
}

void release_pages(std::span<const char> mapping) {
  // The mapping is shared, so its contents live on in the file.
  madvise(const_cast<char*>(mapping.data()), mapping.size(), MADV_DONTNEED);
}

size_t random_access_bytes() { return static_cast<size_t>(kRandomAccessShare * workspace()); }

size_t library_allowance() { return static_cast<size_t>(kLibraryShare * workspace()); }

std::filesystem::path spill_folder() {
  const std::scoped_lock lock(ledger().mutex);
  return ledger().spill_folder;
}

int open_spill_file() {
  std::string name = spill_folder() / "tilesaw-XXXXXX";
  const int file = mkostemp(name.data(), O_CLOEXEC);
  if (file < 0) throw DataError("cannot spill to {}: {}", spill_folder().string(), std::strerror(errno));
  unlink(name.c_str());
  return file;
}

void* allocate(size_t bytes) {
  if (bytes <= kLargestUncounted) return ::operator new(bytes);
  const size_t smallest = ledger().mapping_count < kMostSmallMappings ? kSmallestMapping : kLargeMapping;
  if (bytes >= smallest && !fits_on_heap(bytes)) {
    if (bytes >= kLargeMapping) measure_and_shed_pages();  // On a busy machine the watchdog may be late.
    return map_file(bytes);
  }
  uint8_t* data = nullptr;
  if (!arrow::default_memory_pool()->Allocate(static_cast<int64_t>(bytes), &data).ok()) throw std::bad_alloc();
  return data;
}

void release(void* data, size_t bytes) noexcept {
  if (bytes <= kLargestUncounted) return ::operator delete(data);
  if (bytes >= kSmallestMapping && ledger().mapping_count > 0) {
    std::unique_lock lock(ledger().mutex);
    if (ledger().mappings.erase(data)) {
      --ledger().mapping_count;
      lock.unlock();
      munmap(data, bytes);
      return;
    }
  }
  arrow::default_memory_pool()->Free(static_cast<uint8_t*>(data), static_cast<int64_t>(bytes));
}

}  // namespace tilesaw::memory
