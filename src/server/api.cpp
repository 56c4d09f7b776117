#include "server/api.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/escaping.h>
#include <arrow/util/uri.h>
#include <simdjson.h>

#include "base/log.h"
#include "base/names.h"
#include "server/explain_api.h"
#include "server/native_api.h"
#include "server/page.h"
#include "server/tecton_api.h"
#include "text/json_writer.h"

namespace tilesaw {
namespace {

// A read this large would hold up the other connections of its thread.
constexpr size_t kLargestQuickBody = 256 << 10;

constexpr std::string_view kOpenApi =
#include "openapi.inc"
    ;

HttpResponse with_body(std::string_view body, std::string_view content_type = kJsonType) {
  HttpResponse response{.content_type = content_type};
  response.body.append(body);
  return response;
}

HttpResponse report_metrics(Backend& backend, const HttpRequest& /*request*/, std::string_view /*name*/) {
  return with_body(backend.metrics().report(), "text/plain; version=0.0.4; charset=utf-8");
}

HttpResponse report_health(Backend& backend, const HttpRequest& /*request*/, std::string_view /*name*/) {
  backend.engine().epoch();  // Fails if the store cannot be read.
  return with_body(R"({"status":"ok"})");
}

HttpResponse describe_api(Backend& /*backend*/, const HttpRequest& /*request*/, std::string_view /*name*/) {
  return with_body(kOpenApi);
}

struct ApiRoute {
  std::string_view endpoint;
  std::string_view method;
  std::string_view path;
  Access::Right right;
  HttpResponse (*answer)(Backend&, const HttpRequest&, std::string_view name);
  bool takes_name = false;  // After the path and a slash.
};

using enum Access::Right;
constexpr auto kRoutes = std::to_array<ApiRoute>({
    {"features", "POST", "/v1/features", kRead, native_api::read_features, true},
    {"events", "POST", "/v1/events", kWrite, native_api::add_events, true},
    {"explain", "POST", "/v1/explain", kRead, explain_api::explain_feature, true},
    {"services", "GET", "/v1/services", kRead, explain_api::list_services},
    {"status", "GET", "/v1/status", kRead, explain_api::report_status},
    {"page", "GET", "/", kNone, page_file},
    {"page", "GET", "/page", kNone, page_file, true},
    {"tecton_features", "POST", "/api/v1/feature-service/get-features", kRead, tecton_api::get_features},
    {"tecton_batch", "POST", "/api/v1/feature-service/get-features-batch", kRead, tecton_api::get_features_batch},
    {"tecton_metadata", "POST", "/api/v1/feature-service/metadata", kRead, tecton_api::metadata},
    {"tecton_ingest", "POST", "/ingest", kWrite, tecton_api::ingest},
    {"metrics", "GET", "/metrics", kRead, report_metrics},
    {"healthz", "GET", "/healthz", kNone, report_health},
    {"openapi", "GET", "/openapi.json", kNone, describe_api},
});

const ApiRoute* route_for(std::string_view path) {
  const auto* const found = std::ranges::find_if(kRoutes, [&](const ApiRoute& route) {
    return path == route.path || (route.takes_name && path.starts_with(route.path) && path[route.path.size()] == '/');
  });
  return found == kRoutes.end() ? nullptr : found;
}

bool is_for_workers(const ApiRoute& route) {
  return route.answer == report_metrics || route.answer == report_health || route.answer == describe_api;
}

int grpc_code(int status) {
  static const std::map<int, int> codes = {{401, 16}, {403, 7}, {404, 5}, {405, 12}, {408, 4},
                                           {409, 6},  {413, 8}, {431, 8}, {500, 13}, {503, 14}};
  return codes.contains(status) ? codes.at(status) : 3;
}

}  // namespace

Api::Api(Engine& engine, Access access, Role role) : backend_(engine), access_(std::move(access)), role_(role) {
  for (const ApiRoute& route : kRoutes) latencies_.push_back(&backend_.metrics().latency_of(route.endpoint));
}

std::optional<HttpResponse> Api::screen(const HttpRequest& request) try {
  const ApiRoute* const route = route_for(request.path);
  access_.require(request, route ? route->right : kNone);
  if (!route) {
    return refuse(404, fmt::format("there is nothing at {}; /openapi.json lists the paths", quote(request.path)));
  }
  if (role_ == Role::kWorker && !is_for_workers(*route)) {
    return refuse(404, "a stream worker has only /metrics and /healthz");
  }
  if (request.method == route->method || (request.method == "HEAD" && route->method == "GET")) return std::nullopt;
  HttpResponse response = refuse(405, fmt::format("{} takes {}", route->path, route->method));
  response.headers.emplace_back("Allow", route->method);
  return response;
} catch (...) {
  return refuse_current_exception();
}

bool Api::is_slow(const HttpRequest& request) const {
  const ApiRoute& route = *route_for(request.path);
  return request.body.size() > kLargestQuickBody || route.right == kWrite ||
         route.answer == explain_api::explain_feature;
}

HttpResponse Api::answer(const HttpRequest& request) try {
  const auto start = std::chrono::steady_clock::now();
  const ApiRoute* const route = route_for(request.path);
  const std::string name =
      arrow::util::UriUnescape(request.path.substr(std::min(request.path.size(), route->path.size() + 1)));
  const absl::Cleanup observe = [&] {
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    latencies_[route - kRoutes.data()]->Observe(elapsed.count());
  };
  if (route->answer == report_metrics && role_ == Role::kServer) {
    try {
      backend_.metrics().set_ages(*backend_.engine().refresh());
    } catch (const Outage& error) {
      warn(error.what());  // The other metrics matter most just now.
    }
  }
  return route->answer(backend_, request, name);
} catch (...) {
  return refuse_current_exception();
}

HttpResponse Api::refuse_current_exception() try { throw; } catch (const HttpError& error) {
  return refuse(error.status(), error.what());
} catch (const KeyReused& error) {
  return refuse(409, error.what());
} catch (const Outage& error) {
  warn(error.what());
  return refuse(503, error.what());
} catch (const Error& error) {
  return refuse(400, error.what());
} catch (const std::bad_alloc&) {
  return refuse(503, "out of memory");
} catch (const std::exception& error) {
  fmt::print(stderr, "tilesaw: internal fault, please report it: {}\n", error.what());
  return refuse(500, "internal fault");
}

HttpResponse Api::refuse(int status, std::string_view message) {
  backend_.metrics().count_refusal(status);
  const std::string text = simdjson::validate_utf8(message) ? std::string(message) : absl::CHexEscape(message);
  HttpResponse response{.status = status};
  if (status == 401) response.headers.emplace_back("WWW-Authenticate", "Bearer");
  JsonWriter json(response.body);
  json.object([&] {
    json.key("error").text(text);
    json.key("code").integer(grpc_code(status));
    json.key("message").text(text);
  });
  return response;
}

}  // namespace tilesaw
