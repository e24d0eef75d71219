// Tells AddressSanitizer about memory that plait keeps for reuse. In other builds this does nothing.
#pragma once

#include <cstddef>

#include <absl/base/config.h>

#ifdef ABSL_HAVE_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#endif

namespace plait::runtime {

#ifdef ABSL_HAVE_ADDRESS_SANITIZER
inline constexpr bool kSanitizesAddresses = true;
inline void poison(const void* begin, size_t bytes) { __asan_poison_memory_region(begin, bytes); }
inline void unpoison(const void* begin, size_t bytes) { __asan_unpoison_memory_region(begin, bytes); }
#else
inline constexpr bool kSanitizesAddresses = false;
inline void poison(const void* /*begin*/, size_t /*bytes*/) {}
inline void unpoison(const void* /*begin*/, size_t /*bytes*/) {}
#endif

}  // namespace plait::runtime
