// Sends prepared requests to a loopback port from one thread, and prints their latencies as JSON.
//
// With a rate, each request has a scheduled time and its latency counts from then, so a stall is charged to every
// request that it delays. Without one, each connection sends its next request as soon as it has an answer.

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <fstream>
#include <stdexcept>
#include <string>
#include <vector>

#include <CLI/CLI.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <fmt/format.h>

#ifdef __linux__
#include <sys/prctl.h>
#endif

namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
using asio::ip::tcp;
using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr size_t kReadBytes = 256 << 10;
constexpr auto kPatience = std::chrono::seconds(20);  // For the answers that are still due at the end.

struct Options {
  std::string requests;
  uint16_t port = 0;
  double rate = 0;
  double seconds = 5;
  double warmup = 0.5;
  size_t connections = 8;
  size_t reply_bytes = 0;
};

std::vector<std::string> read_requests(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::vector<std::string> requests;
  for (uint32_t size = 0; file.read(reinterpret_cast<char*>(&size), sizeof size);) {
    if (!file.read(requests.emplace_back(size, '\0').data(), size)) throw std::runtime_error(path + " is cut short");
  }
  if (requests.empty()) throw std::runtime_error(path + " has no requests");
  return requests;
}

// A body for Beast's parser that keeps nothing.
struct Discarded {
  struct value_type {};  // NOLINT(readability-identifier-naming)
  struct reader {        // NOLINT(readability-identifier-naming)
    reader(auto& /*header*/, value_type& /*body*/) {}
    static void init(const auto& /*length*/, beast::error_code& error) { error = {}; }
    static void finish(beast::error_code& error) { error = {}; }
    static size_t put(const auto& buffers, beast::error_code& error) {
      error = {};
      return asio::buffer_size(buffers);
    }
  };
};

class HttpReply {
 public:
  explicit HttpReply(const Options& /*options*/) {
    parser_.eager(true);
    parser_.body_limit(boost::none);
  }

  // Returns how many of the bytes it has used.
  size_t take(asio::const_buffer bytes) {
    beast::error_code error;
    const size_t used = parser_.put(bytes, error);
    if (error && error != beast::http::error::need_more) throw beast::system_error(error);
    return used;
  }
  bool is_done() const { return parser_.is_done(); }
  bool is_good() const { return parser_.get().result() == beast::http::status::ok; }

 private:
  beast::http::response_parser<Discarded> parser_;
};

// A reply whose size is known, as that of an MGET of values of one size is. A shorter one never ends.
class SizedReply {
 public:
  explicit SizedReply(const Options& options) : expected_(options.reply_bytes) {}

  size_t take(asio::const_buffer bytes) {
    received_ += bytes.size();
    return bytes.size();
  }
  bool is_done() const { return received_ >= expected_; }
  bool is_good() const { return received_ == expected_; }

 private:
  size_t expected_;
  size_t received_ = 0;
};

Clock::duration ticks(double seconds) { return std::chrono::round<Clock::duration>(Seconds(seconds)); }

double percentile_ms(std::vector<Clock::duration>& times, double fraction) {
  if (times.empty()) return 0;
  const auto nth = times.begin() + static_cast<ptrdiff_t>(std::ceil(fraction * times.size())) - 1;
  std::ranges::nth_element(times, nth);
  return Seconds(*nth).count() * 1000;
}

class Run {
 public:
  explicit Run(const Options& options) : options_(options), requests_(read_requests(options.requests)) {}

  void drive() {
    asio::io_context context(BOOST_ASIO_CONCURRENCY_HINT_UNSAFE);
    size_t open = options_.connections;
    for (size_t i = 0; i < options_.connections; ++i) {
      tcp::socket socket(context);
      socket.connect({asio::ip::address_v4::loopback(), options_.port});
      socket.set_option(tcp::no_delay(true));
      auto work =
          options_.reply_bytes ? converse<SizedReply>(std::move(socket)) : converse<HttpReply>(std::move(socket));
      asio::co_spawn(context, std::move(work), [&](const std::exception_ptr& error) {
        if (error) std::rethrow_exception(error);
        --open;
      });
    }
    start_ = Clock::now();
    measured_from_ = start_ + ticks(options_.warmup);
    end_ = measured_from_ + ticks(options_.seconds);
    context.run_until(end_ + kPatience);
    failures_ += open;
  }

