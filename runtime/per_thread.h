// State of one thread that is still usable in static and thread-local destructors.
#pragma once

#include <pthread.h>

#include <memory>
#include <new>
#include <utility>

#include "runtime/fork.h"

namespace plait::runtime {

// A POSIX key's destructor runs after those of thread_local objects, runs again if the value comes back, and
// does not run when the process exits. A plain thread_local T would be dead before the last tensor is.
template <class T>
class PerThread {
 public:
  static T& get() { return instance_ != nullptr ? *instance_ : create(); }
  // Null unless this thread has called get(). For paths that must not fail.
  static T* find() { return instance_; }

 private:
  struct Key {
    pthread_key_t key{};
    Key() {
      const auto destroy = [](void*) { delete std::exchange(instance_, nullptr); };
      if (pthread_key_create(&key, destroy) != 0) throw std::bad_alloc();
    }
  };

  [[gnu::noinline]] static T& create() {
    auto instance = std::make_unique<T>();
    if (pthread_setspecific(immortal<Key>().key, instance.get()) != 0) throw std::bad_alloc();
    instance_ = instance.release();
    return *instance_;
  }

  static inline constinit thread_local T* instance_ = nullptr;
};

}  // namespace plait::runtime
