// The public functions that inspect and configure the engine.
#include <utility>
#include <vector>

#include <plait/engine.h>

#include "frontend/engine/devices.h"
#include "frontend/engine/evaluate.h"
#include "frontend/engine/failure.h"
#include "frontend/engine/pending_program.h"
#include "frontend/engine/stages.h"
#include "ir/text/program_text.h"
#include "runtime/counters.h"
#include "runtime/cuda/devices.h"
#include "runtime/inspect/describe.h"
#include "runtime/inspect/documents.h"
#include "runtime/memory/allocator.h"
#include "runtime/settings.h"

namespace plait {
using detail::Call;
namespace {

// Returns what `eval` would compute. It skips materialized tensors, and for a view of a pending value it
// computes that whole value.
detail::Forecast forecast_eval(const Tensors& tensors, const ir::Target& target, const Call& call) {
  std::vector<detail::Node*> pending;
  for (const Tensor& tensor : tensors) {
    call.check_same_device(call.defined(tensors.front()), call.readable(tensor));
    detail::Node& node = *detail::TensorAccess::node(tensor);
    if (!node.is_materialized()) pending.push_back(&node.owner());
  }
  return forecast(pending, target);
}

const ir::Target& target_of(const Tensors& tensors, const Call& call) {
  return detail::backend_of(tensors.empty() ? cpu : call.defined(tensors.front()).device()).target();
}

std::string document(const Tensors& tensors, runtime::Stage stage, const std::string& name,
                     const Call& call) {
  const ir::Target target = runtime::target_to_describe(stage, name, target_of(tensors, call));
  detail::Forecast work = forecast_eval(tensors, target, call);
  const runtime::Subject subject = runtime::plan_evaluation(work.program, target, std::move(work.motives));
  return stage == runtime::Stage::dot ? to_dot(subject) : to_html(subject);
}

}  // namespace

std::string explain(const Tensors& tensors, Caller caller) {
  const Call call{"explain", caller};
  return detail::with_public_errors(call, [&] {
    const ir::Target& target = target_of(tensors, call);
    detail::Forecast work = forecast_eval(tensors, target, call);
    return runtime::explain(runtime::plan_evaluation(work.program, target, std::move(work.motives)));
  });
}

std::string dump(const Tensors& tensors, Stage stage, const std::string& target, Caller caller) {
  const Call call{"dump", caller};
  return detail::with_public_errors(call, [&] {
    if (stage == Stage::dot || stage == Stage::html)
      return document(tensors, to_runtime(stage, call), target, call);
    std::vector<detail::Node*> nodes;
    for (const Tensor& tensor : tensors) {
      call.check_same_device(call.defined(tensors.front()), call.readable(tensor));
      if (tensor.numel() != 0) nodes.push_back(detail::TensorAccess::node(tensor));
    }
    const ir::Target& own = detail::backend_of(tensors.empty() ? cpu : tensors.front().device()).target();
    const ir::Target chosen = runtime::target_to_describe(to_runtime(stage, call), target, own);
    if (stage == Stage::graph) return to_string(detail::pending_program(tensors, chosen).program);
    return runtime::describe(forecast(nodes, chosen).program.graph, {}, chosen, to_runtime(stage, call));
  });
}

Counters counters() {
  return {.kernels_launched = runtime::counters.kernels_launched.total(),
          .kernels_compiled = runtime::counters.kernels_compiled.total(),
          .disk_cache_hits = runtime::counters.disk_cache_hits.total(),
          .plans_built = runtime::counters.plans_built.total(),
          .bytes_allocated = runtime::counters.bytes_allocated.total(),
          .library_calls = runtime::counters.library_calls.total(),
          .graphs_launched = runtime::counters.graphs_launched.total()};
}

void set_num_threads(int count, Caller caller) {
  if (count < 1 || count > runtime::kMaxThreads) {
    Call{"set_num_threads", caller}.fail<Error>("the count is ", count, ", and must be from 1 to ",
                                                runtime::kMaxThreads);
  }
  runtime::set_thread_count(count);
}

void set_fast_math(bool is_on) { runtime::set_fast_math(is_on); }

bool fast_math(Caller caller) {
  return detail::with_public_errors(Call{"fast_math", caller}, [] { return runtime::settings().fast_math; });
}

void release_memory() {
  runtime::release_pooled_memory();
  runtime::release_pooled_device_memory();
}

}  // namespace plait
