#include "plan/definitions.h"

#include <fstream>
#include <numeric>
#include <set>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <fmt/ranges.h>

#include "base/figures.h"
#include "base/names.h"
#include "plan/node.h"
#include "plan/parse_view.h"

namespace tilesaw {
namespace {

template <class Items>
std::vector<std::string> names_in(const Items& items) {
  std::vector<std::string> names;
  for (const auto& item : items) names.push_back(item.name);
  return names;
}

double parse_share(const Node& node, double fallback) {
  const std::optional<double> share = tilesaw::parse_share(node.text());
  return share ? *share : node.number(0, 1).value_or(fallback);  // The latter says what is wrong.
}

OnlineSettings parse_online_settings(const Node& node) {
  const OnlineSettings defaults;
  return {.horizon = node["horizon"].duration(1).value_or(defaults.horizon),
          .settle = node["settle"].duration(0).value_or(defaults.settle),
          .max_shrink = parse_share(node["max_shrink"], defaults.max_shrink),
          .lookback = node["lookback"].duration(0).value_or(defaults.lookback),
          .max_future = node["max_future"].duration(0).value_or(defaults.max_future),
          .max_lag = node["max_lag"].duration(1)};
}

std::optional<StreamDefinition> parse_stream(const Node& node) {
  if (!node) return std::nullopt;
  StreamDefinition stream{.url = (node.is_map() ? node.required("url") : node).marked()};
  const auto starts_with = [&](std::string_view start) { return absl::StartsWithIgnoreCase(stream.url.text, start); };
  if (!starts_with("kafka://") && !starts_with("kinesis://") && !starts_with("${")) {
    stream.url.mark.fail("a stream's URL is kafka://BROKERS/TOPIC or kinesis://STREAM");
  }
  if (!node.is_map()) return stream;
  node.allow({"url", "format", "registry", "properties", "select"});
  stream.registry = node["registry"].marked();
  stream.format =
      static_cast<StreamDefinition::Format>(node["format"].choice({"json", "avro"}, stream.registry ? 1 : 0));
  if ((stream.format == StreamDefinition::Format::kAvro) != static_cast<bool>(stream.registry)) {
    node.mark().fail("`format: avro` needs a `registry`, and no other format takes one");
  }
  stream.properties = node["properties"].named_texts();
  stream.select = node["select"].named_texts();
  return stream;
}

std::optional<WarehouseDefinition> parse_warehouse(const Node& node) {
  if (!node) return std::nullopt;
  WarehouseDefinition warehouse{.driver = node.required("driver").marked(), .options = node.named_texts()};
  std::erase_if(warehouse.options, [](const Named& option) { return same_name(option.name, "driver"); });
  for (Named& option : warehouse.options) {
    if (same_name(option.name, "uri")) option.name = "uri";  // A driver's own options keep their letter case.
  }
  return warehouse;
}

std::optional<ArrivalDefinition> parse_arrival(const Node& node) {
  if (!node) return std::nullopt;
  const std::optional<Duration> delay = parse_duration(node.text());
  return ArrivalDefinition{.column = delay ? Marked() : node.marked(), .delay = delay.value_or(0)};
}

SourceDefinition parse_source(const Node& node) {
  node.allow({"path", "query", "warehouse", "stream", "timestamp", "timestamp_unit", "timestamp_format", "timezone",
              "columns", "decimal_separator", "id", "sequence", "arrival", "horizon", "settle", "max_shrink",
              "lookback", "max_future", "max_lag"});

  if (node["path"] && node["query"]) node.mark().fail("a source has `path` or `query`, not both");
  if (node["warehouse"] && node["query"].text().empty())
    node["warehouse"].mark().fail("`warehouse` needs a `query` to run there");

  SourceDefinition source{.name = node.name(),
                          .mark = node.mark(),
                          .path = node["path"].marked(),
                          .query = node["query"].marked(),
                          .warehouse = parse_warehouse(node["warehouse"]),
                          .timestamp = node.required("timestamp").marked(),
                          .time = {.unit = absl::AsciiStrToLower(node["timestamp_unit"].text()),
                                   .format = node["timestamp_format"].text(),
                                   .zone = node["timezone"].text()},
                          .id = node["id"].marked(),
                          .sequence = node["sequence"].marked(),
                          .arrival = parse_arrival(node["arrival"]),
                          .columns = node["columns"].named_texts(),
                          .online = parse_online_settings(node),
                          .stream = parse_stream(node["stream"])};
  node["timestamp_unit"].choice({"s", "ms", "us", "ns"}, 0);
  node["timezone"].mark().blame([&] { return TimeReader(source.time, TimeReader::Role::kEvents); });
  if (const Node separator = node["decimal_separator"]) {
    source.decimal_separator = separator.choice({".", ","}, 0) ? ',' : '.';
  }
  return source;
}

JoinDefinition parse_join(const Node& node, const Definitions& definitions) {
  if (!node.is_map()) return definitions.whole_view(node.choice(names_in(definitions.views), 0));
  node.allow({"view", "as", "keys", "features"});
  JoinDefinition join = definitions.whole_view(node.required("view").choice(names_in(definitions.views), 0));
  const ViewDefinition& view = definitions.views[join.view];
  if (node["as"]) join.alias = node["as"].text();

  std::vector<std::string> keys;
  for (const Marked& key : view.keys) keys.push_back(key.text);
  for (const Named& mapping : node["keys"].named_texts()) {
    const auto key = find_name(keys, mapping.name);
    if (!key) mapping.value.mark.fail("in view {}, {}", quote(view.name), unknown_name("key", mapping.name, keys));
    join.spine_keys[*key] = mapping.value;
  }
  if (node.has("features")) {
    const std::vector<std::string> features = names_in(view.features);
    join.features.clear();
    for (const Node& feature : node["features"].items()) join.features.push_back(feature.choice(features, 0));
    if (join.features.empty()) node["features"].mark().fail("`features` is empty; leave it out for all of them");
  }
  return join;
}

void require_distinct_outputs(const Definitions& definitions, const ServiceDefinition& service, const Mark& mark) {
  std::set<std::string> names;
  const auto claim = [&](const std::string& name, const Mark& place, std::string_view remedy) {
    if (names.insert(absl::AsciiStrToLower(name)).second) return;
    place.fail("service {} has {} twice; {}", quote(service.name), quote(name), remedy);
  };
  for (const JoinDefinition& join : service.joins) {
    for (const size_t feature : join.features) {
      claim(definitions.output_name(join, feature), mark, "set `as` or `name`");
    }
  }
  for (const auto* entries : {&service.request, &service.derived}) {
    for (const Named& entry : *entries) claim(entry.name, entry.value.mark, "rename one");
  }
}

ServiceDefinition parse_service(const Node& node, const Definitions& definitions, size_t& features_left) {
  node.allow({"views", "request", "derived"});
  ServiceDefinition service{
      .name = node.name(), .request = node["request"].named_texts(), .derived = node["derived"].named_texts()};
  for (const Node& join : node.required("views").items()) {
    service.joins.push_back(parse_join(join, definitions));
    if (service.joins.back().features.size() > features_left) join.mark().fail("the services have too many features");
    features_left -= service.joins.back().features.size();
  }
  if (service.joins.empty()) node.mark().fail("service {} has no views", quote(service.name));
  require_distinct_outputs(definitions, service, node.mark());
  return service;
}

}  // namespace

Definitions Definitions::parse(const std::string& yaml, const std::string& file, std::filesystem::path base) {
  const Node root = Node::parse(yaml, file);
  root.allow({"sources", "views", "services"});
  Definitions definitions{.base = std::move(base)};
  for (const Node& source : root.required("sources").entries()) definitions.sources.push_back(parse_source(source));

  const std::vector<std::string> sources = names_in(definitions.sources);
  size_t windows_left = kMostWindows;
  for (const Node& view : root.required("views").entries()) {
    definitions.views.push_back(tilesaw::parse_view(view, sources, windows_left));
  }
  if (definitions.views.empty()) root["views"].mark().fail("there are no views");

  size_t features_left = 10 * kMostWindows;
  for (const Node& service : root["services"].entries()) {
    definitions.services.push_back(parse_service(service, definitions, features_left));
  }
  if (definitions.services.empty()) {
    ServiceDefinition& service = definitions.services.emplace_back("default");
    for (size_t view = 0; view < definitions.views.size(); ++view) {
      service.joins.push_back(definitions.whole_view(view));
    }
    require_distinct_outputs(definitions, service, root["views"].mark());
  }
  return definitions;
}

std::string Definitions::read(const std::filesystem::path& file) {
  std::error_code error;
  const size_t size = std::filesystem::file_size(file, error);
  if (error) throw DefinitionError("{}: {}", file.string(), error.message());
  if (size > kLargestFile) {
    throw DefinitionError("{}: definitions may take up to {} MB", file.string(), kLargestFile >> 20);
  }
  std::string text(size, '\0');
  if (!std::ifstream(file, std::ios::binary).read(text.data(), std::ssize(text))) {
    throw DefinitionError("{}: cannot be read", file.string());
  }
  return text;
}

ViewDefinition Definitions::parse_view(const std::string& name, const std::string& text,
                                       const std::string& place) const {
  size_t windows_left = kMostWindows;
  ViewDefinition view = tilesaw::parse_view(Node::parse(text, place), names_in(sources), windows_left);
  view.name = name;
  return view;
}

JoinDefinition Definitions::whole_view(size_t index) const {
  const ViewDefinition& view = views[index];
  JoinDefinition join{.view = index,
                      .alias = view.name,
                      .spine_keys = view.keys,
                      .features = std::vector<size_t>(view.features.size())};
  std::ranges::iota(join.features, 0);
  return join;
}

size_t Definitions::source_named(std::string_view name) const {
  if (const auto found = find_name(sources, name, &SourceDefinition::name)) return *found;
  throw DefinitionError("{}", unknown_name("source", name, names_in(sources)));
}

const ServiceDefinition& Definitions::service(std::string_view name) const {
  if (name.empty() && services.size() == 1) return services[0];
  if (const auto found = find_name(services, name.empty() ? "default" : name, &ServiceDefinition::name)) {
    return services[*found];
  }
  const std::vector<std::string> names = names_in(services);
  if (name.empty()) {
    throw DefinitionError("there are several services; choose one with --service: {}", fmt::join(names, ", "));
  }
  throw DefinitionError("{}", unknown_name("service", name, names));
}

}  // namespace tilesaw
