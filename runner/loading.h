// For opening libraries at run time, on any number of threads at once.
//
// Threads share only words that go from null to their last value, so there is no lock.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// From <dlfcn.h>, which a cross compiler may lack.
void* dlopen(const char* file, int flags);
void* dlsym(void* library, const char* name);
enum { kPlaitBindNow = 2 };

static inline void* plait_acquire(void* const* shared) { return __atomic_load_n(shared, __ATOMIC_ACQUIRE); }
static inline void plait_release(void** shared, void* value) {
  __atomic_store_n(shared, value, __ATOMIC_RELEASE);
}

// Stores the value unless another thread has stored one first, and returns whether it did.
static inline bool plait_publish(void** shared, void* value) {
  void* none = NULL;
  return __atomic_compare_exchange_n(shared, &none, value, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
}

// Copies a shared table of functions, and returns whether it was complete.
static inline bool plait_acquire_all(void* const* shared, void** own, int count) {
  for (int index = 0; index < count; ++index) {
    own[index] = plait_acquire(&shared[index]);
    if (own[index] == NULL) return false;
  }
  return true;
}
