#include "runtime/cpu/thread_pool.h"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <deque>
#include <exception>
#include <mutex>
#include <thread>

#include "ir/float_environment.h"
#include "runtime/cpu/cpu_quota.h"
#include "runtime/fork.h"

namespace plait::runtime {
namespace {

// Long enough to span the gap between the launches of a loop, as waking a sleeper costs about as much.
constexpr std::chrono::microseconds kSpinTime{100};
constexpr int64_t kClaimsPerWorker = 16;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

uint32_t await_change(const std::atomic<uint32_t>& word, uint32_t old) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  while (word.load(std::memory_order_relaxed) == old && std::chrono::steady_clock::now() < deadline) relax();
  word.wait(old);
  return word.load();
}

// Blocks all signals while a worker thread is created. The thread inherits that mask, so it never receives
// the host program's signals.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE}) sigdelset(&all, fault);
    pthread_sigmask(SIG_BLOCK, &all, &previous_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

 private:
  sigset_t previous_{};
};

// Each worker starts on its own range of the tasks, so that it touches the same memory in one launch after
// another. When it has finished those it steals from the other ranges, so a late worker delays nobody.
class ThreadPool {
 public:
  bool try_run(int64_t count, int threads, TaskRunner run) {
    const std::unique_lock lock(caller_, std::try_to_lock);
    if (!lock.owns_lock()) return false;
    open(count, add_workers(threads), run);
    work(0);
    close();
    return true;
  }

 private:
  struct alignas(64) Worker {
    std::atomic<int64_t> next_task = 0;
    int64_t end_task = 0;
    alignas(64) std::atomic<uint32_t> calls = 0;
  };

  // The low bits of `gate_` count the workers that are in the current job. The job's fields change only while
  // `gate_` is 0.
  static constexpr uint32_t kOpen = uint32_t{1} << 31;

  // Starts threads until there are `wanted` workers, and returns how many there are. If the system refuses a
  // thread, the job runs on fewer.
  int add_workers(int wanted) {
    while (worker_count_ < wanted) {
      try {
        if (std::ssize(workers_) == worker_count_) workers_.emplace_back();
        const SignalsBlocked blocked;
        std::thread(&ThreadPool::serve, this, worker_count_, &workers_.back()).detach();
      } catch (const std::exception&) {
        return worker_count_;
      }
      ++worker_count_;
    }
    return wanted;
  }

  void open(int64_t count, int threads, const TaskRunner& run) {
    run_ = &run;
    threads_ = threads;
    claim_size_ = std::max<int64_t>(1, count / (threads * kClaimsPerWorker));
    int64_t next = 0;
    for (int worker = 0; worker < threads; ++worker) {
      workers_[worker].next_task.store(next, std::memory_order_relaxed);
      next += count / threads + (worker < count % threads ? 1 : 0);
      workers_[worker].end_task = next;
    }
    gate_.store(kOpen);
    for (int worker = 1; worker < threads; ++worker) {
      ++workers_[worker].calls;
      workers_[worker].calls.notify_one();
    }
  }

  void close() {
    uint32_t inside = gate_.fetch_and(~kOpen) & ~kOpen;
    while (inside != 0) inside = await_change(gate_, inside);
  }

  void work(int own_worker) {
    for (int step = 0; step < threads_; ++step) {
      Worker& worker = workers_[(own_worker + step) % threads_];
      while (worker.next_task.load(std::memory_order_relaxed) < worker.end_task) {
        const int64_t first = worker.next_task.fetch_add(claim_size_, std::memory_order_relaxed);
        if (first < worker.end_task)
          (*run_)(first, std::min(first + claim_size_, worker.end_task), own_worker);
      }
    }
  }

  bool enter() {
    uint32_t gate = gate_.load();
    while ((gate & kOpen) != 0) {
      if (gate_.compare_exchange_weak(gate, gate + 1)) return true;
    }
    return false;
  }

  [[noreturn]] void serve(int index, const Worker* worker) {
    pthread_setname_np(pthread_self(), "plait worker");
    // A thread starts with the floating-point modes of the one that created it.
    const ir::DefaultFloatEnvironment environment;
    for (uint32_t calls = 0;;) {
      calls = await_change(worker->calls, calls);
      if (!enter()) continue;
      if (index < threads_) work(index);
      if (--gate_ == 0) gate_.notify_one();
    }
  }

  std::mutex caller_;
  std::deque<Worker> workers_{1};  // the caller is worker 0
  int worker_count_ = 1;

  const TaskRunner* run_ = nullptr;
  int threads_ = 0;
  int64_t claim_size_ = 1;
  alignas(64) std::atomic<uint32_t> gate_ = 0;
};

int allowed_cpus() {
  cpu_set_t allowed;
  if (sched_getaffinity(getpid(), sizeof(allowed), &allowed) == 0) return CPU_COUNT(&allowed);
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

}  // namespace

void parallel_for(int64_t count, int threads, TaskRunner run) {
  if (count <= 0) return;
  threads = static_cast<int>(std::min<int64_t>(threads, count));
  if (threads <= 1 || !per_process<ThreadPool>().try_run(count, threads, run)) run(0, count, 0);
}

int available_cpus() {
  const int allowed = allowed_cpus();
  return std::min(allowed, cpu_quota().value_or(allowed));
}

}  // namespace plait::runtime
