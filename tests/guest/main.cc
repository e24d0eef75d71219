// A program for guest_test.py. It prints its result, the kernels that it compiled and those that it read.
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <string>
#include <thread>

#include <plait/plait.h>

namespace {

namespace pl = plait;

// 1065, from three kernels.
int compute() {
  const pl::Tensor x = pl::tensor({1.f, 2.f, 3.f});
  return (x * x + 1).sum().item<int>() + pl::exp2(x + 7).max().item<int>() + (x * 4).sum().item<int>();
}

// Older than all that plait and LLVM make, and so destroyed after them.
struct Late {
  pl::Tensor x;
  ~Late() {
    if (x.defined()) std::printf("%d %d\n", compute(), (x.flip(0) - x).max().item<int>());
  }
} late;

// Children are forked all through another thread's first use of the library.
bool children_work() {
  constexpr int kChildren = 8;
  const std::jthread starter(compute);
  for (int child = 0; child < kChildren; ++child) {
    std::this_thread::sleep_for(std::chrono::microseconds(50 << child));
    if (fork() != 0) continue;
    alarm(120);
    _exit(compute() == 1065 ? 0 : 1);
  }
  int successes = 0;
  for (int status = 0; wait(&status) > 0;) successes += status == 0 ? 1 : 0;
  return successes == kChildren;
}

}  // namespace

int main(int argc, char** argv) {
  const std::string mode = argc > 1 ? argv[1] : "";
  if (mode == "fork") return children_work() ? 0 : 1;
  if (mode.starts_with("late")) late.x = pl::tensor({1.f, 5.f});
  if (mode == "late-only") return 0;
  const int result = compute();
  std::printf("%d %ld %ld\n", result, pl::counters().kernels_compiled, pl::counters().disk_cache_hits);
}
