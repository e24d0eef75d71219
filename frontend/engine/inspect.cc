// Looking inside the engine, and controlling it.
#include <vector>

#include <plait/engine.h>

#include "frontend/engine/evaluate.h"
#include "frontend/engine/failure.h"
#include "runtime/counters.h"
#include "runtime/cpu/allocator.h"
#include "runtime/settings.h"

namespace plait {
namespace {

using detail::Call;

runtime::Stage to_runtime(Stage stage, const Call& call) {
  static_assert(static_cast<int>(Stage::assembly) == static_cast<int>(runtime::Stage::assembly));
  if (stage > Stage::assembly) call.fail<Error>("there is no stage number ", static_cast<int>(stage));
  return static_cast<runtime::Stage>(stage);
}

}  // namespace

std::string dump(const Tensors& tensors, Stage stage, Caller caller) {
  const Call call{"dump", caller};
  return detail::with_public_errors(call, [&] {
    std::vector<detail::Node*> nodes;
    for (const Tensor& tensor : tensors) {
      if (call.defined(tensor).numel() != 0) nodes.push_back(detail::TensorAccess::node(tensor));
    }
    return detail::describe_evaluation(nodes, to_runtime(stage, call));
  });
}

Counters counters() {
  return {.kernels_launched = runtime::counters.kernels_launched.total(),
          .kernels_compiled = runtime::counters.kernels_compiled.total(),
          .disk_cache_hits = runtime::counters.disk_cache_hits.total(),
          .plans_built = runtime::counters.plans_built.total(),
          .bytes_allocated = runtime::counters.bytes_allocated.total()};
}

void set_num_threads(int count, Caller caller) {
  if (count < 1 || count > runtime::kMaxThreads) {
    Call{"set_num_threads", caller}.fail<Error>("the count is ", count, ", and must be from 1 to ",
                                                runtime::kMaxThreads);
  }
  runtime::set_thread_count(count);
}

void release_memory() { runtime::release_pooled_memory(); }

void synchronize(Device device, Caller caller) { Call{"synchronize", caller}.check_device(device); }

}  // namespace plait
