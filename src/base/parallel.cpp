#include "base/parallel.h"

#include <atomic>
#include <chrono>
#include <future>

#include <absl/cleanup/cleanup.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_pipeline.h>
#include <oneapi/tbb/task.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#ifdef TILESAW_ANNOTATE_THREADS
#include <sanitizer/tsan_interface.h>
#endif

#include "base/error.h"

namespace tilesaw {
namespace {

constexpr auto kPollInterval = std::chrono::milliseconds(50);
constexpr size_t kBlockSteps = size_t{1} << 17;

// ThreadSanitizer cannot see how TBB hands work from one thread to another, so it is told: all that comes before a
// `release` comes before every later `acquire`.
struct Handover {
#ifdef TILESAW_ANNOTATE_THREADS
  void release() { __tsan_release(this); }
  void acquire() { __tsan_acquire(this); }
#else
  void release() {}
  void acquire() {}
#endif
};

// The start and the end of work on other threads.
struct Fork {
  Fork() { start.release(); }
  ~Fork() { end.acquire(); }

  // Call first in each task, and keep the result until it ends.
  [[nodiscard]] auto task(bool follows_others = false) {
    start.acquire();
    if (follows_others) end.acquire();
    return absl::Cleanup([this] { end.release(); });
  }

  Handover start;
  Handover end;
};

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
  Fork fork;
  const auto work = [&](size_t /*worker*/) {
    const auto task = fork.task();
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
  Fork fork;
  bool source_failed = false;
  const auto take = [&](tbb::flow_control& flow) -> Task {
    const auto stage = fork.task(true);
    try {
      Task task = source_failed ? Task() : next();
      if (!task) flow.stop();
      return task;
    } catch (...) {
      source_failed = true;
      return [step = rethrow_in_order()] { return step; };
    }
  };
  const auto run = [&](Task task) {
    const auto stage = fork.task(true);
    try {
      return std::exchange(task, nullptr)();
    } catch (...) {
      return rethrow_in_order();
    }
  };
  const auto finish = [&](OrderedStep step) {
    const auto stage = fork.task(true);
    if (step) std::exchange(step, nullptr)();
  };
  run_isolated([&] {
    tbb::parallel_pipeline(2 * thread_count(),
                           tbb::make_filter<void, Task>(tbb::filter_mode::serial_in_order, take) &
                               tbb::make_filter<Task, OrderedStep>(tbb::filter_mode::parallel, run) &
                               tbb::make_filter<OrderedStep, void>(tbb::filter_mode::serial_in_order, finish));
  });
}

}  // namespace tilesaw
