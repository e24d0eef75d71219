// Targets, and the way from a kernel to code in this process.
#include <pthread.h>

#include <stdexcept>
#include <thread>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "codegen/llvm/cpu_target.h"
#include "tests/codegen/kernel_builder.h"
#include "tests/codegen/kernel_runner.h"

namespace plait::codegen {
namespace {

using ir::DType;
using ir::Expr;
using ir::KernelBuilder;
using ir::Op;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kX86 = "x86_64-unknown-linux-gnu";
constexpr const char* kAArch64 = "aarch64-unknown-linux-gnu";

// m1 = m0 op 1 op 1 ..., over n0 elements.
ir::Kernel chain(Op op, int length, DType dtype = DType::f32) {
  KernelBuilder b;
  const int in = b.input(dtype);
  const int out = b.output(dtype);
  const Expr n = b.size();
  const ir::ValueId one = b.constant(1, {dtype, 1});
  b.loop(ir::LoopKind::serial, ir::ceil_div(n, 16), [&](const Expr& i) {
    const Expr position = i * 16 + ir::lane_variable();
    ir::ValueId x = b.load({in, position, {n - 1 - position}}, 16);
    for (int k = 0; k < length; ++k) x = b.compute(op, {x, one});
    b.store({out, position, {n - 1 - position}}, x);
  });
  return b.kernel();
}

template <class T>
T result_for(const CompiledKernel& kernel, T x) {
  T result = 0;
  kernel({word(&x), word(&result), 1});
  return result;
}

TEST(Target, DescribesEachLevelOfX86AndAArch64) {
  const auto facts = [](const ir::Target& target) {
    return std::tuple(target.vector_bytes, target.vector_registers, target.has_fma, target.has_f16_conversion,
                      target.min_masked_bytes, target.min_gathered_bytes);
  };
  EXPECT_EQ(facts(describe_cpu(kX86, "x86-64")), std::tuple(16, 16, false, false, 0, 0));
  EXPECT_EQ(facts(describe_cpu(kX86, "x86-64-v3")), std::tuple(32, 16, true, true, 4, 0));
  EXPECT_EQ(facts(describe_cpu(kX86, "x86-64-v4")), std::tuple(64, 32, true, true, 1, 4));
  EXPECT_EQ(facts(describe_cpu(kX86, "znver4", "-avx512f")), std::tuple(32, 16, true, true, 4, 0));
  EXPECT_EQ(facts(describe_cpu(kAArch64, "neoverse-n1")), std::tuple(16, 32, true, true, 0, 0));
}

TEST(Target, RefusesUnknownNames) {
  EXPECT_THAT([] { cpu_target("abacus"); },
              testing::ThrowsMessage<std::invalid_argument>(HasSubstr("abacus")));
  EXPECT_THROW(describe_cpu(kX86, "i686"), std::invalid_argument);
  EXPECT_THROW(describe_cpu("riscv64-unknown-linux-gnu", "generic"), std::invalid_argument);
}

TEST(Target, TheHostRunsItsOwnCodeAndNoOtherKind) {
  const ir::Target host = cpu_target();
  const bool is_x86 = host.triple.starts_with("x86_64");
  EXPECT_GE(host.caches.level1, 4096);
  EXPECT_GT(host.caches.level2, host.caches.level1);
  EXPECT_GE(host.caches.last_level, host.caches.level2);
  EXPECT_TRUE(host_can_run(host));
  EXPECT_TRUE(host_can_run(cpu_target(is_x86 ? "x86-64" : "generic")));
  EXPECT_FALSE(host_can_run(is_x86 ? describe_cpu(kAArch64, "generic") : describe_cpu(kX86, "x86-64")));
  EXPECT_FALSE(host_can_run(ir::gpu_target("sm_90")));
  // No CPU has both of these.
  if (is_x86) {
    EXPECT_FALSE(host_can_run(describe_cpu(host.triple, "x86-64", "+xop,+avx512f")));
  }
}

TEST(Compile, MakesAnObjectForAArch64) {
  constexpr size_t kMachineField = 18;
  constexpr uint8_t kElfAArch64 = 183;
  const ir::Target target = describe_cpu(kAArch64, "generic");
  const std::string object = compile_to_object(chain(Op::add, 1), target);
  EXPECT_THAT(object, testing::StartsWith("\177ELF"));
  EXPECT_EQ(static_cast<uint8_t>(object.at(kMachineField)), kElfAArch64);
  EXPECT_THAT(to_assembly(chain(Op::add, 1), target), testing::ContainsRegex("fadd\tv[0-9]+\\.4s"));
}

TEST(Compile, KeepsWideVectorsWhereLlvmPrefersNarrowOnes) {
  const std::string assembly = to_assembly(chain(Op::add, 1), describe_cpu(kX86, "skylake-avx512"));
  EXPECT_THAT(assembly, HasSubstr("zmm"));
  EXPECT_THAT(assembly, Not(HasSubstr("ymm")));
}

TEST(Compile, GivesTheSameBytesEveryTime) {
  const std::string first = compile_to_object(chain(Op::mul, 3), cpu_target());
  compile_to_object(chain(Op::maximum, 2), cpu_target());
  EXPECT_EQ(compile_to_object(chain(Op::mul, 3), cpu_target()), first);
}

TEST(Compile, ADeepKernelNeedsLittleOfTheCallersStack) {
  const auto compile = [](void* results) -> void* {
    *static_cast<std::pair<float, int32_t>*>(results) = {
        result_for(CompiledKernel(chain(Op::add, 500), cpu_target()), 1.0F),
        result_for(CompiledKernel(chain(Op::maximum, 500, DType::i32), cpu_target()), -4)};
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  ASSERT_EQ(pthread_attr_setstacksize(&attributes, size_t{256} << 10), 0);
  pthread_t thread{};
  std::pair<float, int32_t> results;
  ASSERT_EQ(pthread_create(&thread, &attributes, compile, &results), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
  EXPECT_EQ(results, std::pair(501.0F, 1));
}

TEST(Loader, ThreadsCompileLoadAndUnloadAtOnce) {
  const CompiledKernel survivor(chain(Op::sub, 2), cpu_target());
  {
    std::vector<std::jthread> threads;
    for (int length = 1; length <= 4; ++length) {
      threads.emplace_back([length] {
        for (int round = 0; round < 5; ++round)
          EXPECT_EQ(result_for(CompiledKernel(chain(Op::add, length), cpu_target()), 0.0F), length);
      });
    }
  }
  EXPECT_EQ(result_for(survivor, 5.0F), 3);
}

// Its float remainders call fmod.
ir::Target host_without_fma() {
  ir::Target target = cpu_target();
  target.has_fma = false;
  return target;
}

TEST(Loader, ResolvesCallsIntoLibm) {
  const ir::Kernel kernel = chain(Op::mod, 1, DType::f64);
  EXPECT_THAT(to_assembly(kernel, host_without_fma()), HasSubstr("fmod"));
  EXPECT_EQ(result_for(CompiledKernel(kernel, host_without_fma()), 5.25), 0.25);
}

TEST(Loader, ASanitizerMayReadTheBytesBeforeAKernel) {
  const runtime::LoadedCode code(compile_to_object(ir::Kernel(), cpu_target()), ir::Kernel().name);
  EXPECT_EQ(reinterpret_cast<const uint64_t*>(code.function())[-1], 0);
}

TEST(Loader, RefusesWhatIsNotAKernel) {
  EXPECT_THROW(runtime::LoadedCode("not an object file", "name"), std::runtime_error);
  std::string object = compile_to_object(chain(Op::mod, 1, DType::f64), host_without_fma());
  object.replace(object.find("fmod"), 4, "fnod");
  EXPECT_THAT([&] { const runtime::LoadedCode code(object, ir::Kernel().name); },
              testing::ThrowsMessage<std::runtime_error>(HasSubstr("fnod")));
}

}  // namespace
}  // namespace plait::codegen
