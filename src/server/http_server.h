#pragma once

#include <memory>

#include "server/http.h"
#include "time/instant.h"

namespace tilesaw {

// HTTP/1.1, with an event loop for each thread. It enforces the limits that docs/http.md states.
class HttpServer {
 public:
  static constexpr size_t kLargestBody = size_t{64} << 20;

  struct Options {
    std::string address = "127.0.0.1:8470";
    bool may_leave_loopback = false;
    size_t threads = 1;
    size_t most_connections = 1024;
    Duration client_timeout = 30 * kSecond;
  };

  // Takes the address, but answers nothing yet. The handler outlives the server. Throws DefinitionError or DataError.
  HttpServer(const Options& options, HttpHandler& handler);
  // Waits for the requests under way.
  ~HttpServer();

  void start();
  std::string url() const;

 private:
  class Running;

  std::unique_ptr<Running> running_;
};

}  // namespace tilesaw
