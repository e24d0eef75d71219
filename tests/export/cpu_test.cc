// Exported functions, called from C, against the Functions that they came from.
#include <algorithm>
#include <cmath>

#include <gmock/gmock.h>

#include "codegen/llvm/compile.h"
#include "runtime/settings.h"
#include "tests/export/c_programs.h"
#include "tests/export/samples.h"

namespace plait::export_test {
namespace {

using testing::HasSubstr, testing::Not, testing::PrintToString, testing::ThrowsMessage;
namespace fs = std::filesystem;

constexpr int kWrongTarget = 4;

bool is_x86() { return codegen::cpu_target().triple.starts_with("x86_64"); }

class Export : public CPrograms {
 protected:
  // Returns the most parts that a kernel ran in.
  int expect_bits_of(const Function& function, const Sizes& sizes, const CallOptions& options = {}) const {
    SCOPED_TRACE(PrintToString(sizes));
    const Tensors arguments = random_arguments(function, sizes);
    const Tensors expected = function(arguments, sizes);
    const Reply reply = call(function, arguments, sizes, expected, options);
    EXPECT_EQ(reply.status, 0);
    expect_same_bits(reply.outputs, expected);
    Tensors inputs = arguments;
    for (const auto& [output, input] : options.aliases) inputs[input] = expected[output];
    expect_same_bits(reply.inputs, inputs);
    return reply.most_parts;
  }

  void expect_success() const {
    const Outcome outcome = run();
    EXPECT_EQ(outcome.status, 0) << outcome.output;
  }

  // The caller flushes subnormals and rounds upward. So does each part's thread, which inherits that.
  void expect_default_float_modes(const std::string& target) const {
    trace([](const Tensors& in) { return Tensors{in[0] * 1e-10}; }, {{f32, {"n"}}})
        .export_to(root(), "shrink", {.target = target, .shared_library = false});
    build(R"(
#include "shrink.h"
#ifdef __x86_64__
#define MODES 0xdfc0
static uint64_t modes(void) { return __builtin_ia32_stmxcsr() & ~0x3f; }
static void set_modes(void) { __builtin_ia32_ldmxcsr(MODES); }
#else
#define MODES 0x1400000
static uint64_t modes(void) { uint64_t fpcr; __asm__ volatile("mrs %0, fpcr" : "=r"(fpcr)); return fpcr; }
static void set_modes(void) { __asm__ volatile("msr fpcr, %0" : : "r"((uint64_t)MODES)); }
#endif
struct part { void (*run)(void*, int); void* job; int number; };
static void* run_part(void* argument) {
  struct part* part = argument;
  part->run(part->job, part->number);
  CHECK(modes() == MODES);
  return NULL;
}
static void parallel_for(void* parts_run, int count, void (*run)(void*, int), void* job) {
  for (int i = 0; i < count; ++i, ++*(int*)parts_run) {
    struct part part = {run, job, i};
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, run_part, &part) == 0 && pthread_join(thread, NULL) == 0);
  }
}
enum { N = 1 << 18 };
static float x[N];
static union { float values[N]; uint32_t bits[N]; } y;
int main(void) {
  int parts_run = 0;
  const plait_threads threads = {parallel_for, &parts_run, 2};
  for (int i = 0; i < N; ++i) x[i] = 1e-30f;
  set_modes();
  for (int is_shared = 0; is_shared < 2; ++is_shared) {
    memset(&y, 0, sizeof y);
    CHECK(shrink(x, y.values, N, NULL, is_shared ? &threads : NULL) == PLAIT_OK && modes() == MODES);
    for (int i = 0; i < N; ++i) CHECK(y.bits[i] == 0x116c2);
  }
  CHECK(parts_run == 2);
})",
          "libshrink.a");
    expect_success();
  }
};

size_t output_count(const Function& function, const Sizes& sizes) {
  return function(random_arguments(function, sizes), sizes).size();
}

class EachExport : public Export, public testing::WithParamInterface<Sample> {};
INSTANTIATE_TEST_SUITE_P(, EachExport, testing::ValuesIn(samples()), testing::PrintToStringParamName());

