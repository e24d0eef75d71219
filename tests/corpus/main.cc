// Writes the plans and kernels of the workloads, the example models and a thousand random programs, for four
// targets, into a folder. Nothing is compiled or run. tools/compare-kernels compares the folders of two
// commits.
#include <filesystem>
#include <fstream>
#include <functional>
#include <iostream>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>

#include "bench/workloads.h"
#include "examples/models/networks/resnet.h"
#include "examples/training/gpt/model.h"
#include "runtime/cache/plan_cache.h"
#include "tests/models/tiny.h"
#include "tests/random/as_function.h"
#include "tests/random/generator.h"
#include "tests/support/idle_backend.h"

namespace plait::corpus {
namespace {

constexpr uint64_t kRandomPrograms = 1000;

void run_language_model(const models::Checkpoint& checkpoint) {
  const auto model = checkpoint.load();
  models::KvCache cache = model->make_cache(models::kContext);
  for (const size_t count : {40, 1, 1, 1}) model->next_logits(std::vector<int64_t>(count), cache).eval();
}

void run_training_step() {
  const training::GptSize size{.vocabulary = 96, .context = 128, .layers = 2, .heads = 4, .width = 128};
  Tensors parameters = gpt_parameters(size, random_key(0));
  Tensors state = adamw_state(parameters);
  gpt_step(size, parameters, state, zeros({16, size.context + 1}, i64).eval(), 0.01).eval();
}

// Its later runs have other extents, and so get plans with size parameters.
void run_random_program(const fuzz::Program& program) {
  for (const fuzz::Variation variation : program.runs) {
    try {
      eval(results_of(program, sources_of(program, variation), variation));
    } catch (const fuzz::Inapplicable&) {
      continue;
    }
  }
}

// Runs `program`, and writes every plan that it builds.
void write_plans(const std::filesystem::path& path, const runtime::Backend& backend,
                 const std::function<void()>& program) {
  std::filesystem::create_directories(path.parent_path());
  std::ofstream file(path.string() + ".txt");
  file.exceptions(std::ios::failbit | std::ios::badbit);
  const runtime::PlanObserver write = [&](const ir::Plan& plan) {
    file << to_string(plan);
    for (const ir::Kernel& kernel : plan.kernels) file << to_string(kernel);
  };
  runtime::set_plan_cache_limit(runtime::set_plan_cache_limit(0));
  const runtime::ScopedSettings settings({.threads = 1, .cpu_backend = &backend, .plan_observer = &write});
  program();
}

void write_corpus(const std::filesystem::path& folder, const runtime::Backend& backend,
                  const std::vector<fuzz::Program>& programs) {
  for (const bench::Workload& workload :
       bench::workloads(backend.target().is_gpu() ? Device{Device::Kind::cuda} : cpu)) {
    write_plans(folder / "workloads" / absl::StrReplaceAll(workload.name, {{"/", "_"}}), backend, [&] {
      Tensors inputs;
      for (const bench::Input& input : workload.inputs)
        inputs.push_back(ones(input.shape, input.dtype).eval());
      workload.run(inputs);
    });
  }
  write_plans(folder / "models/gpt2", backend, [] { run_language_model(models::tiny_gpt2()); });
  write_plans(folder / "models/llama", backend, [] { run_language_model(models::tiny_llama()); });
  write_plans(folder / "models/qwen3", backend, [] { run_language_model(models::tiny_qwen3()); });
  write_plans(folder / "models/resnet", backend, [] {
    resnet(ones({2, 3, 224, 224}).eval(), models::Weights(models::tiny_resnet(), {})).eval();
  });
  write_plans(folder / "models/training", backend, run_training_step);
  for (size_t seed = 0; seed < programs.size(); ++seed)
    write_plans(folder / "random" / absl::StrCat(seed), backend, [&] { run_random_program(programs[seed]); });
}

void write_for_every_target(const std::filesystem::path& folder, uint64_t program_count) {
  using enum Vectors;
  std::vector<fuzz::Program> programs;
  for (uint64_t seed = 0; seed < program_count; ++seed) programs.push_back(fuzz::generate(seed));
  // The caches outlive this function, and know each backend by its address.
  static auto& backends =
      *new std::map<std::string, IdleBackend>{{"avx2", IdleBackend(target_of({avx2}))},
                                              {"avx512", IdleBackend(target_of({avx512}))},
                                              {"neon", IdleBackend(target_of({neon}))},
                                              {"sm_90", IdleBackend(ir::gpu_target("sm_90"))}};
  for (const auto& [name, backend] : backends) write_corpus(folder / name, backend, programs);
}

}  // namespace
}  // namespace plait::corpus

int main(int argc, char** argv) {
  uint64_t programs = plait::corpus::kRandomPrograms;
  if (argc < 2 || argc > 3 || (argc == 3 && !absl::SimpleAtoi(argv[2], &programs))) {
    std::cerr << "usage: plait_corpus FOLDER [RANDOM_PROGRAMS]\n";
    return 2;
  }
  plait::corpus::write_for_every_target(argv[1], programs);
}
