// Many threads at once, and forks among them.
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <functional>
#include <string>
#include <thread>
#include <vector>

#include <gtest/gtest.h>
#include <plait/plait.h>

#include "runtime/settings.h"
#include "tests/process/programs.h"

namespace plait {
namespace {

// It is large enough for the workers, and for the pool of large blocks.
bool large_sum_is_right(int value) {
  return (ones({1 << 19}) * value).eval().sum().item<int>() == value << 19;
}

// One letter for each worker, as in ps: S if it sleeps.
std::string worker_states() {
  std::string states;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string line;
    std::getline(std::ifstream(task.path() / "stat"), line);
    if (line.find("(plait worker)") != std::string::npos) states += line[line.find(')') + 2];
  }
  return states;
}

TEST(ManyThreads, ShareTensorsWhileCachesAndPoolsTurnOver) {
  const SmallCaches small;
  const Tensor stored = ones({1 << 16}).eval();
  Tensors pending;
  for (int step = 0; step < 12; ++step) pending.push_back((step == 0 ? stored : pending.back()) + stored);
  const auto work = [&](int thread) {
    for (int round = 0; round < 12; ++round) {
      const int step = (5 * thread + round) % 12;
      const Tensor& shared = pending[step];
      EXPECT_EQ((round % 3 == 0 ? shared.eval() : shared).max().item<int>(), step + 2);
      EXPECT_TRUE(runs_rightly(step % 4));
      if (round == thread) release_memory();
    }
  };
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 8; ++thread) threads.emplace_back(work, thread);
}

TEST(Workers, SleepWhenIdle) {
  const runtime::ScopedSettings three({.threads = 3});
  ASSERT_TRUE(large_sum_is_right(3));
  const auto all_sleep = [] {
    const std::string states = worker_states();
    return states.size() >= 2 && states.find_first_not_of('S') == std::string::npos;
  };
  for (int look = 0; look < 60000 && !all_sleep(); ++look) usleep(1000);
  EXPECT_TRUE(all_sleep()) << worker_states();
}

TEST(Fork, AChildWorksWhateverOtherThreadsWereDoing) {
  const SmallCaches small;
  const runtime::ScopedSettings two({.threads = 2});
  const std::function<bool(int)> activities[] = {
      [](int round) { return runs_rightly(round % 8); },  // compiles, loads and unloads
      [](int round) { return large_sum_is_right(round % 8); },
      [](int round) {
        if (round % 8 == 0) release_memory();
        const std::vector<std::byte> bytes(size_t{1} << (round % 20));
        return from_bytes(bytes, {std::ssize(bytes)}, u8).is_evaluated();
      }};
  std::vector<std::jthread> threads;
  for (const auto& activity : activities) {
    threads.emplace_back([&](const std::stop_token& stop) {
      for (int round = 0; !stop.stop_requested(); ++round) ASSERT_TRUE(activity(round));
    });
  }
  for (int round = 0; round < 12; ++round) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(120);
      release_memory();
      _exit(runs_rightly(10) && large_sum_is_right(5) ? 0 : 1);
    }
    int status = -1;
    ASSERT_EQ(waitpid(child, &status, 0), child);
    ASSERT_EQ(status, 0) << round;
  }
}

}  // namespace
}  // namespace plait
