#pragma once

#include <functional>

#include "offline/progress.h"
#include "offline/resources.h"

namespace tilesaw {

// From now on SIGINT, SIGTERM and SIGHUP do not end the process, but ask it to stop.
void catch_signals();
bool was_signalled();

// Runs `job(memory_limit, progress)` with a progress bar if standard error is a terminal. Those signals
// cancel it, so that it cleans up.
void run_in_terminal(const Resources& resources, const std::function<void(size_t, Progress&)>& job);

// If a signal cancelled the job, ends the process as that signal would have.
void die_of_any_signal();

}  // namespace tilesaw
