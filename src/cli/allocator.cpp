// A request makes many small allocations, which take a quarter of its time with the C library's allocator.

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)  // They bring their own.
#include <mimalloc-new-delete.h>
#endif