TEST_P(EachExport, GivesTheBitsOfItsFunction) {
  const Sample& sample = GetParam();
  const Function function = sample.make(cpu);
  function.export_to(root(), sample.name);
  expect_workspace_never_shrinks(function, sample.name);
  for (const bool is_shared : {false, true}) {
    build_caller(function, sample.name, output_count(function, sample.sizes[0]), is_shared);
    for (const Sizes& sizes : sample.sizes)
      expect_bits_of(function, sizes, {.threads = is_shared ? 3 : 0, .aligned = is_shared});
  }
}

TEST_F(Export, SplitsOnlyLargeWorkAndGivesEachPartItsOwnScratch) {
  const Function function =
      trace([](const Tensors& in) { return Tensors{softmax(tanh(in[0]))}; }, {{f32, {"rows", 512}}});
  ASSERT_THAT(function.dump(Stage::kernels), HasSubstr("local"));
  function.export_to(root(), "rows", {.shared_library = false});
  build_caller(function, "rows", 1);
  EXPECT_EQ(expect_bits_of(function, {{"rows", 1}}, {.threads = 8}), 0);
  EXPECT_EQ(expect_bits_of(function, {{"rows", 2001}}, {.threads = 1}), 0);
  EXPECT_EQ(expect_bits_of(function, {{"rows", 2001}}, {.threads = 7}), 7);
  EXPECT_EQ(expect_bits_of(function, {{"rows", 2001}}, {.threads = 1000}), 64);
}

TEST_F(Export, TakesComplexArraysAsPairs) {
  const auto body = [](Tensors in) {
    in[0].set(0, exp(in[0][0] * std::complex(0.0, 1.0)));
    return Tensors{in[0] / in[1], abs(matmul(in[0], conj(in[0]).t()))};
  };
  const Function function = trace(body, {{c64, {"rows", 40}}, {c128, {40}}});
  function.export_to(root(), "waves", {.shared_library = false});
  EXPECT_THAT(text_of("waves.h"), HasSubstr("c64[rows, 40], as pairs"));
  build_caller(function, "waves", 2);
  for (const int64_t rows : {1, 70}) expect_bits_of(function, {{"rows", rows}});
}

// Counting in place shows a task that runs twice.
TEST_F(Export, APartThatFinishesEarlyTakesOverTheTasksOfOthers) {
  trace([](const Tensors& in) { return Tensors{in[0] + 1}; }, {{i32, {"n"}}})
      .export_to(root(), "count", {.shared_library = false});
  build(R"(
#include "count.h"
enum { N = 3000017 };
static int32_t x[N];
static int done_by_the_first, parts_run;
static int total(int32_t value) {
  int found = 0;
  for (int i = 0; i < N; ++i) found += x[i] == value;
  return found;
}
static void parallel_for(void* value, int parts, void (*run)(void*, int), void* job) {
  run(job, 1);
  done_by_the_first = total(*(int32_t*)value);
  for (int part = 0; part < parts; ++part) {
    if (part != 1) run(job, part);
  }
  parts_run = parts;
}
int main(void) {
  int32_t value = 1;
  plait_threads threads = {parallel_for, &value, 3};
  CHECK(count(x, x, N, NULL, &threads) == PLAIT_OK && parts_run == 3);
  CHECK(done_by_the_first == N && total(1) == N);
  value = 2, threads.max_parts = 65;
  CHECK(count(x, x, N, NULL, &threads) == PLAIT_OK && parts_run == 65);
  CHECK(done_by_the_first < N / 32 && total(2) == N);
})",
        "libcount.a");
  expect_success();
}

TEST_F(Export, ReportsABadIndexAndStaysInsideItsArrays) {
  const auto body = [](Tensors in) {
    in[0].set(in[1] + 1, in[0][in[1]]);
    return Tensors{in[0]};
  };
  trace(body, {{f32, {4}}, {i32, {"k"}}}).export_to(root(), "shift", {.shared_library = false});
  build(R"(#include "shift.h"
    int main(void) {
      float x[6] = {-1, 1, 2, 3, 4, -1}, y[6] = {-1, 0, 0, 0, 0, -1};
      int32_t good[2] = {0, 2}, bad[2] = {0, 3}, wild[2] = {0, 2000000000};
      static char workspace[1 << 16];
      CHECK(shift_workspace_bytes(2) <= sizeof workspace);
      CHECK(shift(x + 1, bad, y + 1, 2, workspace, NULL) == PLAIT_ERROR_INDEX);
      CHECK(y[0] == -1 && y[5] == -1);
      CHECK(shift(x + 1, wild, y + 1, 2, workspace, NULL) == PLAIT_ERROR_INDEX);
      CHECK(shift(x + 1, good, y + 1, 2, workspace, NULL) == PLAIT_OK);
      CHECK(y[1] == 1 && y[2] == 1 && y[3] == 3 && y[4] == 3);
      return 0;
    })",
        "libshift.a -lm");
  expect_success();
}

