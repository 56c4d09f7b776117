#include "base/parallel.h"

#include <atomic>
#include <chrono>
#include <future>

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_pipeline.h>
#include <oneapi/tbb/task.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include "base/error.h"

namespace tilesaw {
namespace {

constexpr auto kPollInterval = std::chrono::milliseconds(50);
constexpr size_t kBlockSteps = size_t{1} << 17;

// Isolated, a waiting thread starts no unrelated task, whose memory would add to its own.
template <class Body>
void run_isolated(const Body& body) {
  tbb::this_task_arena::isolate(body);
  stop_if_cancelled();  // A cancelled loop returns with work undone.
}

}  // namespace

void run_job(size_t threads, const std::function<void()>& job, const std::function<bool()>& keep_going) {
  const tbb::global_control permit(tbb::global_control::max_allowed_parallelism, std::max(threads, thread_count()));
  tbb::task_arena arena(static_cast<int>(threads));
  tbb::task_group_context context;
  auto outcome = std::async(std::launch::async, [&] {
    arena.execute([&] {
      tbb::task_group group(context);
      if (group.run_and_wait(job) == tbb::canceled) throw Cancelled();
    });
  });
  while (outcome.wait_for(kPollInterval) != std::future_status::ready) {
    if (!keep_going()) {
      context.cancel_group_execution();
      break;
    }
  }
  outcome.get();
}

size_t thread_count() { return tbb::this_task_arena::max_concurrency(); }

void stop_if_cancelled() {
  if (tbb::is_current_task_group_canceling()) throw Cancelled();
}

void parallel_for(size_t count, const std::function<void(size_t)>& body) {
  std::atomic<size_t> next = 0;
  const auto work = [&](size_t /*worker*/) {
    for (size_t index = next++; index < count; index = next++) {
      stop_if_cancelled();
      body(index);
    }
  };
  if (count <= 1) return work(0);
  run_isolated([&] { tbb::parallel_for(size_t{0}, std::min(count, thread_count()), work, tbb::simple_partitioner()); });
}

void parallel_blocks(size_t count, const std::function<void(size_t, size_t)>& body) {
  const size_t blocks = std::max<size_t>(1, count / kBlockSteps);
  parallel_for(blocks, [&](size_t block) { body(count * block / blocks, count * (block + 1) / blocks); });
}

void pipeline(const std::function<Task()>& next) {
  const auto rethrow_in_order = [] -> OrderedStep {
    return [error = std::current_exception()] { std::rethrow_exception(error); };
  };
  bool source_failed = false;
  const auto take = [&](tbb::flow_control& flow) -> Task {
    try {
      Task task = source_failed ? Task() : next();
      if (!task) flow.stop();
      return task;
    } catch (...) {
      source_failed = true;
      return [step = rethrow_in_order()] { return step; };
    }
  };
  const auto run = [&](const Task& task) {
    try {
      return task();
    } catch (...) {
      return rethrow_in_order();
    }
  };
  const auto finish = [](const OrderedStep& step) {
    if (step) step();
  };
  run_isolated([&] {
    tbb::parallel_pipeline(2 * thread_count(),
                           tbb::make_filter<void, Task>(tbb::filter_mode::serial_in_order, take) &
                               tbb::make_filter<Task, OrderedStep>(tbb::filter_mode::parallel, run) &
                               tbb::make_filter<OrderedStep, void>(tbb::filter_mode::serial_in_order, finish));
  });
}

}  // namespace tilesaw
