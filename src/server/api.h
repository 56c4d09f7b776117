#pragma once

#include "server/access.h"
#include "server/backend.h"

namespace tilesaw {

// Routes requests, guards them, and turns failures into statuses.
class Api final : public HttpHandler {
 public:
  Api(Engine& engine, Access access);

  std::optional<HttpResponse> screen(const HttpRequest& request) override;
  bool is_slow(const HttpRequest& request) const override;
  HttpResponse answer(const HttpRequest& request) override;
  HttpResponse refuse(int status, std::string_view message) override;

 private:
  // Within a catch block.
  HttpResponse refuse_current_exception();

  Backend backend_;
  Access access_;
  std::vector<prometheus::Histogram*> latencies_;  // For each route.
};

}  // namespace tilesaw
