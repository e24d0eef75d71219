#include "runtime/fork.h"

#include <pthread.h>

#include <utility>

namespace plait::runtime {
namespace {

constinit uint32_t generation = 0;  // written only while a child has its one thread
constinit std::mutex list_mutex;
constinit ForkSafeMutex* first_mutex = nullptr;

}  // namespace

struct ForkHandlers {
  static void lock_all() {
    list_mutex.lock();
    for (ForkSafeMutex* mutex = first_mutex; mutex != nullptr; mutex = mutex->next_) mutex->lock();
  }
  static void unlock_all() {
    for (ForkSafeMutex* mutex = first_mutex; mutex != nullptr; mutex = mutex->next_) mutex->unlock();
    list_mutex.unlock();
  }
  static void start_child() {
    ++generation;
    unlock_all();
  }

  static inline const int kRegistered = pthread_atfork(lock_all, unlock_all, start_child);
};

uint32_t fork_generation() { return generation; }

ForkSafeMutex::ForkSafeMutex() {
  const std::scoped_lock lock(list_mutex);
  next_ = std::exchange(first_mutex, this);
}

}  // namespace plait::runtime
