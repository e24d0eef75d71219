// No result depends on the floating-point modes that another library has set, and plait leaves them as they
// were.
#include <algorithm>
#include <atomic>
#include <bit>
#include <cfenv>
#include <cstdlib>
#include <functional>
#include <limits>
#include <sstream>
#include <string>
#include <thread>
#include <tuple>
#include <vector>

#include <gmock/gmock.h>
#include <plait/plait.h>

#include "runtime/cpu/thread_pool.h"
#include "runtime/settings.h"

namespace plait {
namespace {

using testing::ElementsAre, testing::HasSubstr;

#if defined(__x86_64__)
uint64_t control_register() { return __builtin_ia32_stmxcsr() & ~0x3fU; }
void flush_subnormals() { __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040); }
#else
uint64_t control_register() {
  uint64_t fpcr = 0;
  asm volatile("mrs %0, fpcr" : "=r"(fpcr));
  return fpcr;
}
void flush_subnormals() { asm volatile("msr fpcr, %0" : : "r"(control_register() | 1 << 24)); }
#endif

struct Modes {
  const char* name;
  void (*set)();
};
void PrintTo(const Modes& modes, std::ostream* stream) { *stream << modes.name; }

constexpr Modes kModes[] = {
    {"flushing", flush_subnormals},
    {"upward", [] { std::fesetround(FE_UPWARD); }},
    {"toward_zero", [] { std::fesetround(FE_TOWARDZERO); }},
    {"trapping", [] { feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW | FE_UNDERFLOW); }}};

class FloatModes : public testing::TestWithParam<Modes> {
 protected:
  void TearDown() override { std::fesetenv(FE_DFL_ENV); }

  // The result of `action` under the modes, which must still be set when it returns.
  template <class Action>
  static auto under_modes(Action action) {
    std::feclearexcept(FE_ALL_EXCEPT);
    GetParam().set();
    const auto state = [] { return std::tuple(control_register(), std::fegetround(), fegetexcept()); };
    const auto before = state();
    auto result = action();
    const auto after = state();
    std::fesetenv(FE_DFL_ENV);
    EXPECT_EQ(after, before);
    return result;
  }

  static void expect_usual_bits(const std::function<Tensor()>& make) {
    const std::vector<std::byte> bytes = under_modes([&] { return make().to_bytes(); });
    EXPECT_EQ(bytes, make().to_bytes());
  }
};
INSTANTIATE_TEST_SUITE_P(, FloatModes, testing::ValuesIn(kModes), testing::PrintToStringParamName());

// 1e-30f * 1e-10f, which is subnormal and inexact.
constexpr uint32_t kTinyProduct = 0x116c2;

std::vector<uint32_t> bits_of(const Tensor& x) {
  std::vector<uint32_t> bits;
  for (const float element : x.to_vector<float>()) bits.push_back(std::bit_cast<uint32_t>(element));
  return bits;
}

TEST_P(FloatModes, ChangeNoKernelOnAnyThread) {
  const Tensor x = full({1 << 20}, 1e-30).eval();
  const Function scale = trace([](const Tensors& in) { return Tensors{in[0] * 1e-10}; }, {{f32, {"n"}}});
  for (const Tensor& y : under_modes([&] { return Tensors{(x * 1e-10).eval(), scale({x})[0]}; }))
    EXPECT_EQ(std::ranges::count(bits_of(y), kTinyProduct), x.numel());
}

TEST_P(FloatModes, ChangeNoEvaluationThatRecordingStarts) {
  const Tensor start = tensor({1e-30F});
  const Counters before = counters();
  const Tensor x = under_modes([&] {
    Tensor state = start * 1e-10;
    for (int step = 0; step < 2000; ++step) state = -state;
    return state;
  });
  EXPECT_GT((counters() - before).kernels_launched, 0);
  EXPECT_THAT(bits_of(x), ElementsAre(kTinyProduct));
}

