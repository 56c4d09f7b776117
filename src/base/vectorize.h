#pragma once

// Compiles a hot function, with all that it calls, for both AVX2 and baseline x86-64; the loader picks one.
#if defined(__x86_64__) && defined(__linux__) && !defined(__clang__) && !defined(__SANITIZE_ADDRESS__) && \
    !defined(__SANITIZE_THREAD__)
#define TILESAW_VECTORIZED [[gnu::target_clones("arch=x86-64-v3", "default"), gnu::flatten]]
#else
#define TILESAW_VECTORIZED
#endif