TEST_F(Export, WritesLargeOutputsAtAnyAlignment) {
  const Function function =
      trace([](const Tensors& in) { return Tensors{in[0].astype(f32) * 3}; }, {{u8, {"n"}}});
  function.export_to(root(), "widen", {.shared_library = false});
  if (is_x86() && codegen::cpu_target().caches.last_level <= 64 << 20) {
    EXPECT_THAT(text_of("widen.h"), HasSubstr("bypass the cache"));
  }
  build_caller(function, "widen", 1);
  for (const bool aligned : {false, true}) {
    const Sizes sizes = {{"n", (1 << 23) + 1}};
    const Tensors arguments = {(arange(sizes.at("n")) % 251).astype(u8).eval()};
    const Tensors expected = function(arguments);
    EXPECT_TRUE(
        equal(call(function, arguments, sizes, expected, {.aligned = aligned}).outputs[0], expected[0]));
  }
}

TEST_F(Export, TakesAnyOfItsAliases) {
  const Function function = append_to_cache();
  function.export_to(root(), "append", {.shared_library = false});
  EXPECT_THAT(text_of("append.h"), HasSubstr("out0    f32[length, 1024], which may alias keys\n"));
  EXPECT_THAT(text_of("append.h"), HasSubstr("out1    f32[length, 1024], which may alias values\n"));
  EXPECT_THAT(text_of("append.h"), HasSubstr("down:\n//   length - position - 1 >= 0\n//\n"));
  build_caller(function, "append", 2);
  for (const std::map<int, int>& aliases : {std::map<int, int>{{0, 0}}, {{1, 1}}, {{0, 0}, {1, 1}}})
    expect_bits_of(function, {{"length", 6}, {"position", 4}}, {.aliases = aliases});
}

TEST_F(Export, TouchesOnlyTheRowThatItUpdatesInPlace) {
  append_to_cache().export_to(root(), "append", {.shared_library = false});
  build(R"(
#include "append.h"
enum { LENGTH = 4096, POSITION = 1024, WIDTH = 1024 };
static float* cache_with_one_row(void) {
  float* cache = mmap(NULL, sizeof(float) * LENGTH * WIDTH, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  char* row = (char*)(cache + POSITION * WIDTH);
  CHECK(mprotect(row, sizeof(float) * WIDTH, PROT_READ | PROT_WRITE) == 0);
  return cache;
}
int main(void) {
  float *keys = cache_with_one_row(), *values = cache_with_one_row(), row[WIDTH] = {[5] = 3};
  CHECK(append_workspace_bytes(LENGTH, POSITION) == 0);
  CHECK(append(keys, values, row, row, keys, values, LENGTH, POSITION, NULL, NULL) == PLAIT_OK);
  CHECK(keys[POSITION * WIDTH + 5] == 3 && values[POSITION * WIDTH + 5] == 6);
})",
        "libappend.a -lm");
  expect_success();
}

// The first input could hold a temporary, and the transposed one is read where it would be written.
TEST_F(Export, LeavesInputsThatHoldNoOutput) {
  const auto body = [](const Tensors& in) -> Tensors {
    const Tensor stored = softmax(in[0]);
    return {(stored - stored.mean(0, keepdims)).sum(1) + in[1], in[2].t()};
  };
  const Function function = trace(body, {{f32, {24, 24}}, {f32, {24}}, {f32, {24, 24}}});
  function.export_to(root(), "mixed", {.shared_library = false});
  EXPECT_THAT(text_of("mixed.h"), HasSubstr("out0  f32[24], which may alias in1\n"));
  EXPECT_THAT(text_of("mixed.h"), HasSubstr("out1  f32[24, 24]\n"));
  build_caller(function, "mixed", 2);
  expect_bits_of(function, {}, {.aliases = {{0, 1}}});
}

