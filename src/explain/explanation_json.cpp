#include "explain/explanation_json.h"

#include <span>

#include "base/printable.h"
#include "explain/wording.h"
#include "time/calendar.h"

namespace tilesaw {
namespace {

void write_json(const JsonText& text, JsonWriter& json) {
  json.value([&](int64_t /*row*/, ByteBuffer& out) { out.append(text); }, 0);
}

void write_optional(std::string_view text, JsonWriter& json) { text.empty() ? json.null() : json.text(text); }

void write_time(std::optional<Instant> time, JsonWriter& json) {
  time ? json.text(format_instant(*time)) : json.null();
}

void write_inputs(std::span<const Explanation::Input> inputs, JsonWriter& json) {
  json.object([&] {
    for (const auto& [name, value] : inputs) write_json(value, json.key(name));
  });
}

void write_value(const Explanation::Value& value, JsonWriter& json) {
  write_json(value.json, json.key("value"));
  write_optional(value.unavailable, json.key("unavailable"));
}

void write_span(Explanation::Span span, Closed closed, JsonWriter& json) {
  const auto [start, end] = span.ends(closed);
  write_time(start, json.key("start"));
  write_time(end, json.key("end"));
}

void write_event(const Explanation::Event& event, JsonWriter& json) {
  write_time(event.time, json.key("time"));
  if (!event.value.empty()) write_json(event.value, json.key("value"));
  if (!event.bucket.empty()) write_json(event.bucket, json.key("bucket"));
  if (!event.arrival) return;
  write_time(event.arrival, json.key("arrival"));
  json.key("arrived").flag(event.had_arrived);
}

void write_contents(const Explanation::Contents& contents, JsonWriter& json) {
  const Closed closed = contents.window.closed;
  write_window(contents.window, json);
  write_span(contents.span, closed, json);
  write_json(contents.value, json.key("value"));
  json.key("tiles").list_of(contents.tiles, [&](const Explanation::Tile& tile) {
    json.object([&] {
      json.key("from").text(tile.is_compacted ? "compaction" : "stream");
      write_span(tile.span, closed, json);
      write_value(tile.value, json);
    });
  });
  json.key("more_tiles").integer(contents.more_tiles);
  json.key("events").list_of(contents.events,
                             [&](const Explanation::Event& event) { json.object([&] { write_event(event, json); }); });
  json.key("more_events").integer(contents.more_events);
  json.key("not_arrived").integer(contents.not_arrived);
}

void write_aggregation(const Explanation::Aggregation& aggregation, JsonWriter& json) {
  json.key("view").text(aggregation.view);
  json.key("source").text(aggregation.source);
  write_inputs(aggregation.key, json.key("key"));
  json.key("operation").text(aggregation.operation);
  write_optional(aggregation.input_column, json.key("input_column"));
  write_optional(aggregation.bucket_column, json.key("bucket_column"));
  json.key("select").list_of(aggregation.select, [&](const Explanation::Sql& entry) {
    json.object([&] {
      json.key("name").text(entry.name);
      json.key("sql").text(entry.text);
    });
  });
  write_optional(aggregation.where, json.key("where"));
  json.key("leading_edge").object([&] {
    json.key("kind").text(spell(aggregation.edge.kind));
    write_time(aggregation.edge.time, json.key("time"));
    json.key("reason").text(aggregation.edge.reason);
  });
  if (const auto& stored = aggregation.stored) {
    json.key("store").object([&] {
      write_stored(*stored, json);
      json.key("edges").list_of(stored->edges, [&](Instant edge) { write_time(edge, json); });
    });
  }
  json.key("windows").list_of(aggregation.windows, [&](const Explanation::Contents& contents) {
    json.object([&] { write_contents(contents, json); });
  });
}

void write_feature(const Explanation::Feature& feature, JsonWriter& json) {
  json.key("feature").text(feature.name);
  json.key("type").text(feature.type);
  write_value(feature.value, json);
  feature.aggregation ? write_aggregation(*feature.aggregation, json) : json.key("sql").text(feature.sql);
}

}  // namespace

void write_window(const Window& window, JsonWriter& json) {
  json.key("kind").text(spell(window.kind));
  json.key("length").text(window.length ? spell_duration(*window.length) : "lifetime");
  write_optional(window.kind == WindowKind::kSliding ? "" : spell_duration(window.hop), json.key("hop"));
  write_optional(window.offset ? spell_duration(window.offset) : "", json.key("offset"));
  json.key("closed").text(window.closed == Closed::kLeft ? "left" : "right");
}

void write_stored(const Explanation::Stored& stored, JsonWriter& json) {
  write_time(stored.compacted_at, json.key("compacted_at"));
  write_time(stored.cutoff, json.key("cutoff"));
  write_time(stored.horizon, json.key("horizon"));
  write_time(stored.caught_up, json.key("caught_up"));
}

std::string to_json(const Explanation& explanation) {
  ByteBuffer text;
  JsonWriter json(text);
  json.object([&] {
    json.key("service").text(explanation.service);
    write_time(explanation.at, json.key("at"));
    write_inputs(explanation.inputs, json.key("inputs"));
    json.key("from").text(explanation.is_from_history ? "history" : "store");
    write_optional(explanation.why_history, json.key("why_history"));
    write_feature(explanation.features[0], json);
    json.key("uses").list_of(std::span(explanation.features).subspan(1), [&](const Explanation::Feature& feature) {
      json.object([&] { write_feature(feature, json); });
    });
  });
  return printable(text.view());
}

}  // namespace tilesaw