TEST_P(FloatModes, ChangeNoFoldedConstantAndNoGraphFile) {
  const Tensor captured = tensor({1e-30F});
  const auto body = [&](const Tensors&) {
    return Tensors{full({1}, 1e-30) * 1e-10, captured * 1e-10, full({1}, 1e-40), full({1}, 0.0) / 0.0 != 0};
  };
  const auto [text, results] = under_modes([&] {
    const std::string dumped = trace(body, {}).dump();
    return std::pair(dumped, Function::parse(dumped)({}));
  });
  EXPECT_EQ(text, trace(body, {}).dump());
  for (int result = 0; result < 3; ++result) EXPECT_THAT(bits_of(results[result]), ElementsAre(kTinyProduct));
  EXPECT_TRUE(results[3].item<bool>());
}

TEST_P(FloatModes, DoNotMisleadTheInterpreter) {
  const runtime::ScopedSettings checked({.check = true});
  const Tensor x = tensor({1e-30F, 0.F, 3.F});
  expect_usual_bits([&] { return log(x * 1e-10) + (x / 7).sum(); });
}

TEST_P(FloatModes, ChangeNoNumberThatAnOpIsGiven) {
  const Tensor one = tensor({1.F});
  const auto subnormal = std::bit_cast<float>(kTinyProduct);
  for (const Tensor& y : under_modes([&] { return Tensors{one * 1e-40, one * subnormal, full({1}, 1e-40)}; }))
    EXPECT_THAT(bits_of(y), ElementsAre(kTinyProduct));

  const Tensor x = arange(24, f32).reshape({1, 8, 3}).eval();
  const Tensor wide = x.astype(f64).eval(), half = one.astype(f16).eval(), key = random_key(1).eval();
  expect_usual_bits([&] { return one * 0.1 + 0.7 + 16'777'217; });
  expect_usual_bits([&] { return minimum(one, 1e300) * 3.4e38; });
  expect_usual_bits([&] { return half * 0.1; });
  expect_usual_bits([&] { return logical_and(one, 1e-320); });
  expect_usual_bits([&] { return pow(wide, 1e-320); });
  expect_usual_bits([&] { return linspace(0.1, 0.9, 7, f64); });
  expect_usual_bits([&] { return arange(0.0, 2.1, 0.3, f64); });
  expect_usual_bits([&] { return dropout(key, wide, 0.3); });
  expect_usual_bits([&] { return attention(wide, wide, wide); });
  expect_usual_bits([&] { return wide.var({1}, {}, 0.1); });
}

TEST_P(FloatModes, ChangeNoElementThatIsRead) {
  const Tensor tiny = tensor(std::bit_cast<float>(kTinyProduct));
  const Tensor wide = tensor({0.1, 0.7, 1e-40, 1e300});
  EXPECT_EQ(under_modes([&] { return tiny.item<double>(); }), 0x116c2p-149);
  EXPECT_TRUE(under_modes([&] { return tiny.item<bool>(); }));
  EXPECT_THAT(under_modes([&] { return wide.to_vector<float>(); }),
              ElementsAre(0.1F, 0.7F, 1e-40F, std::numeric_limits<float>::infinity()));
  const auto print = [&] { return (std::ostringstream() << tiny << " " << wide).str(); };
  EXPECT_EQ(under_modes(print), "1e-40 [1.e-001 7.e-001 1.e-040 1.e+300]");
}

TEST_P(FloatModes, AreRestoredWhenAnErrorIsThrown) {
  const Function same = trace([](const Tensors& in) { return in; }, {{f32, {2}}});
  const std::string message = under_modes([&]() -> std::string {
    try {
      same({tensor({1.F})});
    } catch (const ShapeError& error) {
      return error.what();
    }
    return "";
  });
  EXPECT_THAT(message, HasSubstr("must be f32[2]"));
}

// A forked child starts workers of its own.
TEST_P(FloatModes, AreNotInheritedByWorkers) {
  const uint64_t usual = control_register();
  const auto ask_a_new_worker = [&] {
    GetParam().set();
    std::atomic<int> verdict = -1;
    runtime::parallel_for(2, 2, [&](int64_t, int64_t, int worker) {
      if (worker != 0) verdict = control_register() == usual ? 0 : 1;
      while (verdict < 0) std::this_thread::yield();
    });
    std::_Exit(verdict);
  };
  EXPECT_EXIT(ask_a_new_worker(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace plait