TEST_F(Export, RefusesBadCallsAndWritesNothing) {
  const auto body = [](const Tensors& in) -> Tensors {
    const Tensor row = in[0][Extent("at")];
    return {row * in[1], in[0] - in[0].sum(0)};
  };
  trace(body, {{f32, {"n", 4}}, {f32, {4}}}).export_to(root(), "pick", {.shared_library = false});
  build(R"(
#include "pick.h"
int main(void) {
  float x[16] = {1, 2, 3, 4, 5, 6, 7, 8}, w[8] = {1, 1, 1, 1}, a[8] = {0}, b[16] = {0}, zeros[16] = {0};
  static char space[1 << 16];
  CHECK(pick(x, w, a, b, -1, 0, space, NULL) == PLAIT_ERROR_SIZE);
  CHECK(pick(x, w, a, b, 2, -1, space, NULL) == PLAIT_ERROR_SIZE);
  CHECK(pick(x, w, a, b, 2, 2, space, NULL) == PLAIT_ERROR_SIZE);
  CHECK(pick(x, w, a, b, 0, 0, space, NULL) == PLAIT_ERROR_SIZE);
  CHECK(pick(x, w, a, b, INT64_C(1) << 57, 0, space, NULL) == PLAIT_ERROR_SIZE);
  CHECK(pick(x, w, a, b, INT64_C(1) << 59, 0, space, NULL) == PLAIT_ERROR_SIZE);
  CHECK(pick(x, w, a, b, INT64_MAX, 0, space, NULL) == PLAIT_ERROR_SIZE);
  CHECK(pick_workspace_bytes(-1, 0) == 0 && pick_workspace_bytes(INT64_MAX, 0) >= pick_workspace_bytes(1 << 20, 0));

  CHECK(pick(NULL, w, a, b, 2, 1, space, NULL) == PLAIT_ERROR_POINTER);
  CHECK(pick(x, w, a, NULL, 2, 1, space, NULL) == PLAIT_ERROR_POINTER);
  CHECK(pick(x, (float*)((uintptr_t)w + 2), a, b, 2, 1, space, NULL) == PLAIT_ERROR_POINTER);
  CHECK(pick_workspace_bytes(1 << 20, 1) > 0 && pick(x, w, a, b, 1 << 20, 1, NULL, NULL) == PLAIT_ERROR_POINTER);

  CHECK(pick(x, w, b + 7, b, 2, 1, space, NULL) == PLAIT_ERROR_OVERLAP);
  CHECK(pick(x, w, b, b + 3, 2, 1, space, NULL) == PLAIT_ERROR_OVERLAP);
  CHECK(pick(x, w, x, b, 2, 1, space, NULL) == PLAIT_ERROR_OVERLAP);
  CHECK(pick(x, w, w + 1, b, 2, 1, space, NULL) == PLAIT_ERROR_OVERLAP);
  CHECK(memcmp(a, zeros, sizeof a) == 0 && memcmp(b, zeros, sizeof b) == 0 && x[0] == 1 && w[1] == 1);

  CHECK(pick(x, x, b + 8, b, 2, 1, space + 1, NULL) == PLAIT_OK);
  CHECK(b[0] == -5 && b[7] == -4 && b[8] == 5 && b[11] == 32);
})",
        "libpick.a -lm");
  expect_success();
}

TEST_F(Export, RunsInTheDefaultFloatEnvironment) { expect_default_float_modes("host"); }

