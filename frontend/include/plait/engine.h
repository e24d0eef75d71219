// Looking inside the engine, and controlling it.
#pragma once

#include <concepts>
#include <cstdint>
#include <string>

#include <plait/tensor.h>

#pragma GCC visibility push(default)
namespace plait {

enum class Stage : uint8_t {
  graph,      // the ops as recorded
  optimized,  // the graph after simplification
  schedules,  // the fused loop nests, each with the tree of loops that runs it
  kernels,    // those trees, lowered to vector statements
  plan,       // launches and buffers
  llvm,
  assembly,
  cuda,  // the kernels' source for a GPU
  ptx,   // that source, compiled by NVRTC
  dot,   // the optimized graph, grouped by kernel, for Graphviz
  html,  // one page that links the graph, the source lines and the kernels. It quotes the source files
};

// The work that evaluating the tensors together would take, as text. It runs no kernel. `target` names a GPU
// architecture such as "sm_80" or a CPU such as "x86-64-v3", which this machine need not have. By default it
// is the tensors' device or, for a stage that the device lacks, this machine's CPU or sm_90.
std::string dump(const Tensors& tensors, Stage stage = Stage::graph, const std::string& target = "",
                 Caller = Caller::current());
template <std::same_as<Tensor> T>
std::string dump(const T& x, Stage stage = Stage::graph, const std::string& target = "",
                 Caller caller = Caller::current()) {
  return dump(Tensors{x}, stage, target, caller);
}

// Each kernel that evaluating the tensors together would launch: its source lines, the bytes that it moves,
// its schedule, and why it ends where it does. It runs no kernel. The text is for people, and may change.
std::string explain(const Tensors& tensors, Caller = Caller::current());
template <std::same_as<Tensor> T>
std::string explain(const T& x, Caller caller = Caller::current()) {
  return explain(Tensors{x}, caller);
}

// Totals for the process. Subtract two readings to measure what lies between them.
struct Counters {
  int64_t kernels_launched = 0;
  int64_t kernels_compiled = 0;
  int64_t disk_cache_hits = 0;  // kernels that were read from disk, and so not compiled
  int64_t plans_built = 0;
  int64_t bytes_allocated = 0;  // given to buffers, whether or not the pool had them
  int64_t library_calls = 0;    // those of the launches that cuBLASLt ran
  int64_t graphs_launched = 0;  // CUDA graphs. Their kernels count as launched too
};
Counters counters();

inline Counters operator-(const Counters& a, const Counters& b) {
  return {.kernels_launched = a.kernels_launched - b.kernels_launched,
          .kernels_compiled = a.kernels_compiled - b.kernels_compiled,
          .disk_cache_hits = a.disk_cache_hits - b.disk_cache_hits,
          .plans_built = a.plans_built - b.plans_built,
          .bytes_allocated = a.bytes_allocated - b.bytes_allocated,
          .library_calls = a.library_calls - b.library_calls,
          .graphs_launched = a.graphs_launched - b.graphs_launched};
}

// The most threads that a kernel runs on, the caller's included. It overrides PLAIT_THREADS.
void set_num_threads(int count, Caller = Caller::current());

// Lets results differ by roundings, for speed: fused multiply-adds, reciprocals, half arithmetic kept in f32,
// and TF32. It holds for the whole process, and for what is computed, called or exported from now on,
// whenever that was recorded. It overrides PLAIT_FAST_MATH.
void set_fast_math(bool is_on);
bool fast_math(Caller = Caller::current());

// Gives back to the system the memory that plait keeps for reuse. No tensor changes.
void release_memory();

// Of the library that is loaded, such as "1.2.3".
std::string version();

}  // namespace plait
#pragma GCC visibility pop
