#include "tests/export/c_programs.h"

#include <cstdlib>
#include <cstring>
#include <sstream>
#include <stdexcept>
#include <utility>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

namespace plait::export_test {
namespace {

using absl::StrCat;

constexpr const char* kPrelude = R"(
#define _DEFAULT_SOURCE
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#define CHECK(condition) do { if (!(condition)) { puts("not so: " #condition); exit(1); } } while (0)
)";

// Reads a request from one file, and writes the reply to another.
constexpr const char* kCaller = R"(
static void* allocate(size_t bytes, int aligned) {
  const size_t page = sysconf(_SC_PAGESIZE), usable = (bytes + page - 1) / page * page;
  if (bytes == 0) return NULL;
  char* start = mmap(NULL, usable + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(start != MAP_FAILED && mprotect(start + page, usable, PROT_READ | PROT_WRITE) == 0);
  memset(start + page, 0xfb, usable);
  return start + page + (aligned ? 0 : usable - bytes);
}

struct part { void (*run)(void*, int); void* job; int number; pthread_t thread; };
static void* run_part(void* argument) {
  struct part* part = argument;
  part->run(part->job, part->number);
  return NULL;
}

static void parallel_for(void* most_parts, int count, void (*run)(void*, int), void* job) {
  struct part parts[count];
  if (count > *(int64_t*)most_parts) *(int64_t*)most_parts = count;
  for (int i = count; i-- > 0;) {
    parts[i] = (struct part){.run = run, .job = job, .number = i};
    CHECK(pthread_create(&parts[i].thread, NULL, run_part, &parts[i]) == 0);
  }
  for (int i = 0; i < count; ++i) pthread_join(parts[i].thread, NULL);
}

int main(void) {
  struct { int64_t threads, aligned; struct { int64_t bytes, alias; } arrays[ARRAYS]; int64_t n[SIZES + 1]; } request;
  struct { int64_t status, most_parts; } reply = {0, 0};
  void* a[ARRAYS];
  set_up();
  FILE* file = fopen("request", "rb");
  CHECK(fread(&request, sizeof request, 1, file) == 1);
  for (int i = 0; i < ARRAYS; ++i) {
    const size_t bytes = request.arrays[i].bytes;
    a[i] = request.arrays[i].alias < 0 ? allocate(bytes, request.aligned) : a[request.arrays[i].alias];
    if (i < INPUTS && bytes > 0) CHECK(fread(a[i], bytes, 1, file) == 1);
  }
  const plait_threads threads = {parallel_for, &reply.most_parts, request.threads};
  reply.status = CALL(allocate(WORKSPACE_BYTES, request.aligned), request.threads > 0 ? &threads : NULL);
  file = fopen("reply", "wb");
  fwrite(&reply, sizeof reply, 1, file);
  for (int i = 0; i < ARRAYS; ++i) {
    if (a[i] != NULL) fwrite(a[i], request.arrays[i].bytes, 1, file);
  }
  return fclose(file);
}
)";

// Each size takes every small value, and then grows by an eighth at a time, to far beyond what is valid.
constexpr const char* kSizeSweep = R"(
int main(void) {
  static const int64_t others[] = {0, 1, 2, 7, 32, 33, 1000, 70000};
  for (int size = 0; size < SIZES; ++size) {
    for (int round = 0; round < (SIZES == 1 ? 1 : 8); ++round) {
      int64_t n[SIZES + 1];
      for (int other = 0; other < SIZES; ++other) n[other] = others[(round + other * (round / 2)) % 8];
      size_t before = 0;
      for (n[size] = -1; n[size] < INT64_MAX / 2; n[size] += n[size] < 150 ? 1 : n[size] / 8) {
        const size_t bytes = WORKSPACE_BYTES;
        if (bytes < before) {
          printf("from %zu to %zu bytes, as size %d reaches %lld\n", before, bytes, size, (long long)n[size]);
          return 1;
        }
        before = bytes;
      }
    }
  }
}
)";

void append_word(std::string& bytes, int64_t word) {
  bytes.append(reinterpret_cast<const char*>(&word), sizeof word);
}

// How a tensor's bytes lie in the C program's memory, which starts out as kFiller.
struct Rows {
  static constexpr char kFiller = static_cast<char>(0xfb);

  Rows(const Tensor& x, std::optional<int> gap_elements) : length(x.nbytes()) {
    if (!gap_elements || x.ndim() == 0) return;
    count = x.size(0);
    length = zeros(std::vector(x.shape().begin() + 1, x.shape().end()), x.dtype()).nbytes();
    gap = zeros(*gap_elements, x.dtype()).nbytes();
  }

  size_t span() const { return count * length == 0 ? 0 : count * (length + gap) - gap; }

  std::string spread(const std::vector<std::byte>& elements) const {
    std::string memory(span(), kFiller);
    for (size_t row = 0; row < count && length > 0; ++row)
      std::memcpy(&memory[row * (length + gap)], &elements[row * length], length);
    return memory;
  }

  std::vector<std::byte> collect(std::string_view memory) const {
    std::vector<std::byte> elements(count * length);
    for (size_t row = 0; row < count && length > 0; ++row)
      std::memcpy(&elements[row * length], &memory[row * (length + gap)], length);
    if (spread(elements) != memory) throw std::runtime_error("the export wrote between two rows");
    return elements;
  }

  size_t count = 1;
  size_t length;
  size_t gap = 0;
};

void require_success(const Outcome& outcome) {
  if (outcome.status != 0) throw std::runtime_error(StrCat("status ", outcome.status, ": ", outcome.output));
}

}  // namespace

Outcome CPrograms::shell(const std::string& command) const {
  const int status =
      std::system(StrCat("cd '", root().string(), "' && (", command, ") >output 2>&1").c_str());
  return {status, text_of("output")};
}

