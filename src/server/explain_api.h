#pragma once

#include "server/backend.h"

// What there is to read, how fresh it is, and how a value came about. `name` is the rest of the path.
namespace tilesaw::explain_api {

HttpResponse list_services(Backend& backend, const HttpRequest& request, std::string_view name);
HttpResponse report_status(Backend& backend, const HttpRequest& request, std::string_view name);
HttpResponse explain_feature(Backend& backend, const HttpRequest& request, std::string_view name);

}  // namespace tilesaw::explain_api
