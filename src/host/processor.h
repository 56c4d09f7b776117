#pragma once

namespace tilesaw {

// Our own code is baseline x86-64, but Arrow is built for SSE4.2 and POPCNT, and the other libraries for SSE3.
inline bool is_processor_supported() {
  __builtin_cpu_init();
  return __builtin_cpu_supports("x86-64-v2");
}

constexpr char kUnsupportedProcessor[] =
    "tilesaw needs an x86-64-v2 processor, with SSE4.2 and POPCNT, and this is not one. "
    "For a virtual machine, choose a later CPU model, such as `host`.\n";

}  // namespace tilesaw
