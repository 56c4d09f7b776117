#pragma once

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include "online/ingestion.h"

namespace tilesaw {

// What docs/http.md lists. Thread-safe.
class Metrics {
 public:
  explicit Metrics(const Definitions& definitions);

  prometheus::Histogram& latency_of(std::string_view endpoint);
  void count_refusal(int status);
  void count_events(const std::string& source, const Ingested& events);
  void count_rejected(const std::string& source, size_t events);
  void count_unavailable(const std::string& service, size_t values);

  // In Prometheus' text format.
  std::string report(const Epoch& epoch);

 private:
  prometheus::Registry registry_;
  prometheus::Family<prometheus::Histogram>& latency_;
  prometheus::Family<prometheus::Counter>& refusals_;
  prometheus::Family<prometheus::Counter>& events_;
  prometheus::Family<prometheus::Counter>& unavailable_;
  prometheus::Family<prometheus::Gauge>& freshness_;
  prometheus::Family<prometheus::Gauge>& compaction_age_;
};

}  // namespace tilesaw
