#include "tests/workloads/gpu_programs.h"

#include <map>

#include <absl/strings/str_cat.h>

#include "examples/models/networks/language_model.h"
#include "runtime/cache/plan_cache.h"
#include "runtime/settings.h"
#include "tests/support/idle_backend.h"

namespace plait::bench {
namespace {

// At the sizes of the smallest GPT-2, but with two layers: the others have the same kernels.
Tensors decode_with_gpt2(const Tensors& /*none*/) {
  constexpr int64_t kWidth = 768, kPrompt = 16, kTokens = 64;
  NamedTensors tensors = {{"wte.weight", ones({50257, kWidth})}, {"wpe.weight", ones({1024, kWidth})}};
  const auto add = [&](const std::string& module, const Shape& shape) {
    const Tensor weight = tensors[module + ".weight"] = ones(shape);
    tensors[module + ".bias"] = ones({weight.size(-1)});
  };
  add("ln_f", {kWidth});
  for (const std::string block : {"h.0.", "h.1."}) {
    add(block + "ln_1", {kWidth});
    add(block + "ln_2", {kWidth});
    add(block + "attn.c_attn", {kWidth, 3 * kWidth});
    add(block + "attn.c_proj", {kWidth, kWidth});
    add(block + "mlp.c_fc", {kWidth, 4 * kWidth});
    add(block + "mlp.c_proj", {4 * kWidth, kWidth});
  }
  for (auto& [name, tensor] : tensors) tensor.eval();
  const char* config =
      R"({"model_type": "gpt2", "n_layer": 2, "n_embd": 768, "n_head": 12, "n_positions": 1024})";
  const auto model = make_language_model(models::Json::parse(config, "config.json"), tensors);
  models::KvCache cache = model->make_cache(kPrompt + kTokens);
  for (int64_t step = 0; step <= kTokens; ++step)
    model->next_logits(std::vector<int64_t>(step == 0 ? kPrompt : 1), cache).argmax().eval();
  return {};
}

}  // namespace

std::vector<GpuProgram> gpu_workloads() {
  std::vector<GpuProgram> all;
  for (const Workload& workload : workloads({Device::Kind::cuda}))
    all.push_back({workload.name, workload.inputs, workload.run});
  all.push_back({"gpt2_decoding", {}, decode_with_gpt2});
  return all;
}

std::vector<LaunchedKernel> kernels_launched_by(const GpuProgram& program, const std::string& architecture) {
  static auto& by_text = *new std::map<std::string, LaunchedKernel>;
  static auto& backends = *new std::map<std::string, IdleBackend>;
  const LaunchObserver note_launch = [](const std::string& text, const runtime::LaunchSize& /*size*/,
                                        const std::vector<int64_t>& sizes) {
    if (text != kCopyText) by_text.at(text).sizes.push_back(sizes);
  };
  const runtime::PlanObserver note_plan = [](const ir::Plan& plan) {
    for (const ir::Launch& launch : plan.launches) {
      if (launch.kernel == ir::kNoKernel) continue;
      const ir::Kernel& kernel = plan.kernels[launch.kernel];
      by_text.try_emplace(to_string(kernel),
                          LaunchedKernel{kernel, absl::StrCat(launch.strategy, ": ", launch.schedule), {}});
    }
  };
  const IdleBackend& backend =
      backends.try_emplace(architecture, ir::gpu_target(architecture), note_launch).first->second;
  const runtime::ScopedSettings settings({.cpu_backend = &backend, .plan_observer = &note_plan});
  runtime::set_plan_cache_limit(runtime::set_plan_cache_limit(0));
  Tensors inputs;
  for (const Input& input : program.inputs) inputs.push_back(ones(input.shape, input.dtype).eval());
  for (auto& [text, kernel] : by_text) kernel.sizes.clear();
  eval(program.compute(inputs));

  std::vector<LaunchedKernel> launched;
  for (const auto& [text, kernel] : by_text) {
    if (!kernel.sizes.empty()) launched.push_back(kernel);
  }
  return launched;
}

}  // namespace plait::bench
