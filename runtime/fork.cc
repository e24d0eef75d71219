#include "runtime/fork.h"

#include <pthread.h>

#include <utility>

namespace plait::runtime {
namespace {

constinit uint32_t generation = 0;  // written only while a child has its one thread
constinit std::mutex list_mutex;
constinit ForkSafeMutex* first_mutex = nullptr;

constinit std::mutex entrance;  // to a NoFork scope. A fork holds it, so that new scopes cannot starve it.
constinit std::atomic<int> threads_inside = 0;
constinit thread_local int depth = 0;

}  // namespace

struct ForkHandlers {
  static void lock_all() {
    entrance.lock();
    for (int inside = threads_inside; inside != 0; inside = threads_inside) threads_inside.wait(inside);
    list_mutex.lock();
    for (ForkSafeMutex* mutex = first_mutex; mutex != nullptr; mutex = mutex->next_) mutex->lock();
  }
  static void unlock_all() {
    for (ForkSafeMutex* mutex = first_mutex; mutex != nullptr; mutex = mutex->next_) mutex->unlock();
    list_mutex.unlock();
    entrance.unlock();
  }
  static void start_child() {
    ++generation;
    unlock_all();
  }

  static inline const int kRegistered = pthread_atfork(lock_all, unlock_all, start_child);
};

uint32_t fork_generation() { return generation; }

NoFork::NoFork() {
  if (depth++ != 0) return;
  const std::scoped_lock lock(entrance);
  ++threads_inside;
}

NoFork::~NoFork() {
  if (--depth == 0 && --threads_inside == 0) threads_inside.notify_all();
}

ForkSafeMutex::ForkSafeMutex() {
  const std::scoped_lock lock(list_mutex);
  next_ = std::exchange(first_mutex, this);
}

}  // namespace plait::runtime
