// Shared state that a forked child can go on using, whatever the parent's other threads were doing.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>

namespace plait::runtime {

// 0 in the first process, and one more in each child than in its parent.
uint32_t fork_generation();

// fork() waits for the end of every such scope, so code in one may use locks and static variables that know
// nothing of forks. Scopes nest, and do not exclude each other. None waits for a thread that is outside one.
class NoFork {
 public:
  NoFork();
  NoFork(const NoFork&) = delete;
  NoFork& operator=(const NoFork&) = delete;
  ~NoFork();
};

// fork() waits for it, so the child finds what it guards whole. It is never destroyed, and no other lock is
// taken under it.
class ForkSafeMutex {
 public:
  ForkSafeMutex();
  void lock() { mutex_.lock(); }
  void unlock() { mutex_.unlock(); }

 private:
  friend struct ForkHandlers;

  std::mutex mutex_;
  ForkSafeMutex* next_;
};

// The one T, made on first use and never destroyed. A child that was forked while another thread initialised
// a plain static variable would wait for that thread for ever.
template <class T>
T& immortal() {
  static constinit std::atomic<T*> ready = nullptr;
  if (T* instance = ready.load(std::memory_order_acquire)) [[likely]]
    return *instance;
  const NoFork no_fork;
  static T* const instance = new T;
  ready.store(instance, std::memory_order_release);
  return *instance;
}

// The one T of this process, never destroyed. A child abandons its parent's, and makes its own.
template <class T>
T& per_process() {
  struct Instance {
    uint32_t generation = fork_generation();
    T value;
  };
  static constinit std::atomic<Instance*> current = nullptr;
  Instance* seen = current.load(std::memory_order_acquire);
  if (seen != nullptr && seen->generation == fork_generation()) return seen->value;
  auto fresh = std::make_unique<Instance>();
  return current.compare_exchange_strong(seen, fresh.get()) ? fresh.release()->value : seen->value;
}

}  // namespace plait::runtime