TEST_F(Export, NeedsOnlyTheCLibraryAndIsSmall) {
  layer_norm_of_rows().export_to(root(), "normalize");
  EXPECT_LT(fs::file_size(root() / "libnormalize.so"),
            is_x86() ? 50'000 : 50'000 + 65'536);  // of page alignment
  const Outcome libraries = shell("ldd ./libnormalize.so");
  EXPECT_EQ(libraries.status, 0);
  for (const char* name : {"libplait", "LLVM", "libstdc++", "libgcc"})
    EXPECT_THAT(libraries.output, Not(HasSubstr(name)));
  EXPECT_EQ(shell("nm -g --defined-only -j libnormalize.a | grep '^[a-z_]*$' | xargs").output,
            "normalize normalize_workspace_bytes\n");
  EXPECT_EQ(shell("nm -u -j libnormalize.a | grep -v -x -e memcpy -e '.*:' -e ''").output, "");
  EXPECT_THAT(text_of("normalize.h"), HasSubstr("size_t normalize_workspace_bytes(int64_t rows);"));
}

TEST_F(Export, TwoGoIntoOneProgramInCOrInCxx) {
  for (const int factor : {2, 3}) {
    const Tensor offset = tensor({10.F * factor});
    trace([&](const Tensors& in) { return Tensors{in[0] * factor + offset}; }, {{f32, {"n"}}})
        .export_to(root(), factor == 2 ? "twice" : "thrice", {.shared_library = false});
  }
  const std::string source = R"(
#include "twice.h"
#include "thrice.h"
#include "twice.h"
int main(void) {
  float x[2] = {1, 2}, y[2];
  if (twice(x, y, 2, NULL, NULL) != PLAIT_OK || thrice(y, y, 2, NULL, NULL) != PLAIT_OK) return 1;
  return y[0] != 96 || y[1] != 102;
})";
  build(source, "libtwice.a libthrice.a -lm");
  expect_success();
  put("program.cc", source);
  EXPECT_EQ(
      shell("c++ -std=c++11 -pedantic -Wall -Werror program.cc libtwice.a libthrice.a -o program").output,
      "");
  expect_success();
}

TEST_F(Export, GivesParametersNamesThatCompile) {
  std::vector<Spec> specs;
  for (const char* name : {"class", "n", "workspace", "out0", "", "in4", "NULL", "size_t", "_Bool", "unix"})
    specs.push_back({f32, {"n", "int"}, cpu, name});
  trace([](const Tensors& in) { return Tensors{in[0].sum(0)}; }, specs)
      .export_to(root(), "named", {.shared_library = false});
  EXPECT_EQ(shell("cc -fsyntax-only -Werror -x c named.h && c++ -fsyntax-only -Werror -x c++ named.h").output,
            "");
  for (const char* part :
       {"* class_,", "* n_2,", "* workspace_2,", "const float* out0,", "* out0_2,", "int64_t int_,"})
    EXPECT_THAT(text_of("named.h"), HasSubstr(part));
}

TEST_F(Export, RefusesBadRequestsAndKeepsTheEarlierFiles) {
  const Function function = trace([](const Tensors& in) { return Tensors{-in[0]}; }, {{f32, {4}}});
  for (const char* name :
       {"", "2x", "a-b", "../up", "_hidden", "int", "new", "main", "exp", "memcpy", "m", "size_t"})
    EXPECT_THAT([&] { function.export_to(root(), name); },
                ThrowsMessage<Error>(HasSubstr("cannot name an exported")));
  const auto refuses = [&](const ExportOptions& options, const char* complaint) {
    EXPECT_THAT([&] { function.export_to(root(), "negate", options); },
                ThrowsMessage<Error>(HasSubstr(complaint)));
  };
  refuses({.target = "riscv"}, "'riscv' is not a target");
  refuses({.target = "sm_80,host"}, "'host' is not a GPU architecture");
  refuses({.linker = root() / "absent"}, "there is no linker for libnegate.so");
  EXPECT_TRUE(fs::is_empty(root()));

  function.export_to(root(), "negate");
  const std::string archive = text_of("libnegate.a");
  refuses({.target = "aarch64", .linker = "false"}, "false could not link libnegate.so");
  EXPECT_TRUE(text_of("libnegate.a") == archive);
  EXPECT_THROW(function.export_to(root() / "negate.h" / "below", "negate"), FileError);

  function.export_to(root(), "negate", {.shared_library = false});
  EXPECT_FALSE(fs::exists(root() / "libnegate.so"));
  EXPECT_TRUE(text_of("libnegate.a") == archive) << "an export is reproducible";
}

TEST_F(Export, GivesTheBitsOfItsFunctionOnAnOlderTarget) {
  if (!is_x86()) GTEST_SKIP() << "this is no x86-64 machine";
  const Sample sample = samples()[2];
  const Function function = sample.make(cpu);
  function.export_to(root(), "older", {.target = "x86-64-v2", .shared_library = false});
  const runtime::ScopedSettings older({.cpu = "x86-64-v2"});
  build_caller(function, "older", 4);
  for (const Sizes& sizes : sample.sizes) expect_bits_of(function, sizes);
}

