#pragma once

#include <random>
#include <string>
#include <vector>

#include "aggregate/tile.h"

namespace tilesaw {

// Every function over every type that it takes, plain and grouped.
std::vector<Operation> sample_operations();

std::string describe(const Operation& operation);

// Seeded events in time order, with many ties and awkward values.
class SampleEvents {
 public:
  SampleEvents(const Operation& operation, size_t count, unsigned seed);

  std::vector<Event> events;

 private:
  Column values_;
};

std::unique_ptr<Tile> tile_of(const Operation& operation, std::span<const Event> events);

// A result as its encoding, so that equal results are equal strings.
std::string encoded(const Column& results, size_t row);
std::string result_of(const Tile& tile, const Operation& operation);

}  // namespace tilesaw
