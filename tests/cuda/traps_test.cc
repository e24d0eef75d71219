// The fake device must stop the kernels that a real one would run to a result that is only sometimes wrong.
#include <array>
#include <cstdlib>

#include <plait/plait.h>

#include "runtime/cuda/devices.h"
#include "tests/codegen/kernel_builder.h"
#include "tests/support/gpu.h"

namespace plait {
namespace {

struct Exchange {
  bool commits = true;
  bool waits = true;
  bool has_barrier = true;
  int64_t distance = 32;  // from the element that a thread copies to the one that it reads
};

// Each thread copies an element to shared memory, and then reads another's.
ir::Kernel kernel_for(const Exchange& exchange) {
  constexpr int kThreads = 64;
  ir::KernelBuilder b;
  const int from = b.input(ir::DType::i32, 4), to = b.output(ir::DType::i32, 4);
  const int shared = b.memory({ir::Space::shared, ir::DType::i32, 16, kThreads, true});
  b.loop(ir::LoopKind::grid, 1, [&](const ir::Expr& /*block*/) {
    b.loop(ir::LoopKind::block, 1, [&](const ir::Expr& /*row*/) {
      b.loop(ir::LoopKind::lane, kThreads, [&](const ir::Expr& thread) {
        b.add(ir::AsyncCopy{{shared, thread, {}}, {from, thread, {61 - thread}}, 1});
        if (exchange.commits) b.add(ir::CommitCopies{});
        if (exchange.waits) b.add(ir::WaitForCopies{});
        if (exchange.has_barrier) b.add(ir::Barrier{});
        b.store({to, thread, {}}, b.load({shared, mod(thread, 32) + exchange.distance, {}}, 1));
      });
    });
  });
  return b.kernel();
}

class CudaTraps : public GpuTest {
 protected:
  Tensor run(const Exchange& exchange) const {
    const ir::Kernel kernel = kernel_for(exchange);
    verify(kernel);
    const Tensor x = arange(64, i32, gpu).eval(), y = (x + 100).eval();
    const std::array<uint64_t, 2> arguments = {reinterpret_cast<uintptr_t>(x.storage().data()),
                                               reinterpret_cast<uintptr_t>(y.storage().data())};
    const runtime::CudaBackend& backend = runtime::cuda_backend(0);
    backend.load(kernel, backend.compile(kernel))->launch(arguments, {}, nullptr);
    return y.to(cpu);
  }

  void expect_trap(const Exchange& exchange,
                   const char* message) const {  // NOLINT(*-complexity): the macro's
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    EXPECT_DEATH(run(exchange), message);
  }
};

TEST_F(CudaTraps, LetACopyThatIsAwaitedPass) {
  const std::vector<int> found = run({}).to_vector<int>();
  for (int thread = 0; thread < 64; ++thread)
    EXPECT_EQ(found[thread], thread % 32 < 30 ? thread % 32 + 32 : 0);
}

TEST_F(CudaTraps, StopAReadThatComesTooSoonOrLiesOutside) {
  if (std::getenv("PLAIT_TEST_REAL_GPU") != nullptr) GTEST_SKIP() << "only the fake device traps";
  expect_trap({.waits = false}, "before the wait");
  expect_trap({.commits = false}, "before the wait");
  expect_trap({.has_barrier = false}, "race for byte");
  expect_trap({.distance = 33}, "outside the 256 of shared memory");
}

}  // namespace
}  // namespace plait
