#include "tests/export/c_programs.h"

#include <span>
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

void CPrograms::build(const std::string& source, const std::string& link) const {
  put("program.c", kPrelude + source);
  require_success(shell(toolchain.compiler +
                        " -std=c99 -pedantic -Wall -Wextra -Werror -pthread -I. program.c -o program " +
                        link));
}

void CPrograms::build_caller(const Function& function, const std::string& name, size_t outputs,
                             bool is_shared) const {
  const size_t inputs = function.parameters().size();
  std::vector<std::string> arguments, sizes;
  for (size_t array = 0; array < inputs + outputs; ++array) arguments.push_back(StrCat("a[", array, "]"));
  for (size_t size = 0; size < function.size_names().size(); ++size)
    sizes.push_back(StrCat("request.n[", size, "]"));
  arguments.insert(arguments.end(), sizes.begin(), sizes.end());
  build(StrCat("#include \"", name, ".h\"\nenum { INPUTS = ", inputs, ", ARRAYS = ", inputs + outputs,
               ", SIZES = ", sizes.size(), " };\n#define WORKSPACE_BYTES ", name, "_workspace_bytes(",
               absl::StrJoin(sizes, ", "), ")\n#define CALL(workspace, threads) ", name, "(",
               absl::StrJoin(arguments, ", "), ", workspace, threads)\n", kCaller),
        is_shared ? "-L. -Wl,-rpath,. -l" + name : "lib" + name + ".a -lm");
}

void CPrograms::expect_workspace_never_shrinks(const Function& function, const std::string& name) const {
  std::vector<std::string> sizes;
  for (size_t size = 0; size < function.size_names().size(); ++size) sizes.push_back(StrCat("n[", size, "]"));
  if (sizes.empty()) return;
  build(StrCat("#include \"", name, ".h\"\nenum { SIZES = ", sizes.size(), " };\n#define WORKSPACE_BYTES ",
               name, "_workspace_bytes(", absl::StrJoin(sizes, ", "), ")\n", kSizeSweep),
        "lib" + name + ".a -lm -ldl");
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
    append_word(request, static_cast<int64_t>(arrays[array].nbytes()));
    append_word(request, alias == options.aliases.end() ? -1 : alias->second);
  }
  for (const std::string& name : function.size_names()) append_word(request, sizes.at(name));
  append_word(request, 0);
  for (const Tensor& argument : arguments) {
    const std::vector<std::byte> bytes = argument.to_bytes();
    request.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  }
  put("request", request);
  require_success(run());

  const std::string text = text_of("reply");
  std::span rest = std::as_bytes(std::span(text));
  const auto take = [&](const Shape& shape, DType dtype, size_t bytes) {
    return from_bytes(std::exchange(rest, rest.subspan(bytes)).first(bytes), shape, dtype);
  };
  Reply reply;
  reply.status = take({}, i64, sizeof(int64_t)).item<int>();
  reply.most_parts = take({}, i64, sizeof(int64_t)).item<int>();
  for (const Tensor& like : arguments)
    reply.inputs.push_back(take(like.shape(), like.dtype(), like.nbytes()));
  for (const Tensor& like : expected)
    reply.outputs.push_back(take(like.shape(), like.dtype(), like.nbytes()));
  return reply;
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
