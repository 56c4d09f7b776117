#pragma once

#include "server/backend.h"

// tilesaw's own API, in JSON and Arrow. `name` is the rest of the path.
namespace tilesaw::native_api {

HttpResponse read_features(Backend& backend, const HttpRequest& request, std::string_view name);
HttpResponse add_events(Backend& backend, const HttpRequest& request, std::string_view name);

}  // namespace tilesaw::native_api
