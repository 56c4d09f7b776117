#include "cli/terminal.h"

#include <csignal>
#include <iostream>

#include <fmt/format.h>
#include <indicators/progress_bar.hpp>
#include <unistd.h>

namespace tilesaw {
namespace {

std::atomic<int> received_signal = 0;

void on_signal(int signal) { received_signal = signal; }

class ProgressLine {
 public:
  ProgressLine() = default;
  ~ProgressLine() {
    if (shown_) std::cerr << "\r\033[K" << std::flush;
  }
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;

  void show(const Progress& progress) {
    shown_ = true;
    bar_.set_option(indicators::option::PrefixText(fmt::format("{:19}", progress.stage.load())));
    // At 100 the bar would end its line.
    bar_.set_progress(std::min<size_t>(99, 100 * progress.done / std::max<size_t>(1, progress.total)));
  }

 private:
  indicators::ProgressBar bar_{indicators::option::BarWidth(30), indicators::option::ShowPercentage(true),
                               indicators::option::Stream(std::cerr)};
  bool shown_ = false;
};

}  // namespace

void catch_signals() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    if (std::signal(signal, on_signal) == SIG_IGN) std::signal(signal, SIG_IGN);  // As under nohup.
  }
}

bool was_signalled() { return received_signal != 0; }

void run_in_terminal(const Resources& resources, const std::function<void(size_t, Progress&)>& job) {
  catch_signals();
  Progress progress;
  ProgressLine line;
  resources.run([&](size_t memory_limit) { job(memory_limit, progress); },
                [&, is_terminal = isatty(STDERR_FILENO) != 0] {
                  if (is_terminal) line.show(progress);
                  return received_signal == 0;
                });
}

void die_of_any_signal() {
  if (received_signal == 0) return;
  std::signal(received_signal, SIG_DFL);
  std::raise(received_signal);
}

}  // namespace tilesaw