std::string CPrograms::text_of(const std::string& file) const {
  std::ostringstream text;
  text << std::ifstream(root() / file, std::ios::binary).rdbuf();
  return std::move(text).str();
}

void CPrograms::require_emulators() const {
  if (shell("uname -m").output != "x86_64\n") GTEST_SKIP() << "this is no x86-64 machine";
  if (shell("command -v qemu-x86_64 && command -v qemu-aarch64 && command -v aarch64-linux-gnu-gcc").status ==
      0)
    return;
  const char* reason = "qemu-user or the AArch64 compiler is missing: run tools/setup cross";
  if (std::getenv("PLAIT_TEST_REQUIRE_CROSS") != nullptr) FAIL() << reason;
  GTEST_SKIP() << reason;
}

void CPrograms::build(const std::string& source, const std::string& link) const {
  put("program.c", kPrelude + source);
  require_success(shell(toolchain.compiler +
                        " -std=c99 -pedantic -Wall -Wextra -Werror -pthread -I. program.c -o program " +
                        link));
}

void CPrograms::build_caller(const Function& function, const std::string& name, size_t outputs,
                             bool is_shared, size_t pitches) const {
  const size_t inputs = function.parameters().size();
  std::vector<std::string> arguments, sizes;
  for (size_t array = 0; array < inputs + outputs; ++array) arguments.push_back(StrCat("a[", array, "]"));
  for (size_t size = 0; size < function.size_names().size(); ++size)
    sizes.push_back(StrCat("request.n[", size, "]"));
  for (size_t size = 0; size < sizes.size() + pitches; ++size)
    arguments.push_back(StrCat("request.n[", size, "]"));
  const std::string& stem = library.empty() ? name : library;
  build(StrCat("#include \"", stem, ".h\"\nstatic void set_up(void) {", setup, "}\nenum { INPUTS = ", inputs,
               ", ARRAYS = ", inputs + outputs, ", SIZES = ", sizes.size() + pitches,
               " };\n#define WORKSPACE_BYTES ", name, "_workspace_bytes(", absl::StrJoin(sizes, ", "),
               ")\n#define CALL(workspace, threads) ", name, "(", absl::StrJoin(arguments, ", "),
               ", workspace, threads)\n", kCaller),
        is_shared ? "-L. -Wl,-rpath,. -l" + stem : "lib" + stem + ".a -lm");
}

void CPrograms::expect_workspace_never_shrinks(const Function& function, const std::string& name) const {
  std::vector<std::string> sizes;
  for (size_t size = 0; size < function.size_names().size(); ++size) sizes.push_back(StrCat("n[", size, "]"));
  if (sizes.empty()) return;
  const std::string& stem = library.empty() ? name : library;
  build(StrCat("#include \"", stem, ".h\"\nenum { SIZES = ", sizes.size(), " };\n#define WORKSPACE_BYTES ",
               name, "_workspace_bytes(", absl::StrJoin(sizes, ", "), ")\n", kSizeSweep),
        "lib" + stem + ".a -lm -ldl");
  require_success(run());
}

Reply CPrograms::call(const Function& function, const Tensors& arguments, const Sizes& sizes,
                      const Tensors& expected, const CallOptions& options) const {
  Tensors arrays = arguments;
  arrays.insert(arrays.end(), expected.begin(), expected.end());
  std::string request;
  append_word(request, options.threads);
  append_word(request, options.aligned);
  for (int array = 0; array < std::ssize(arrays); ++array) {
    const auto alias = options.aliases.find(array - static_cast<int>(arguments.size()));
    append_word(request, static_cast<int64_t>(Rows(arrays[array], options.gap).span()));
    append_word(request, alias == options.aliases.end() ? -1 : alias->second);
  }
  for (const std::string& name : function.size_names()) append_word(request, sizes.at(name));
  for (const Tensor& array : arrays) {
    const Rows rows(array, options.gap);
    if (options.gap && array.ndim() > 0) append_word(request, static_cast<int64_t>(rows.length + rows.gap));
  }
  append_word(request, 0);
  for (const Tensor& argument : arguments) request += Rows(argument, options.gap).spread(argument.to_bytes());
  put("request", request);
  require_success(run());

  const std::string text = text_of("reply");
  std::string_view rest = text;
  const auto take = [&](const Tensor& like) {
    const Rows rows(like, options.gap);
    return from_bytes(rows.collect(std::exchange(rest, rest.substr(rows.span())).substr(0, rows.span())),
                      like.shape(), like.dtype());
  };
  Reply reply;
  reply.status = take(zeros({}, i64)).item<int>();
  reply.most_parts = take(zeros({}, i64)).item<int>();
  for (const Tensor& like : arguments) reply.inputs.push_back(take(like));
  for (const Tensor& like : expected) reply.outputs.push_back(take(like));
  return reply;
}

std::vector<std::string> arrays_with_rows(const Function& function,
                                          const std::vector<int>& ranks_of_results) {
  std::vector<std::string> names;
  const std::vector<Spec> parameters = function.parameters();
  for (size_t k = 0; k < parameters.size(); ++k) {
    if (!parameters[k].shape.empty()) names.push_back(StrCat("in", k));
  }
  for (size_t k = 0; k < ranks_of_results.size(); ++k) {
    if (ranks_of_results[k] > 0) names.push_back(StrCat("out", k));
  }
  return names;
}

void expect_same_bits(const Tensors& actual, const Tensors& expected) {
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t index = 0; index < actual.size(); ++index) {
    EXPECT_TRUE(actual[index].to_bytes() == expected[index].to_bytes()) << "array " << index << " is\n"
                                                                        << actual[index] << "\nand not\n"
                                                                        << expected[index];
  }
}

}  // namespace plait::export_test
