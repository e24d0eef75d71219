// The checked longjmp refuses to change stacks, and swapcontext makes a system call every time.
#undef _FORTIFY_SOURCE

#include "tests/fake_cuda/block.h"

#include <ucontext.h>

#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstdint>
#include <span>
#include <vector>

#include "tests/fake_cuda/fault.h"

namespace plait::fake_cuda {
namespace {

constexpr unsigned kWarpSize = 32;
constexpr unsigned kMaxThreads = 1024;
constexpr size_t kStackBytes = size_t{128} << 10;

enum class Stop : uint8_t { exchange, barrier, end };

// Once started, it runs the thread of its place in every block.
struct Fiber {
  jmp_buf resume;
  void* stack = nullptr;
  Stop stop = Stop::end;
  unsigned members = 0;
  int distance = 0;
  unsigned long long offered = 0;
  unsigned long long received = 0;
};

std::array<Fiber, kMaxThreads> fibers;
Fiber* running = nullptr;
jmp_buf scheduler;
const std::function<void()>* thread_body = nullptr;

void pause(Stop stop) {
  running->stop = stop;
  if (_setjmp(running->resume) == 0) _longjmp(scheduler, 1);
}

[[noreturn]] void run_fiber() {
  while (true) {
    (*thread_body)();
    pause(Stop::end);
  }
}

void resume(Fiber& fiber) {
  running = &fiber;
  if (_setjmp(scheduler) != 0) return;
  if (running->stack != nullptr) _longjmp(running->resume, 1);
  ucontext_t start;
  getcontext(&start);
  running->stack = operator new(kStackBytes);
  start.uc_stack = {.ss_sp = running->stack, .ss_flags = 0, .ss_size = kStackBytes};
  makecontext(&start, run_fiber, 0);
  setcontext(&start);
}

void barrier() { pause(Stop::barrier); }

unsigned long long exchange(unsigned members, unsigned long long bits, int distance) {
  running->members = members;
  running->offered = bits;
  running->distance = distance;
  pause(Stop::exchange);
  return running->received;
}

void deliver(std::span<Fiber> warp) {
  for (size_t lane = 0; lane < warp.size(); ++lane) {
    Fiber& fiber = warp[lane];
    const size_t partner = lane ^ fiber.distance;
    if (partner >= warp.size() || fiber.members != (uint64_t{1} << warp.size()) - 1)
      fault("an exchange names threads that its warp does not have");
    fiber.received = warp[partner].offered;
  }
}

void require_agreement(std::span<const Fiber> threads) {
  if (std::ranges::any_of(threads, [&](const Fiber& fiber) { return fiber.stop != threads[0].stop; }))
    fault("threads disagree about a barrier or an exchange");
}

void run_warp(Hooks& hooks, Position shape, unsigned first) {
  const std::span warp(&fibers[first], std::min(kWarpSize, shape.x * shape.y - first));
  while (true) {
    for (unsigned lane = 0; lane < warp.size(); ++lane) {
      hooks.thread = {(first + lane) % shape.x, (first + lane) / shape.x};
      resume(warp[lane]);
    }
    require_agreement(warp);
    if (warp[0].stop != Stop::exchange) return;
    deliver(warp);
  }
}

}  // namespace

void run_block(Hooks& hooks, Position shape, bool backwards, const std::function<void()>& thread) {
  hooks.barrier = barrier;
  hooks.exchange = exchange;
  thread_body = &thread;
  const unsigned threads = shape.x * shape.y;
  const unsigned warps = (threads + kWarpSize - 1) / kWarpSize;
  do {
    for (unsigned warp = 0; warp < warps; ++warp)
      run_warp(hooks, shape, kWarpSize * (backwards ? warps - 1 - warp : warp));
    require_agreement({fibers.data(), threads});
  } while (fibers[0].stop != Stop::end);
}

}  // namespace plait::fake_cuda
