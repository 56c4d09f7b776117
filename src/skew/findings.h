#pragma once

#include <array>
#include <map>
#include <numeric>
#include <string>
#include <vector>

#include "time/instant.h"

namespace tilesaw {

// What a check has found.
struct Findings {
  enum Cause : uint8_t { kLateData, kHealedHistory, kChangedDefinition, kUnexplained };
  static constexpr std::array<const char*, 4> kCauses = {"late data", "healed history", "changed definition",
                                                         "unexplained"};
  static constexpr size_t kExamplesPerCause = 3;

  // The inputs and values are JSON.
  struct Example {
    std::string inputs;
    Instant at = 0;
    std::string served;
    std::string backfilled;
    Cause cause = kUnexplained;
  };

  // Some of the numbers that were served, beside those of a backfill.
  struct Points {
    static constexpr size_t kMost = 150;

    // Keeps every so many, so that they stay spread over all.
    void add(double served, double backfilled);

    std::vector<std::pair<double, double>> kept;
    size_t offered = 0;
    size_t stride = 1;
  };

  struct Feature {
    size_t mismatches() const { return std::reduce(by_cause.begin(), by_cause.end()); }
    double share(size_t count) const {
      return compared ? static_cast<double>(count) / static_cast<double>(compared) : 0;
    }

    double plain_mean_error() const { return plain_total_error / static_cast<double>(plain_numbers); }
    // Those that it has, with their counts if they are several.
    std::string causes() const;

    std::string name;
    size_t compared = 0;
    size_t unavailable = 0;
    size_t approximate = 0;  // They differ, as approx_top_k may, and are not among the compared.
    std::array<size_t, kCauses.size()> by_cause{};
    std::vector<Example> examples;

    size_t plain_differences = 0;
    size_t plain_numbers =
        0;  // The differences that are between finite numbers, with the sum and greatest of their sizes.
    double plain_total_error = 0;
    double plain_greatest_error = 0;

    Points agreeing;
    Points mismatched;
    Points plain;
  };

  // Counts of vectors.
  struct Period {
    size_t vectors = 0;
    size_t mismatched = 0;
    size_t plain_differs = 0;

    void add(const Period& other);
  };

  struct Service {
    static constexpr size_t kMostPeriods = 80;

    Feature& feature(const std::string& name);
    void count(Instant served_at, const Period& vector);

    std::vector<Feature> features;
    Period total;
    Duration period_length = kMillisecond;  // It doubles as need be.
    std::map<Instant, Period> periods;
  };

  bool exceeds(const Feature& feature) const { return feature.share(feature.mismatches()) > threshold; }
  bool passes() const;
  // One sentence.
  std::string verdict() const;

  double threshold = 0;  // The share of a feature's values that may mismatch.
  std::map<std::string, Service> services;
  std::vector<std::string> notes;  // What could not be checked.
};

}  // namespace tilesaw
