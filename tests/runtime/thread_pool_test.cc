#include "runtime/cpu/thread_pool.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <latch>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

#include "runtime/fork.h"

namespace plait::runtime {
namespace {

bool runs_each_task_once(int64_t count, int threads) {
  std::vector<int> runs(count);
  std::vector<std::atomic<int>> sitting(threads);
  std::atomic<bool> worker_was_shared = false;
  parallel_for(count, threads, [&](int64_t first, int64_t end, int worker) {
    if (++sitting.at(worker) != 1) worker_was_shared = true;
    for (int64_t task = first; task < end; ++task) ++runs.at(task);
    --sitting[worker];
  });
  return !worker_was_shared && std::ranges::count(runs, 1) == count;
}

// It returns only if that many threads are in tasks at once.
void meet(int threads) {
  std::latch all(threads);
  parallel_for(threads, threads, [&](int64_t, int64_t, int) { all.arrive_and_wait(); });
}

TEST(ThreadPool, RunsEachTaskOnce) {
  for (const int threads : {1, 2, 7, 3}) {
    for (const int64_t count : {0, 1, 2, 3, 31, 1000, 10007}) {
      EXPECT_TRUE(runs_each_task_once(count, threads)) << count << " tasks on " << threads;
    }
  }
}

TEST(ThreadPool, OneThreadIsTheCaller) {
  std::thread::id runner;
  parallel_for(100, 1, [&](int64_t, int64_t, int) { runner = std::this_thread::get_id(); });
  EXPECT_EQ(runner, std::this_thread::get_id());
}

TEST(ThreadPool, WakesWorkersThatSleep) {
  for (int round = 0; round < 3; ++round) {
    meet(4);
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  EXPECT_TRUE(runs_each_task_once(100, 4));
}

TEST(ThreadPool, ABusyPoolDoesNotBlockAnotherCaller) {
  std::latch started(2);
  std::latch other_finished(1);
  std::thread occupier([&] {
    parallel_for(2, 2, [&](int64_t, int64_t, int) {
      started.count_down();
      other_finished.wait();
    });
  });
  started.wait();
  EXPECT_TRUE(runs_each_task_once(100, 2));
  other_finished.count_down();
  occupier.join();
}

TEST(ThreadPool, ServesManyCallers) {
  std::vector<std::jthread> callers;
  for (int caller = 0; caller < 4; ++caller) {
    callers.emplace_back([] {
      for (int round = 0; round < 500; ++round) ASSERT_TRUE(runs_each_task_once(round, 2 + round % 3));
    });
  }
}

TEST(Fork, AChildHasWorkersOfItsOwn) {
  meet(3);
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    meet(3);
    _exit(fork_generation() == 1 && runs_each_task_once(100, 3) ? 0 : 1);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(fork_generation(), 0U);
}

}  // namespace
}  // namespace plait::runtime
