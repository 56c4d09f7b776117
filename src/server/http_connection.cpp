#include "server/http_connection.h"

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/span_body.hpp>
#include <boost/beast/http/write.hpp>

#include "server/http_server.h"

namespace tilesaw {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;

constexpr uint32_t kLargestHeaders = 16 << 10;
constexpr size_t kMostBodyBytes = size_t{1} << 30;
constexpr size_t kSmallBody = 64 << 10;
constexpr int kIdleTimeouts = 4;
constexpr auto kLongestLinger = std::chrono::seconds(2);

constexpr auto kNoThrow = asio::as_tuple(asio::deferred);

}  // namespace

// A request's part of the memory that all bodies may take. Small ones always fit.
class HttpConnection::BodyShare {
 public:
  explicit BodyShare(std::atomic<size_t>& total) : total_(total) {}
  ~BodyShare() {
    if (bytes_) total_ -= bytes_;
  }
  BodyShare(const BodyShare&) = delete;
  BodyShare& operator=(const BodyShare&) = delete;

  bool grow_to(size_t bytes) {
    return bytes <= kSmallBody || (total_ += bytes - std::exchange(bytes_, bytes)) <= kMostBodyBytes;
  }

 private:
  std::atomic<size_t>& total_;
  size_t bytes_ = 0;
};

void HttpConnection::check_deadline(Clock::time_point now) {
  boost::system::error_code ignored;
  if (now >= deadline_ || (is_idle_ && commons_.is_stopping)) std::ignore = socket_.cancel(ignored);
}

HttpConnection::Task<void> HttpConnection::serve() {
  boost::system::error_code ignored;
  std::ignore = socket_.set_option(asio::ip::tcp::no_delay(true), ignored);
  for (bool goes_on = true; goes_on;) {
    goes_on = co_await await_request();
    if (goes_on) goes_on = co_await serve_request();
  }
}

HttpConnection::Task<bool> HttpConnection::await_request() {
  if (buffer_.size() > 0) co_return true;
  deadline_ = Clock::now() + kIdleTimeouts * commons_.client_timeout;
  is_idle_ = true;
  const auto [error, size] = co_await socket_.async_read_some(buffer_.prepare(kSmallBody), kNoThrow);
  is_idle_ = false;
  buffer_.commit(size);
  co_return !error;
}

HttpConnection::Task<bool> HttpConnection::serve_request() {
  deadline_ = Clock::now() + commons_.client_timeout;
  Parser parser;
  parser.header_limit(kLargestHeaders);
  parser.body_limit(HttpServer::kLargestBody);
  // A request nearly always comes whole, and is then parsed without a turn of the event loop.
  boost::system::error_code error;
  buffer_.consume(parser.put(buffer_.data(), error));
  if (error == http::error::need_more) {
    error = std::get<0>(co_await http::async_read_header(socket_, buffer_, parser, kNoThrow));
  }
  const auto& message = parser.get();
  wants_headers_only_ = message.method() == http::verb::head;
  const std::string_view target = message.target();
  const size_t question = std::min(target.find('?'), target.size());
  HttpRequest request{.method = message.method_string(),
                      .path = target.substr(0, question),
                      .query = target.substr(std::min(question + 1, target.size())),
                      .header = [&](std::string_view name) -> std::string_view { return message[name]; }};

  BodyShare share(commons_.body_bytes);
  std::optional<HttpResponse> refusal = error ? explain(error) : commons_.handler.screen(request);
  if (!refusal) refusal = co_await read_body(parser, share);
  if (refusal) {
    co_await refuse(std::move(*refusal));
    co_return false;
  }

  deadline_ = Clock::time_point::max();
  request.body = message.body();
  HttpResponse response;
  if (commons_.handler.is_slow(request)) {
    const auto answer = [&] -> Task<HttpResponse> { co_return commons_.handler.answer(request); };
    response = co_await asio::co_spawn(commons_.slow_work, answer, asio::deferred);
  } else {
    response = commons_.handler.answer(request);
  }
  co_return co_await send(response, message.keep_alive() && !commons_.is_stopping);
}

HttpConnection::Task<std::optional<HttpResponse>> HttpConnection::read_body(Parser& parser, BodyShare& share) {
  boost::system::error_code error;
  parser.eager(true);
  if (!parser.is_done() && buffer_.size() > 0) {
    buffer_.consume(parser.put(buffer_.data(), error));
    if (error == http::error::need_more) error = {};
  } else if (!parser.is_done() && boost::beast::iequals(parser.get()[http::field::expect], "100-continue")) {
    constexpr std::string_view kContinue = "HTTP/1.1 100 Continue\r\n\r\n";
    error = std::get<0>(co_await asio::async_write(socket_, asio::buffer(kContinue), kNoThrow));
  }
  while (!error && !parser.is_done()) {
    error = std::get<0>(co_await http::async_read_some(socket_, buffer_, parser, kNoThrow));
    if (Clock::now() > deadline_) error = asio::error::operation_aborted;
    if (buffer_.size() > 2 * kSmallBody) error = http::error::header_limit;  // A chunk's header has no end.
    if (!share.grow_to(parser.get().body().size())) {
      co_return commons_.handler.refuse(503, "too many large requests are under way; try again");
    }
  }
  co_return error ? std::optional(explain(error)) : std::nullopt;
}

HttpResponse HttpConnection::explain(boost::system::error_code error) {
  HttpHandler& handler = commons_.handler;
  if (error == http::error::body_limit) {
    return handler.refuse(413, fmt::format("a body may have up to {} MB", HttpServer::kLargestBody >> 20));
  }
  if (error == http::error::header_limit) {
    return handler.refuse(431, fmt::format("headers may have up to {} KB", kLargestHeaders >> 10));
  }
  if (error == asio::error::operation_aborted) return handler.refuse(408, "the request took too long to arrive");
  return handler.refuse(400, "not a valid HTTP request: " + error.message());
}

HttpConnection::Task<bool> HttpConnection::send(const HttpResponse& response, bool keep_alive) {
  deadline_ = Clock::now() + commons_.client_timeout;
  http::response<http::span_body<const char>> message(static_cast<http::status>(response.status), 11);
  message.set(http::field::content_type, response.content_type);
  for (const auto& [name, value] : response.headers) message.set(name, value);
  // Clients of HTTP/1.0 must be told either way.
  message.set(http::field::connection, keep_alive ? "keep-alive" : "close");
  message.content_length(response.body.size());
  if (!wants_headers_only_) message.body() = {response.body.view().data(), response.body.size()};
  const auto [error, size] = co_await http::async_write(socket_, message, kNoThrow);
  co_return keep_alive && !error;
}

// Closing with bytes unread would reset the connection, and the client might never see why.
HttpConnection::Task<void> HttpConnection::refuse(HttpResponse response) {
  co_await send(response, false);
  boost::system::error_code error;
  std::ignore = socket_.shutdown(asio::socket_base::shutdown_send, error);
  deadline_ = Clock::now() + kLongestLinger;
  is_idle_ = true;
  buffer_.clear();
  while (!error && Clock::now() < deadline_) {
    error = std::get<0>(co_await socket_.async_read_some(buffer_.prepare(kSmallBody), kNoThrow));
  }
}

}  // namespace tilesaw
