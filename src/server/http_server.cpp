#include "server/http_server.h"

#include <deque>
#include <list>
#include <thread>

#include <absl/cleanup/cleanup.h>
#include <absl/strings/numbers.h>
#include <boost/asio/as_tuple.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_future.hpp>
#include <sys/resource.h>

#include "base/names.h"
#include "server/http_connection.h"

namespace tilesaw {
namespace {

namespace asio = boost::asio;
using Tcp = asio::ip::tcp;
using Task = HttpConnection::Task<void>;

// Most of these wait for the disk, and the more that do, the more share a commit.
constexpr size_t kSlowThreads = 16;
constexpr auto kDeadlineInterval = std::chrono::milliseconds(50);

Tcp::endpoint resolve(asio::io_context& context, const std::string& address) {
  const size_t colon = address.rfind(':');
  uint32_t port = 0;
  if (colon == std::string::npos || colon == 0 || !absl::SimpleAtoi(address.substr(colon + 1), &port) || port > 65535) {
    throw DefinitionError("{} is not an address such as 127.0.0.1:8470", quote(address));
  }
  const bool is_bracketed = address.starts_with('[') && address[colon - 1] == ']';
  boost::system::error_code error;
  const auto found = Tcp::resolver(context).resolve(address.substr(is_bracketed, colon - 2 * is_bracketed),
                                                    std::to_string(port), Tcp::resolver::numeric_service, error);
  if (error) throw DefinitionError("{}: {}", address, error.message());
  return *found.begin();
}

// The usual soft limit is as many files as we allow connections.
void allow_all_files() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

struct EventLoop {
  Task watch_deadlines() {
    for (asio::steady_timer timer(context);;) {
      timer.expires_after(kDeadlineInterval);
      co_await timer.async_wait();
      for (const auto now = HttpConnection::Clock::now(); HttpConnection& connection : connections) {
        connection.check_deadline(now);
      }
    }
  }

  asio::io_context context{1};
  std::list<HttpConnection> connections;
  std::jthread thread;
};

}  // namespace

class HttpServer::Running {
 public:
  Running(const Options& options, HttpHandler& handler)
      : most_connections_(options.most_connections),
        commons_{.handler = handler,
                 .client_timeout = std::chrono::microseconds(options.client_timeout),
                 .slow_work = asio::thread_pool(kSlowThreads)},
        loops_(options.threads),
        acceptor_(loops_[0].context) {
    const Tcp::endpoint endpoint = resolve(loops_[0].context, options.address);
    if (!endpoint.address().is_loopback() && !options.may_leave_loopback) {
      throw DefinitionError(
          "{} is not a loopback address, so it needs API keys: set TILESAW_READ_KEYS, and TILESAW_WRITE_KEYS to take "
          "events",
          options.address);
    }
    allow_all_files();
    try {
      acceptor_ = Tcp::acceptor(loops_[0].context, endpoint);
    } catch (const boost::system::system_error& error) {
      throw DataError("cannot listen on {}: {}", options.address, error.code().message());
    }
    const Tcp::endpoint bound = acceptor_.local_endpoint();
    const std::string host = bound.address().to_string();
    url_ = fmt::format("http://{}:{}", bound.address().is_v6() ? "[" + host + "]" : host, bound.port());
  }

  ~Running() {
    if (!accepting_.valid()) return;
    commons_.is_stopping = true;
    asio::post(acceptor_.get_executor(), [this] { acceptor_.close(); });
    accepting_.wait();
    while (open_ > 0) std::this_thread::sleep_for(kDeadlineInterval / 10);
    commons_.slow_work.join();
    for (EventLoop& loop : loops_) loop.context.stop();
    for (EventLoop& loop : loops_) loop.thread.join();
  }

  const std::string& url() const { return url_; }

  void start() {
    accepting_ = asio::co_spawn(loops_[0].context, accept(), asio::use_future);
    for (EventLoop& loop : loops_) {
      asio::co_spawn(loop.context, loop.watch_deadlines(), asio::detached);
      loop.thread = std::jthread([&loop] { loop.context.run(); });
    }
  }

 private:
  Task accept() {
    for (size_t turn = 0; acceptor_.is_open(); ++turn) {
      EventLoop& loop = loops_[turn % loops_.size()];
      auto [error, socket] = co_await acceptor_.async_accept(loop.context, asio::as_tuple(asio::deferred));
      if (error) {  // Such as being out of files, which takes time to pass.
        asio::steady_timer pause(acceptor_.get_executor(), kDeadlineInterval / 10);
        co_await pause.async_wait();
      } else if (open_ < 2 * most_connections_ + kSlowThreads) {  // Past that, not even a refusal is sent.
        ++open_;
        const bool is_admitted = admitted_ < most_connections_;
        admitted_ += is_admitted;
        asio::co_spawn(loop.context, attend(loop, std::move(socket), is_admitted), asio::detached);
      }
    }
  }

  Task attend(EventLoop& loop, Tcp::socket socket, bool is_admitted) {
    const auto connection = loop.connections.emplace(loop.connections.end(), std::move(socket), commons_);
    const absl::Cleanup close = [&] {
      admitted_ -= is_admitted;
      loop.connections.erase(connection);
      --open_;
    };
    if (is_admitted) {
      co_await connection->serve();
    } else {
      const std::string reason = fmt::format("there may be up to {} connections; try again", most_connections_);
      co_await connection->refuse(commons_.handler.refuse(503, reason));
    }
  }

  size_t most_connections_;
  HttpConnection::Commons commons_;
  std::deque<EventLoop> loops_;
  Tcp::acceptor acceptor_;
  std::string url_;
  std::future<void> accepting_;
  std::atomic<size_t> open_ = 0;
  std::atomic<size_t> admitted_ = 0;
};

HttpServer::HttpServer(const Options& options, HttpHandler& handler)
    : running_(std::make_unique<Running>(options, handler)) {}
HttpServer::~HttpServer() = default;

void HttpServer::start() { running_->start(); }
std::string HttpServer::url() const { return running_->url(); }

}  // namespace tilesaw
