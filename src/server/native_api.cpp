#include "server/native_api.h"

#include <ranges>

#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/table.h>
#include <arrow/util/byte_size.h>
#include <arrow/util/uri.h>

#include "base/names.h"
#include "base/status.h"
#include "server/http_server.h"
#include "text/json_lines.h"
#include "text/json_writer.h"
#include "value/ipc.h"

namespace tilesaw::native_api {
namespace {

constexpr std::string_view kArrowType = "application/vnd.apache.arrow.stream";
constexpr size_t kLargestExpansion = 8 * HttpServer::kLargestBody;

bool sends_arrow(const HttpRequest& request) {
  return absl::StartsWithIgnoreCase(request.header("Content-Type"), kArrowType);
}

bool wants_arrow(const HttpRequest& request) {
  const std::string_view accepted = request.header("Accept");
  const size_t arrow = accepted.find(kArrowType);
  const size_t json = accepted.find(kJsonType);
  return arrow == json ? sends_arrow(request) : arrow < json;
}

void set_option(std::string_view name, std::string_view value, Epoch::When& when) {
  if (name == "at") {
    when.at = parse_instant(value, "`at`");
  } else if (name == "leading_edge") {
    when.edge = parse_leading_edge(value, "`leading_edge`");
  } else {
    throw DataError("{}", unknown_name("field", name, std::vector<std::string>{"rows", "at", "leading_edge"}));
  }
}

Epoch::When options_in(std::string_view query) {
  Epoch::When when;
  for (const std::string_view parameter : absl::StrSplit(query, '&', absl::SkipEmpty())) {
    const std::pair<std::string_view, std::string_view> parts = absl::StrSplit(parameter, absl::MaxSplits('=', 1));
    set_option(parts.first, arrow::util::UriUnescape(parts.second), when);
  }
  return when;
}

bool is_list(const Cells& column) { return column.is_one(Cell::Shape::kList); }

size_t count_rows(const Cells& rows) {
  const Cells* first = nullptr;
  for (const Cells& column : rows.fields | std::views::filter(is_list)) {
    first = first ? first : &column;
    if (column.list_ends[0] == first->list_ends[0]) continue;
    throw DataError("in `rows`, {} has {} values but {} has {}", quote(first->name), first->list_ends[0],
                    quote(column.name), column.list_ends[0]);
  }
  return first ? first->list_ends[0] : 1;
}

void add_column(const Cells& column, const ServiceReader& reader, GivenRows& given) {
  if (is_list(column)) return reader.add_input(column.name, column.elements[0], given);
  const size_t rows = std::exchange(given.batch.rows, 1);
  reader.add_input(column.name, column, given);
  given.batch.rows = rows;
  Array& only = given.batch.columns.back();
  if (!only || rows == 1) return;
  if (rows * arrow::util::TotalBufferSize(*only) > kLargestExpansion) {
    throw DataError("{} is too long to stand for every row", quote(column.name));
  }
  only = check(arrow::MakeArrayFromScalar(*check(only->GetScalar(0)), static_cast<int64_t>(rows)));
}

Engine::Reply read_from_json(Backend& backend, const ServiceDefinition& service, const HttpRequest& request) {
  const JsonDocument document(request.body);
  Epoch::When when = options_in(request.query);
  const Cells* rows = nullptr;
  for (const Cells& field : document.root().fields) {
    if (field.name == "rows") {
      rows = &field;
    } else if (!field.cells.empty()) {
      set_option(field.name, field.cells[0].text, when);
    }
  }
  if (!rows || !rows->is_one(Cell::Shape::kObject) || rows->too_many_fields) {
    throw DataError(R"(the body needs `rows`, an object of up to 1,000 columns such as {{"user_id": [1, 2]}})");
  }
  const auto fill = [&](const ServiceReader& reader, GivenRows& given) {
    for (const Cells& column : rows->fields) add_column(column, reader, given);
  };
  return backend.read(service, count_rows(*rows), fill, when);
}

Engine::Reply read_from_arrow(Backend& backend, const ServiceDefinition& service, const arrow::Table& table,
                              const HttpRequest& request) {
  const GivenRows rows = GivenRows::of_request(table);
  return backend.read(
      service, rows.batch.rows, [&](const ServiceReader&, GivenRows& given) { given = rows; },
      options_in(request.query));
}

void write_caught_up(const Answer& answer, JsonWriter& json) {
  json.object([&] {
    for (const auto& [source, newest, applied] : answer.caught_up) {
      newest ? json.key(source).text(format_instant(*newest)) : json.key(source).null();
    }
  });
}

HttpResponse as_json(Answer& answer) {
  HttpResponse response;
  JsonWriter json(response.body);
  json.object([&] {
    json.key("features").object([&] {
      for (size_t index = 0; const Field& feature : *answer.schema) {
        const Formatter format = answer.take_as_json(index++);
        json.key(feature.name).list_of(std::views::iota(size_t{0}, answer.rows), [&](size_t row) {
          json.value(format, row);
        });
      }
    });
    json.key("unavailable").list_of(answer.unavailable, [&](const Answer::Unavailable& entry) {
      json.object([&] {
        json.key("row").integer(entry.row);
        json.key("feature").text((*answer.schema)[entry.feature].name);
        json.key("reason").text(answer.reasons[entry.reason]);
      });
    });
    json.key("at").text(format_instant(answer.at));
    write_caught_up(answer, json.key("caught_up"));
  });
  return response;
}

HttpResponse as_arrow(Engine::Reply& reply) {
  Answer& answer = reply.answer;
  HttpResponse response{.content_type = kArrowType};
  JsonWriter json(response.body);
  write_caught_up(answer, json);
  response.headers = {{"Tilesaw-At", format_instant(answer.at)},
                      {"Tilesaw-Caught-Up", std::string(response.body.view())}};
  response.body.clear();

  const auto rows = answer.take_batch();
  response.body.append(answer.unavailable.empty() ? Bytes(reply.service->encoded_outputs())
                                                  : Bytes(ipc::write_schema(from_arrow(*rows->schema()))));
  ipc::write_rows(*rows, response.body);
  response.body.append(ipc::kEndOfStream);
  return response;
}

}  // namespace

HttpResponse read_features(Backend& backend, const HttpRequest& request, std::string_view name) {
  const ServiceDefinition& service = backend.service_named(name);
  const auto table =
      sends_arrow(request) ? ipc::read_stream(request.body, Backend::kMostRows, kLargestExpansion) : nullptr;
  Engine::Reply reply =
      table ? read_from_arrow(backend, service, *table, request) : read_from_json(backend, service, request);
  return wants_arrow(request) ? as_arrow(reply) : as_json(reply.answer);
}

HttpResponse add_events(Backend& backend, const HttpRequest& request, std::string_view name) {
  const size_t source = backend.source_named(name);
  const auto fill = [&](Ingestion& ingestion, size_t /*index*/) {
    if (!sends_arrow(request)) return ingestion.add_json(source, request.body, {.name = "the request"});
    ingestion.add_table(source, ipc::read_stream(request.body, Backend::kMostEvents, kLargestExpansion), "the request");
  };
  const Ingested events = backend.ingest({&source, 1}, fill, request.header("Idempotency-Key"), false)[0];
  HttpResponse response;
  JsonWriter json(response.body);
  json.object([&] {
    json.key("accepted").integer(events.accepted);
    json.key("duplicates").integer(events.duplicates);
    json.key("deferred").integer(events.deferred);
    json.key("replayed").flag(events.replayed);
    json.key("ignored_fields").list_of(events.ignored_fields, [&](const std::string& field) { json.text(field); });
  });
  return response;
}

}  // namespace tilesaw::native_api
