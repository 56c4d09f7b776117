#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/byte_buffer.h"
#include "base/error.h"

namespace tilesaw {

inline constexpr std::string_view kJsonType = "application/json";

struct HttpRequest {
  std::string_view method;
  std::string_view path;
  std::string_view query;
  std::function<std::string_view(std::string_view)> header;  // Empty if it is absent.
  std::string_view body;
};

struct HttpResponse {
  int status = 200;
  std::string_view content_type = kJsonType;
  std::vector<std::pair<std::string_view, std::string>> headers;
  ByteBuffer body;
};

// A refusal with its own status.
class HttpError : public Error {
 public:
  template <class... Args>
  HttpError(int status, fmt::format_string<Args...> message, Args&&... args)
      : Error(message, std::forward<Args>(args)...), status_(status) {}

  int status() const { return status_; }

 private:
  int status_;
};

// What a server asks of its application, from many threads. None of these throws.
class HttpHandler {
 public:
  virtual ~HttpHandler() = default;

  // May refuse a request before its body is read.
  virtual std::optional<HttpResponse> screen(const HttpRequest& request) = 0;
  // If so, it is answered on a thread that no other connection waits for.
  virtual bool is_slow(const HttpRequest& request) const = 0;
  virtual HttpResponse answer(const HttpRequest& request) = 0;
  virtual HttpResponse refuse(int status, std::string_view message) = 0;
};

}  // namespace tilesaw
