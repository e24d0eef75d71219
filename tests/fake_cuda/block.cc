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
#include "tests/fake_cuda/warp.h"

namespace plait::fake_cuda {
namespace {

constexpr unsigned kWarpSize = 32;
constexpr unsigned kMaxThreads = 1024;
constexpr size_t kStackBytes = size_t{256} << 10;

enum class Stop : uint8_t { warp, barrier, end };

// Once started, it runs the thread of its place in every block.
struct Fiber {
  jmp_buf resume;
  void* stack = nullptr;
  Stop stop = Stop::end;
};

std::array<Fiber, kMaxThreads> fibers;
Fiber* running = nullptr;
std::array<WarpCall*, kWarpSize> calls;  // of the warp that is running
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

SharedMemory& shared_memory() {
  static auto* const memory = new SharedMemory;
  return *memory;
}

unsigned running_thread() { return running - fibers.data(); }

void connect(Hooks& hooks) {
  hooks.barrier = [] { pause(Stop::barrier); };
  hooks.meet_warp = [](WarpCall* call) {
    calls.at(running_thread() % kWarpSize) = call;
    pause(Stop::warp);
  };
  hooks.shared = shared_memory().data();
  hooks.touch = [](long address, unsigned long bytes, Touch how) {
    shared_memory().touch(running_thread(), address, bytes, how);
  };
  hooks.copy_async = [](unsigned address, const void* from, int bytes, int bytes_to_read) {
    shared_memory().copy_async(running_thread(), address, from, bytes, bytes_to_read);
  };
  hooks.commit_copies = [] { shared_memory().commit_copies(running_thread()); };
  hooks.wait_for_copies = [](int pending) { shared_memory().wait_for_copies(running_thread(), pending); };
}

void require_agreement(std::span<const Fiber> threads) {
  if (std::ranges::any_of(threads, [&](const Fiber& fiber) { return fiber.stop != threads[0].stop; }))
    fault("threads disagree about a barrier or an instruction of their warp");
}

void run_warp(Hooks& hooks, Position shape, unsigned first) {
  const std::span warp(&fibers[first], std::min(kWarpSize, shape.x * shape.y - first));
  while (true) {
    for (unsigned lane = 0; lane < warp.size(); ++lane) {
      hooks.thread = {(first + lane) % shape.x, (first + lane) / shape.x};
      hooks.thread_in_warp = lane;
      resume(warp[lane]);
    }
    require_agreement(warp);
    if (warp[0].stop != Stop::warp) return;
    execute_in_warp({calls.data(), warp.size()}, first / kWarpSize, shared_memory());
  }
}

}  // namespace

void run_block(Hooks& hooks, Position shape, unsigned shared_bytes, bool backwards,
               const std::function<void()>& thread) {
  connect(hooks);
  thread_body = &thread;
  const unsigned threads = shape.x * shape.y;
  const unsigned warps = (threads + kWarpSize - 1) / kWarpSize;
  shared_memory().begin_block(shared_bytes, threads);
  do {
    for (unsigned warp = 0; warp < warps; ++warp)
      run_warp(hooks, shape, kWarpSize * (backwards ? warps - 1 - warp : warp));
    require_agreement({fibers.data(), threads});
    shared_memory().pass_barrier();
  } while (fibers[0].stop != Stop::end);
  shared_memory().end_block();
}

}  // namespace plait::fake_cuda
