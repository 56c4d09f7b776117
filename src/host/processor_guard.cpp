// Ends the process with a message if the libraries would meet an illegal instruction. Their constructors run before
// ours, but the loader resolves an indirect function before any constructor.

#include <tuple>

#include <unistd.h>

#include "host/processor.h"

namespace {

void do_nothing() {}

extern "C" [[gnu::used]] decltype(&do_nothing) tilesaw_check_processor() {
  if (tilesaw::is_processor_supported()) return do_nothing;
  std::ignore = write(STDERR_FILENO, tilesaw::kUnsupportedProcessor, sizeof tilesaw::kUnsupportedProcessor - 1);
  _exit(1);
}

[[gnu::ifunc("tilesaw_check_processor")]] void checked();
[[gnu::used]] const auto kResolvedOnLoading = &checked;

}  // namespace