// Each of these has loops that fill the vector registers, and so become functions of their own. The attention
// has more than one block of keys, and passes such a loop the vectors that rescale its sums.
Function contractions() {
  const auto body = [](const Tensors& in) -> Tensors {
    return {matmul(in[0], in[0]), matmul(in[1], in[1]), conv2d(in[2], in[3], {.padding = {1}}),
            attention(in[4], in[5], in[6])};
  };
  return trace(body, {{f32, {256, 256}},
                      {f64, {70, 70}},
                      {f32, {1, 16, 20, 20}},
                      {f32, {32, 16, 3, 3}},
                      {f32, {1, 32, 32}},
                      {f32, {1, 193, 32}},
                      {f32, {1, 193, 32}}});
}

class EachX86Level : public Export, public testing::WithParamInterface<int> {
 protected:
  static std::string target() { return "x86-64-v" + std::to_string(GetParam()); }
};
INSTANTIATE_TEST_SUITE_P(, EachX86Level, testing::Values(2, 3, 4));

// A loop that is compiled without the target's features calls libm's fmaf for each element.
TEST_P(EachX86Level, ContractionsImportNoMultiplyAdd) {
  contractions().export_to(root(), "products", {.target = target(), .shared_library = false});
  const Outcome symbols = shell("readelf --syms --wide libproducts.a");
  ASSERT_THAT(symbols.output, HasSubstr("products_kernel_0"));
  put("symbols", symbols.output);
  // Without FMA instructions, kernels take their math functions from libm.
  EXPECT_EQ(shell("awk '$7 == \"UND\" && $8 !~ /^(memcpy|memset|)$/ { print $8 }' symbols").output,
            GetParam() == 2 ? "expf\n" : "");
}

TEST_P(EachX86Level, ContractionsGiveTheBitsOfTheirFunction) {
  if (!is_x86() || !codegen::host_can_run(codegen::cpu_target(target())))
    GTEST_SKIP() << "this machine cannot run the code";
  const Function function = contractions();
  function.export_to(root(), "products", {.target = target(), .shared_library = false});
  build_caller(function, "products", 4);
  const runtime::ScopedSettings same_target({.cpu = target()});
  expect_bits_of(function, {}, {.threads = 2});
}

class Emulated : public Export {
 protected:
  void SetUp() override {
    Export::SetUp();
    require_emulators();
  }

  void use_aarch64() {
    toolchain = {"aarch64-linux-gnu-gcc", "qemu-aarch64 -cpu cortex-a53 -L /usr/aarch64-linux-gnu"};
  }

  // No Function runs there, and its vectors have another width, so floats may be summed in another order.
  void expect_close_on_aarch64(const Function& function, const std::vector<Sizes>& all_sizes,
                               Elements elements) {
    use_aarch64();
    function.export_to(root(), "crossed", {.target = "aarch64"});
    expect_workspace_never_shrinks(function, "crossed");
    build_caller(function, "crossed", output_count(function, all_sizes[0]), /*is_shared=*/true);
    for (const Sizes& sizes : all_sizes) {
      const Tensors arguments = random_arguments(function, sizes, elements);
      const Tensors expected = function(arguments, sizes);
      const Reply reply = call(function, arguments, sizes, expected, {.threads = 2});
      ASSERT_EQ(reply.status, 0);
      for (size_t output = 0; output < expected.size(); ++output) {
        const DType dtype = expected[output].dtype();
        if (equal(reply.outputs[output], expected[output])) continue;
        const std::vector<double> got = reply.outputs[output].to_vector<double>();
        const std::vector<double> wanted = expected[output].to_vector<double>();
        const double tolerance = dtype == f32 ? 1e-5 : dtype == f64 ? 1e-13 : 0;
        const auto is_close = [&](double a, double b) {
          return a == b || (std::isnan(a) && std::isnan(b)) ||
                 (std::isfinite(b) && std::abs(a - b) <= tolerance * (1 + std::abs(b)));
        };
        const auto [first, second] = std::ranges::mismatch(got, wanted, is_close);
        EXPECT_TRUE(first == got.end()) << "output " << output << " has " << *first << " for " << *second
                                        << " at " << first - got.begin() << ", with " << PrintToString(sizes);
      }
    }
  }
};

