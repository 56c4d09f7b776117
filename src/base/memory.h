#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <new>
#include <span>
#include <thread>
#include <vector>

namespace tilesaw {
namespace memory {

// While one exists, the process grows by at most `bytes`; the limits of concurrent jobs add up. Long-lived data asks
// `has_room` and spills. Working arrays that do not fit are backed by files, whose pages are released as needed.
class Limit {
 public:
  Limit(size_t bytes, std::filesystem::path spill_folder);
  ~Limit();
  Limit(const Limit&) = delete;
  Limit& operator=(const Limit&) = delete;

 private:
  size_t bytes_;
  std::jthread watchdog_;
};

// The machine's memory, or the container's if that is less.
size_t installed();

// Whether data that will be needed much later may stay in memory.
bool has_room();

// The file-backed array that holds this address, or nothing if it is in memory.
std::span<const char> mapping_at(const void* address);

// Lets go of such an array's pages now. One read maps many, so scattered reads can outrun the watchdog.
void release_pages(std::span<const char> mapping);

// How much of such an array can be visited in random order without thrashing.
size_t random_access_bytes();

// What a library that manages its own memory may use.
size_t library_allowance();

std::filesystem::path spill_folder();

// A descriptor for a new file in the spill folder. It has no name, so nothing outlives the process.
int open_spill_file();

void* allocate(size_t bytes);
void release(void* data, size_t bytes) noexcept;

// Counts against the limit, and leaves numbers uninitialized.
template <class T>
struct Allocator {
  using value_type = T;

  Allocator() = default;
  template <class U>
  Allocator(const Allocator<U>& /*other*/) {}

  T* allocate(size_t count) { return static_cast<T*>(memory::allocate(count * sizeof(T))); }
  void deallocate(T* data, size_t count) noexcept { release(data, count * sizeof(T)); }
  template <class U>
  void construct(U* place) {
    new (place) U;
  }
  bool operator==(const Allocator&) const = default;
};

}  // namespace memory

// For anything that grows with the data. `Vector<int>(n)` is uninitialized; `Vector<int>(n, 0)` is zeroed.
template <class T>
using Vector = std::vector<T, memory::Allocator<T>>;

// A position within one batch or partition.
using Row = uint32_t;

}  // namespace tilesaw
