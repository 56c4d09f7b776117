#pragma once

#include <cstddef>
#include <functional>

namespace tilesaw {

// Runs `job` with `threads` threads for the functions below. Meanwhile the calling thread calls `keep_going` about
// twenty times a second; if that returns false, the job ends with Cancelled.
void run_job(size_t threads, const std::function<void()>& job, const std::function<bool()>& keep_going);

// The threads of the current job, or outside one the cores that the process may use.
size_t thread_count();

// Throws Cancelled if the job was cancelled or has failed on another thread.
void stop_if_cancelled();

// Calls `body` for each index, starting them in order.
void parallel_for(size_t count, const std::function<void(size_t)>& body);

// Calls `body(begin, end)` for blocks that cover `count` cheap steps: just once, unless there are many.
void parallel_blocks(size_t count, const std::function<void(size_t, size_t)>& body);

// Takes tasks from `next` until it returns an empty one, and runs them in parallel. Each returns a step, possibly
// empty, and those run one at a time in the tasks' order. If several tasks fail, the earliest one's error is thrown.
using OrderedStep = std::function<void()>;
using Task = std::function<OrderedStep()>;
void pipeline(const std::function<Task()>& next);

}  // namespace tilesaw
