#include "skew/reports.h"
#include "text/json_writer.h"
#include "time/calendar.h"

namespace tilesaw {
namespace {

void write_count(JsonWriter& json, std::string_view name, size_t count) {
  json.key(name).integer(static_cast<int64_t>(count));
}

void write_example(JsonWriter& json, const Findings::Example& example) {
  const auto embed = [&](std::string_view name, const std::string& text) {
    json.key(name).value([&](int64_t /*row*/, ByteBuffer& out) { out.append(text); }, 0);
  };
  embed("inputs", example.inputs);
  json.key("at").text(format_instant(example.at));
  embed("served", example.served);
  embed("backfilled", example.backfilled);
  json.key("cause").text(Findings::kCauses[example.cause]);
}

void write_feature(JsonWriter& json, const Findings::Feature& feature) {
  write_count(json, "compared", feature.compared);
  write_count(json, "unavailable", feature.unavailable);
  write_count(json, "approximate", feature.approximate);
  write_count(json, "mismatches", feature.mismatches());
  json.key("causes").object([&] {
    for (size_t cause = 0; cause < Findings::kCauses.size(); ++cause) {
      if (feature.by_cause[cause]) write_count(json, Findings::kCauses[cause], feature.by_cause[cause]);
    }
  });
  json.key("examples").list_of(feature.examples, [&](const auto& example) {
    json.object([&] { write_example(json, example); });
  });
  json.key("plain_backfill").object([&] {
    write_count(json, "differences", feature.plain_differences);
    if (feature.plain_numbers == 0) return;
    json.key("mean_error").number(feature.plain_mean_error());
    json.key("greatest_error").number(feature.plain_greatest_error);
  });
}

void write_service(JsonWriter& json, const Findings::Service& service) {
  write_count(json, "vectors", service.total.vectors);
  write_count(json, "mismatched", service.total.mismatched);
  write_count(json, "off_in_plain_backfill", service.total.plain_differs);
  json.key("features").object([&] {
    for (const Findings::Feature& feature : service.features)
      json.key(feature.name).object([&] { write_feature(json, feature); });
  });
}

}  // namespace

std::string findings_as_json(const Findings& findings) {
  ByteBuffer out;
  JsonWriter json(out);
  json.object([&] {
    json.key("passed").flag(findings.passes());
    json.key("threshold").number(findings.threshold);
    json.key("services").object([&] {
      for (const auto& [name, service] : findings.services)
        json.key(name).object([&] { write_service(json, service); });
    });
    json.key("notes").list_of(findings.notes, [&](const std::string& note) { json.text(note); });
  });
  return std::string(out.view());
}

}  // namespace tilesaw
