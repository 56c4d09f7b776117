#pragma once

#include <functional>

#include "offline/progress.h"
#include "offline/resources.h"

namespace tilesaw {

// Runs `job(memory_limit, progress)` with a progress bar if standard error is a terminal. SIGINT, SIGTERM and SIGHUP
// cancel it, so that it cleans up.
void run_in_terminal(const Resources& resources, const std::function<void(size_t, Progress&)>& job);

// If a signal cancelled the job, ends the process as that signal would have.
void die_of_any_signal();

}  // namespace tilesaw