  void print() {
    fmt::println(
        R"({{"rate": {:.1f}, "failures": {}, "unsent": {}, "p50_ms": {:.4f}, "p90_ms": {:.4f}, "p99_ms": {:.4f}, )"
        R"("p999_ms": {:.4f}, "max_ms": {:.4f}, "send_delay_p50_ms": {:.4f}, "send_delay_p99_ms": {:.4f}}})",
        answered_ / options_.seconds, failures_, unsent_, percentile_ms(latencies_, 0.5),
        percentile_ms(latencies_, 0.9), percentile_ms(latencies_, 0.99), percentile_ms(latencies_, 0.999),
        percentile_ms(latencies_, 1), percentile_ms(send_delays_, 0.5), percentile_ms(send_delays_, 0.99));
  }

 private:
  // Whichever connection is free claims the next request, and waits for its time.
  template <class Reply>
  asio::awaitable<void> converse(tcp::socket socket) {
    asio::steady_timer timer(socket.get_executor());
    beast::flat_buffer buffer;
    while (true) {
      const size_t index = next_++;
      const Clock::time_point due = options_.rate > 0 ? start_ + ticks(index / options_.rate) : Clock::now();
      if (due >= end_) co_return;
      if (const Clock::time_point now = Clock::now(); now < due) {
        timer.expires_at(due);
        co_await timer.async_wait();
      } else if (now >= end_) {  // A backlog is not worked off, but its wait so far counts.
        ++unsent_;
        latencies_.push_back(now - due);
        continue;
      }
      const Clock::time_point sent = Clock::now();
      co_await asio::async_write(socket, asio::buffer(requests_[index % requests_.size()]));
      Reply reply(options_);
      while (!reply.is_done()) {
        buffer.commit(co_await socket.async_read_some(buffer.prepare(kReadBytes)));
        buffer.consume(reply.take(buffer.data()));
      }
      record(due, sent, reply.is_good());
    }
  }

  void record(Clock::time_point due, Clock::time_point sent, bool is_good) {
    const Clock::time_point now = Clock::now();
    failures_ += !is_good;
    answered_ += now >= measured_from_ && now < end_;
    if (due < measured_from_) return;
    latencies_.push_back(now - due);
    send_delays_.push_back(sent - due);
  }

  const Options options_;
  const std::vector<std::string> requests_;
  Clock::time_point start_, measured_from_, end_;
  size_t next_ = 0, answered_ = 0, failures_ = 0, unsent_ = 0;
  std::vector<Clock::duration> latencies_, send_delays_;
};

}  // namespace

int main(int argc, char** argv) {
  Options options;
  CLI::App app("Sends prepared requests to a loopback port, and prints their latencies as JSON.");
  app.add_option("REQUESTS", options.requests, "A file of requests, each after its 32-bit size. They repeat in turn")
      ->required()
      ->check(CLI::ExistingFile);
  app.add_option("--port", options.port)->required();
  app.add_option("--rate", options.rate, "Requests a second. Default: as many as are answered")
      ->check(CLI::NonNegativeNumber);
  app.add_option("--seconds", options.seconds, "How long to measure")->check(CLI::PositiveNumber);
  app.add_option("--warmup", options.warmup, "Seconds before that")->check(CLI::NonNegativeNumber);
  app.add_option("--connections", options.connections)->check(CLI::PositiveNumber);
  app.add_option("--reply-bytes", options.reply_bytes, "The size of every reply. Default: replies are HTTP");
  CLI11_PARSE(app, argc, argv);
#ifdef __linux__
  prctl(PR_SET_TIMERSLACK, 1);  // By default a sleep may run 50 microseconds over.
#endif
  try {
    Run run(options);
    run.drive();
    run.print();
    return 0;
  } catch (const std::exception& error) {
    fmt::println(stderr, "load_generator: {}", error.what());
    return 1;
  }
}
