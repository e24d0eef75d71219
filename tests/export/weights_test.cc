// Exports that keep their weights in a file of their own.
#include <filesystem>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "tests/export/c_programs.h"
#include "tests/export/samples.h"

namespace plait::export_test {
namespace {

using testing::ElementsAre, testing::HasSubstr, testing::Key, testing::ThrowsMessage;

ExportOptions weights_apart() { return {.shared_library = false, .weights_file = true}; }

// x + table, where table[i] = first + i.
Function adds_table(int64_t length, int first = 0) {
  const Tensor table = (arange(length, i32) + first).eval();
  return trace([&](const Tensor& x) { return x + table; }, {{i32, {length}}});
}

// For an export `add` of that function, with a length of N.
constexpr const char* kAddPrelude = R"(
#include <errno.h>
#include "add.h"
#define FILE_NAME "add.weights.safetensors"
static int32_t x[N];
// The status of a call, or -1 if it succeeds with a wrong result.
static int call_with(int32_t* y, const plait_threads* threads) {
  memset(y, 0, sizeof x);
  const int status = add(x, y, NULL, threads);
  for (int i = 0; i < N; ++i) {
    if (y[i] != (status == PLAIT_OK ? i : 0)) return -1;
  }
  return status;
}
static int call(void) {
  static int32_t y[N];
  return call_with(y, NULL);
}
// Whether the process has a mapping of some weights file.
int has_mapping(void) {
  char line[4096];
  int found = 0;
  FILE* maps = fopen("/proc/self/maps", "r");
  while (fgets(line, sizeof line, maps) != NULL) found |= strstr(line, "safetensors") != NULL;
  fclose(maps);
  return found;
}
)";

class WeightsFile : public CPrograms {
 protected:
  void expect_program_passes(int64_t length, const std::string& source) const {
    build("enum { N = " + std::to_string(length) + " };" + kAddPrelude + source, "libadd.a -lm");
    const Outcome outcome = run();
    EXPECT_EQ(outcome.status, 0) << outcome.output;
  }
};

TEST_F(WeightsFile, IsSafetensorsAndGivesTheBitsOfItsFunction) {
  const Tensor matrix = random_tensor({300, 1001}, f32, 1), bytes = random_tensor({7}, u8, 2);
  const Tensor reversed = random_tensor({5}, bf16, 3), waves = random_tensor({3}, c128, 4);
  const auto body = [&](const Tensor& x) {
    return Tensors{matrix.t() * x, bytes * x, reversed.flip(0) * x, waves, zeros({0}).eval() * x};
  };
  const Function function = trace(body, {{f32, {}}});
  function.export_to(root(), "scale", {.weights_file = true});
  EXPECT_LT(std::filesystem::file_size(root() / "libscale.a"), 50'000);

  std::vector<std::vector<std::byte>> stored;
  for (const auto& [name, tensor] : load_safetensors(root() / "scale.weights.safetensors")) {
    if (!name.starts_with("padding.")) stored.push_back(tensor.to_bytes());
    if (tensor.dtype() == f32) {
      EXPECT_EQ(tensor.shape(), matrix.shape());
    }
  }
  EXPECT_THAT(stored, testing::UnorderedElementsAre(matrix.to_bytes(), bytes.to_bytes(), reversed.to_bytes(),
                                                    waves.to_bytes()));

  setup = R"(CHECK(scale_open_weights("scale.weights.safetensors", PLAIT_CHECK_FULL) == PLAIT_OK);)";
  build_caller(function, "scale", 5, /*is_shared=*/true);
  const Tensors arguments = {tensor(1.5F)}, expected = function(arguments);
  expect_same_bits(call(function, arguments, {}, expected).outputs, expected);
}

// The checksums are the reference implementation's.
TEST_F(WeightsFile, HasTheNamesOfAGraphFileAndTheXxh64OfItsData) {
  const std::filesystem::path file = root() / "f.weights.safetensors";
  const Tensor table = arange(192).astype(u8).eval();
  trace([&](const Tensor& x) { return x + table; }, {{u8, {}}}).export_to(root(), "f", weights_apart());
  EXPECT_EQ(load_safetensors_metadata(file), (Metadata{{"plait.xxh64", "43c7ee083f2b7d83"}}));

  Function::parse("plait 1\n%x: f32[] = input\noutput %x\n").export_to(root(), "f", weights_apart());
  EXPECT_EQ(load_safetensors_metadata(file), (Metadata{{"plait.xxh64", "ef46db3751d8e999"}}));

  Function::parse("plait 1\n%bias: f32[2] = input data [1, 2]\noutput %bias\n")
      .export_to(root(), "f", weights_apart());
  EXPECT_THAT(load_safetensors(file), ElementsAre(Key("bias"), Key("padding.1")));
}

TEST_F(WeightsFile, IsRefusedByCause) {
  constexpr int64_t kLength = 100'000;
  adds_table(kLength).export_to(root(), "add", weights_apart());
  adds_table(kLength, 1).export_to(root(), "tuned", weights_apart());
  adds_table(kLength - 1).export_to(root(), "shorter", weights_apart());
  save_safetensors(root() / "checkpoint", {{"table", arange(kLength, i32)}});
  put("text", "version https://git-lfs.github.com/spec/v1\n");
  put("tiny", "abc");
  const std::string good = text_of("add.weights.safetensors");
  const size_t data_start = good.size() - 4 * kLength;
  for (const size_t length : {size_t{0}, size_t{5}, size_t{8}, size_t{20}, data_start, good.size() - 1})
    put("cut/" + std::to_string(length), good.substr(0, length));
  put("longer", good + '\0');
  put("hole", std::string(good).replace(good.size() / 3, 4096, 4096, '\0'));
  const auto flipped_at = [&](size_t offset) {
    return std::string(good).replace(offset, 1, 1, static_cast<char>(~good[offset]));
  };
  put("last_byte", flipped_at(good.size() - 1));
  put("unsampled_byte", flipped_at(data_start + 64));
  ASSERT_EQ(shell("mkfifo pipe").status, 0);

  expect_program_passes(kLength, R"(
#include <glob.h>
static int open_quickly(const char* path) { return add_open_weights(path, PLAIT_CHECK_QUICK); }
static void refuse_all(void) {
  CHECK(open_quickly(NULL) == PLAIT_ERROR_POINTER);
  CHECK(open_quickly("absent") == PLAIT_ERROR_UNREADABLE && errno == ENOENT);
  CHECK(open_quickly("cut") == PLAIT_ERROR_UNREADABLE && errno == EISDIR);
  CHECK(open_quickly("pipe") == PLAIT_ERROR_UNREADABLE && errno == ESPIPE);
  CHECK(open_quickly("text") == PLAIT_ERROR_NOT_SAFETENSORS);
  CHECK(open_quickly("tiny") == PLAIT_ERROR_NOT_SAFETENSORS);
  CHECK(open_quickly("libadd.a") == PLAIT_ERROR_NOT_SAFETENSORS);
  glob_t cut;
  CHECK(glob("cut/*", 0, NULL, &cut) == 0 && cut.gl_pathc == 6);
  for (int i = 0; i < 6; ++i) CHECK(open_quickly(cut.gl_pathv[i]) == PLAIT_ERROR_TRUNCATED);
  CHECK(open_quickly("checkpoint") == PLAIT_ERROR_OTHER_TENSORS);
  CHECK(open_quickly("shorter.weights.safetensors") == PLAIT_ERROR_OTHER_TENSORS);
  CHECK(open_quickly("tuned.weights.safetensors") == PLAIT_ERROR_OTHER_VALUES);
  CHECK(open_quickly("longer") == PLAIT_ERROR_CORRUPT);
  CHECK(open_quickly("hole") == PLAIT_ERROR_CORRUPT);
  CHECK(open_quickly("last_byte") == PLAIT_ERROR_CORRUPT);
  CHECK(add_open_weights("unsampled_byte", PLAIT_CHECK_FULL) == PLAIT_ERROR_CORRUPT);
}
int main(void) {
  const int lowest_descriptor = dup(0);
  close(lowest_descriptor);
  refuse_all();
  CHECK(call() == PLAIT_ERROR_NO_WEIGHTS && !has_mapping());
  CHECK(open_quickly("unsampled_byte") == PLAIT_OK && call() == -1);
  CHECK(add_open_weights(FILE_NAME, PLAIT_CHECK_FULL) == PLAIT_OK);
  refuse_all();
  CHECK(call() == PLAIT_OK && dup(0) == lowest_descriptor);
})");
}

TEST_F(WeightsFile, IsClosedReopenedAndReplacedWhileMapped) {
  adds_table(50).export_to(root(), "add", weights_apart());
  adds_table(50, 1).export_to(root(), "tuned", weights_apart());
  expect_program_passes(50, R"(
int main(void) {
  CHECK(add_close_weights() == PLAIT_OK);
  for (int round = 0; round < 3; ++round) {
    CHECK(add_open_weights(FILE_NAME, PLAIT_CHECK_QUICK) == PLAIT_OK && call() == PLAIT_OK);
    CHECK(add_open_weights(FILE_NAME, PLAIT_CHECK_QUICK) == PLAIT_OK && call() == PLAIT_OK && has_mapping());
    CHECK(add_close_weights() == PLAIT_OK && call() == PLAIT_ERROR_NO_WEIGHTS && !has_mapping());
  }

  char* memory = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const size_t bytes = fread(memory, 1, 4096, fopen(FILE_NAME, "rb"));
  CHECK(add_use_weights(NULL, bytes, PLAIT_CHECK_FULL) == PLAIT_ERROR_POINTER);
  CHECK(add_use_weights(memory + 16, bytes, PLAIT_CHECK_FULL) == PLAIT_ERROR_POINTER);
  CHECK(add_use_weights(memory, 0, PLAIT_CHECK_FULL) == PLAIT_ERROR_TRUNCATED);
  CHECK(add_use_weights(memory, bytes - 1, PLAIT_CHECK_FULL) == PLAIT_ERROR_TRUNCATED);
  CHECK(add_use_weights(memory, bytes, PLAIT_CHECK_FULL) == PLAIT_OK && call() == PLAIT_OK);
  CHECK(add_open_weights(FILE_NAME, PLAIT_CHECK_QUICK) == PLAIT_OK);
  memset(memory, 0, bytes);  // It is still the caller's, and is no longer read.

  CHECK(rename("tuned.weights.safetensors", FILE_NAME) == 0 && call() == PLAIT_OK);
  CHECK(add_open_weights(FILE_NAME, PLAIT_CHECK_QUICK) == PLAIT_ERROR_OTHER_VALUES && call() == PLAIT_OK);
})");
}

TEST_F(WeightsFile, IsReplacedByARenameAndOnlyIfAnExportWroteIt) {
  const std::filesystem::path file = root() / "add.weights.safetensors";
  adds_table(4).export_to(root(), "add", weights_apart());
  const Tensor mapped = load_safetensors(file, Loading::map).at("weight.0");
  adds_table(4, 10).export_to(root(), "add", weights_apart());
  EXPECT_THAT(mapped.to_vector<int>(), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(load_safetensors(file).at("weight.0").to_vector<int>(), ElementsAre(10, 11, 12, 13));

  save_safetensors(file, {{"mine", ones({2})}});
  EXPECT_THAT([&] { adds_table(4).export_to(root(), "add", weights_apart()); },
              ThrowsMessage<FileError>(HasSubstr("no export of this name wrote it")));
  EXPECT_THAT(load_safetensors(file), ElementsAre(Key("mine")));
}

// The first part closes the weights in the middle of a call, whose kernel has yet to read them.
TEST_F(WeightsFile, MayBeOpenedAndClosedWhileOtherThreadsCall) {
  constexpr int64_t kLength = 1 << 18;
  adds_table(kLength).export_to(root(), "add", weights_apart());
  expect_program_passes(kLength, R"(
static pthread_t closer;
static int has_closed, is_over, good_calls;
static void* close_weights(void* unused) {
  CHECK(add_close_weights() == PLAIT_OK);
  __atomic_store_n(&has_closed, 1, __ATOMIC_SEQ_CST);
  return unused;
}
static void close_then_run(void* has_run, int parts, void (*run)(void*, int), void* job) {
  CHECK(pthread_create(&closer, NULL, close_weights, NULL) == 0);
  while (call() != PLAIT_ERROR_NO_WEIGHTS) continue;
  usleep(2000);
  CHECK(!__atomic_load_n(&has_closed, __ATOMIC_SEQ_CST));
  for (int part = 0; part < parts; ++part) run(job, part);
  *(int*)has_run = 1;
}
static void* keep_calling(void* y) {
  while (!__atomic_load_n(&is_over, __ATOMIC_SEQ_CST)) {
    const int status = call_with(y, NULL);
    CHECK(status == PLAIT_OK || status == PLAIT_ERROR_NO_WEIGHTS);
    __atomic_fetch_add(&good_calls, status == PLAIT_OK, __ATOMIC_SEQ_CST);
  }
  return NULL;
}
static void* keep_reopening(void* unused) {
  for (int round = 0; round < 40 || __atomic_load_n(&good_calls, __ATOMIC_SEQ_CST) < 20; ++round) {
    CHECK(add_open_weights(FILE_NAME, PLAIT_CHECK_QUICK) == PLAIT_OK);
    if (round % 3 == 0) CHECK(add_close_weights() == PLAIT_OK);
  }
  return unused;
}
int main(void) {
  static int32_t y[2][N];
  int has_run = 0;
  const plait_threads threads = {close_then_run, &has_run, 2};
  CHECK(add_open_weights(FILE_NAME, PLAIT_CHECK_QUICK) == PLAIT_OK);
  CHECK(call_with(y[0], &threads) == PLAIT_OK && has_run);
  CHECK(pthread_join(closer, NULL) == 0 && !has_mapping());

  pthread_t callers[2], openers[2];
  for (int i = 0; i < 2; ++i) CHECK(pthread_create(&callers[i], NULL, keep_calling, y[i]) == 0);
  for (int i = 0; i < 2; ++i) CHECK(pthread_create(&openers[i], NULL, keep_reopening, NULL) == 0);
  for (int i = 0; i < 2; ++i) pthread_join(openers[i], NULL);
  __atomic_store_n(&is_over, 1, __ATOMIC_SEQ_CST);
  for (int i = 0; i < 2; ++i) pthread_join(callers[i], NULL);
  CHECK(add_close_weights() == PLAIT_OK && !has_mapping());
})");
}

}  // namespace
}  // namespace plait::export_test
