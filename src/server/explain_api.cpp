// Nothing here may tell where a source's data is: its paths, queries and addresses can hold secrets.

#include "server/explain_api.h"

#include "explain/explain.h"
#include "explain/explanation_json.h"
#include "explain/from_store.h"

namespace tilesaw::explain_api {
namespace {

HttpResponse with_object(const std::function<void(JsonWriter&)>& write_members) {
  HttpResponse response;
  JsonWriter json(response.body);
  json.object([&] { write_members(json); });
  return response;
}

void write_field(const Field& field, JsonWriter& json) {
  json.key("name").text(field.name);
  json.key("type").text(type_name(field.type));
}

Schema keys_first(const Service& service) {
  Schema inputs(service.inputs().begin(), service.inputs().end());
  std::ranges::rotate(inputs, inputs.begin() + std::ssize(service.definition.request));
  return inputs;
}

void write_features(const Definitions& definitions, const ServiceReader& reader, JsonWriter& json) {
  const ServiceDefinition& service = reader.service().definition;
  auto output = reader.outputs().begin();
  for (const JoinDefinition& join : service.joins) {
    const ViewDefinition& view = definitions.views[join.view];
    for (const size_t index : join.features) {
      const FeatureDefinition& feature = view.features[index];
      json.object([&] {
        write_field(*output++, json);
        json.key("view").text(view.name);
        json.key("operation").text(feature.operation.info().names[0]);
        json.key("window").object([&] {
          write_window(feature.windows.back(), json);
          if (feature.is_series) json.key("count").integer(feature.windows.size());
        });
      });
    }
  }
  for (const Named& derived : service.derived) {
    json.object([&] {
      write_field(*output++, json);
      json.key("sql").text(derived.value.text);
    });
  }
}

}  // namespace

HttpResponse list_services(Backend& backend, const HttpRequest& /*request*/, std::string_view /*name*/) {
  const Definitions& definitions = backend.engine().definitions();
  const std::shared_ptr<Epoch> epoch = backend.engine().epoch();
  return with_object([&](JsonWriter& json) {
    json.key("services").list_of(definitions.services, [&](const ServiceDefinition& service) {
      const ServiceReader& reader = epoch->service(service.name);
      json.object([&] {
        json.key("name").text(service.name);
        json.key("inputs").list_of(keys_first(reader.service()),
                                   [&](const Field& input) { json.object([&] { write_field(input, json); }); });
        json.key("features").list([&] { write_features(definitions, reader, json); });
      });
    });
  });
}

HttpResponse report_status(Backend& backend, const HttpRequest& /*request*/, std::string_view /*name*/) {
  const std::shared_ptr<Epoch> epoch = backend.engine().refresh();
  const auto heads = epoch->hold_heads();
  const Instant now = wall_clock();
  return with_object([&](JsonWriter& json) {
    json.key("at").text(format_instant(now));
    size_t index = 0;
    json.key("sources").list_of(backend.engine().definitions().sources, [&](const SourceDefinition& source) {
      json.object([&] {
        json.key("name").text(source.name);
        write_stored(describe_stored(*epoch, epoch->source(index++), now), json);
      });
    });
  });
}

HttpResponse explain_feature(Backend& backend, const HttpRequest& request, std::string_view name) {
  HttpResponse response;
  response.body.append(explain_in_json(backend.engine(), backend.service_named(name).name, request.body));
  return response;
}

}  // namespace tilesaw::explain_api
