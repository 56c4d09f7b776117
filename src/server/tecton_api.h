#pragma once

#include "server/backend.h"

// The endpoints that Tecton's clients call.
namespace tilesaw::tecton_api {

HttpResponse get_features(Backend& backend, const HttpRequest& request, std::string_view);
HttpResponse get_features_batch(Backend& backend, const HttpRequest& request, std::string_view);
HttpResponse metadata(Backend& backend, const HttpRequest& request, std::string_view);
HttpResponse ingest(Backend& backend, const HttpRequest& request, std::string_view);

}  // namespace tilesaw::tecton_api
