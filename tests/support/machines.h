// CPUs that any host can stand in for, so that every target's schedules are tested everywhere:
//
//   for (const Machine& machine : every_machine()) {
//     const OnMachine scope(machine);
//     ...
//   }
#pragma once

#include <array>
#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <vector>

#include "ir/target.h"
#include "runtime/settings.h"

namespace plait {

enum class Vectors : uint8_t { avx512, avx2, neon, sse };
inline constexpr std::array kAllVectors = {Vectors::avx512, Vectors::avx2, Vectors::neon, Vectors::sse};
inline constexpr std::array kCoreCounts = {1, 2, 64};

struct Machine {
  Vectors vectors = Vectors::avx2;
  int cores = 2;
  bool has_tiny_cache = false;  // so that small results already stream past it
  bool has_dots = false;        // AVX512-BF16 and VNNI, AVX-VNNI, or the dot products of NEON

  auto operator<=>(const Machine&) const = default;
};

// Each kind of vectors with each number of cores.
std::vector<Machine> every_machine();

// As C++ spells them.
std::string to_string(Vectors vectors);
std::string to_string(const Machine& machine);

// Such as avx2_on_64_cores, so that testing::PrintToStringParamName() names a test after its machine.
void PrintTo(const Machine& machine, std::ostream* stream);

// The name of the export target with these vectors, if this host can run its code.
std::optional<std::string> runnable_target_name(Vectors vectors);

// The machine as passes see it, on any host. If the host lacks its instructions, LLVM compiles the same
// kernels down to those that it has.
ir::Target target_of(const Machine& machine);

// The target with the same schedules, in the instructions of `host` alone.
ir::Target hosted_on(const ir::Target& host, ir::Target target);

// Until the end of the scope, this thread plans for the machine. Results, temporaries and scratch memory lie
// against inaccessible pages, and a kernel with several tasks takes all allowed threads, however small it is.
class OnMachine {
 public:
  explicit OnMachine(const Machine& machine);

 private:
  runtime::ScopedSettings settings_;
};

// How many launches on these machines have been shared among threads.
int64_t threaded_launches();

}  // namespace plait