TEST_F(Emulated, ACpuThatLacksTheFeaturesGetsAnError) {
  const Function function = trace([](const Tensors& in) { return Tensors{exp(in[0])}; }, {{f32, {100}}});
  const Tensors arguments = random_arguments(function, {});
  const std::vector<std::string> processors = {"core2duo", "Nehalem", "Haswell"};
  for (int level = 2; level <= 4; ++level) {
    function.export_to(root(), "level",
                       {.target = "x86-64-v" + std::to_string(level), .shared_library = false});
    build_caller(function, "level", 1);
    for (int own = 1; own <= 3; ++own) {
      toolchain.emulator = "qemu-x86_64 -cpu " + processors[own - 1];
      // Away from the end of the page, as QEMU 7 also reads the lanes that a mask leaves out.
      const Reply reply = call(function, arguments, {}, arguments, {.aligned = true});
      EXPECT_EQ(reply.status, own < level ? kWrongTarget : 0)
          << "v" << level << " on " << processors[own - 1];
      EXPECT_EQ(allclose(reply.outputs[0], exp(arguments[0])), own >= level);
    }
    // The instructions are there, but the system does not save their registers.
    toolchain.emulator = "qemu-x86_64 -cpu Haswell,-xsave";
    EXPECT_EQ(call(function, arguments, {}, arguments).status, level == 2 ? 0 : kWrongTarget);
  }
}

TEST_F(Emulated, ContractionsLeaveTheEntryFitForTheOldestCpu) {
  const Function function = contractions();
  const Tensors arguments = random_arguments(function, {});
  function.export_to(root(), "products", {.target = "x86-64-v4", .shared_library = false});
  build_caller(function, "products", 4);
  toolchain.emulator = "qemu-x86_64 -cpu core2duo";
  EXPECT_EQ(call(function, arguments, {}, function(arguments)).status, kWrongTarget);
}

TEST_F(Emulated, TheSamplesRunOnAArch64) {
  for (const Sample& sample : samples()) {
    SCOPED_TRACE(sample.name);
    expect_close_on_aarch64(sample.make(cpu), sample.sizes, Elements::ordinary);
  }
}

TEST_F(Emulated, ContractionsRunOnAArch64) { expect_close_on_aarch64(contractions(), {{}}, Elements::few); }

TEST_F(Emulated, AArch64RunsInTheDefaultFloatEnvironment) {
  use_aarch64();
  expect_default_float_modes("aarch64");
}

TEST_F(Emulated, FloatOpsRunOnAArch64) {
  const auto body = [](const Tensors& in) {
    Tensors out;
    for (size_t first : {0, 2}) {
      const Tensor &x = in[first], &y = in[first + 1];
      for (const auto op :
           {exp, expm1, log, log1p, sin, tan, asin, atan, tanh, erf, sqrt, rsqrt, floor, round, sign})
        out.push_back(op(x));
      for (const auto op : {pow, atan2, hypot, remainder, floor_divide, maximum, minimum, copysign, less})
        out.push_back(op(x, y));
      for (const DType dtype : {boolean, u8, i16, u32, i64, u64, f16, bf16}) out.push_back(x.astype(dtype));
    }
    out.push_back(in[4] * in[4] + in[5].astype(f16));
    return out;
  };
  const Spec single{f32, {67}}, twice{f64, {67}};
  expect_close_on_aarch64(trace(body, {single, single, twice, twice, {f16, {67}}, {bf16, {67}}}), {{}},
                          Elements::extreme);
}

TEST_F(Emulated, IntegerOpsAndMovementsRunOnAArch64) {
  const auto body = [](const Tensors& in) {
    Tensors out;
    for (const Tensor& x : in) {
      const Tensor y = x.flip({1});
      out.insert(out.end(),
                 {floor_divide(x, y) + x % y, (x << y) ^ (x >> y), x.astype(bf16), x.t(), x.argmax(1),
                  x.sum(0), pad(x[{Slice(), Slice(none, none, 3)}], {{1, 0}, {2, 2}}, PadMode::reflect)});
    }
    return out;
  };
  expect_close_on_aarch64(trace(body, {{u8, {19, 37}}, {i32, {19, 37}}, {u64, {19, 37}}}), {{}},
                          Elements::extreme);
}

}  // namespace
}  // namespace plait::export_test
