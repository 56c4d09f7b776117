#pragma once

#include <atomic>
#include <chrono>

#include <boost/asio/awaitable.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

#include "server/http.h"

namespace tilesaw {

// One client's requests, in turn. It is used only on the thread of its socket's event loop.
class HttpConnection {
 public:
  using Clock = std::chrono::steady_clock;
  template <class Result>
  using Task = boost::asio::awaitable<Result>;

  // What a server's connections share.
  struct Commons {
    HttpHandler& handler;
    Clock::duration client_timeout;
    boost::asio::thread_pool slow_work;
    std::atomic<size_t> body_bytes = 0;  // Of the large requests under way.
    std::atomic<bool> is_stopping = false;
  };

  HttpConnection(boost::asio::ip::tcp::socket socket, Commons& commons)
      : socket_(std::move(socket)), commons_(commons) {}

  // Both end when the connection should be closed.
  Task<void> serve();
  Task<void> refuse(HttpResponse response);

  // Call often. It interrupts a client that is late, or is idle while the server stops.
  void check_deadline(Clock::time_point now);

 private:
  using Parser = boost::beast::http::request_parser<boost::beast::http::string_body>;
  class BodyShare;

  // These return whether the connection can go on.
  Task<bool> await_request();
  Task<bool> serve_request();
  Task<bool> send(const HttpResponse& response, bool keep_alive);

  // Gives a refusal if the body cannot be had.
  Task<std::optional<HttpResponse>> read_body(Parser& parser, BodyShare& share);
  HttpResponse explain(boost::system::error_code error);

  boost::asio::ip::tcp::socket socket_;
  Commons& commons_;
  boost::beast::flat_buffer buffer_;
  Clock::time_point deadline_ = Clock::time_point::max();
  bool is_idle_ = false;
  bool wants_headers_only_ = false;
};

}  // namespace tilesaw
