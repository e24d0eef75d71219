// Runs an export's tables in this process, where the sanitizers see the code that an export has as bitcode.
#include "codegen/export/export_tables.h"

#include <cstring>
#include <list>
#include <thread>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <plait/plait.h>

#include "frontend/function/state.h"
#include "runner/export/cpu.h"
#include "runtime/cpu/loader.h"
#include "runtime/export/build_library.h"
#include "runtime/settings.h"
#include "tests/steps/plans.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

namespace exporting = codegen::exporting;
using testing::ElementsAre;
using Words = std::vector<uint64_t>;

// The plait_threads of an export's header.
struct ThreadForEachPart {
  void (*parallel_for)(void*, int, void (*)(void*, int), void*) = [](void*, int parts,
                                                                     void (*run)(void*, int), void* job) {
    std::vector<std::jthread> threads;
    for (int part = 0; part < parts; ++part) threads.emplace_back(run, job, part);
  };
  void* pool = nullptr;
  int max_parts = 3;
};

class LoadedExport {
 public:
  explicit LoadedExport(exporting::Library library)
      : library_(std::move(library)), tables_(write_export_tables(library_, arena_)) {
    for (int number = 0; number < std::ssize(library_.kernels); ++number) {
      const ir::Kernel& kernel = library_.kernels[number].kernel;
      auto* const function =
          code_.emplace_back(codegen::compile_to_object(kernel, library_.best_target()), kernel.name)
              .function();
      for (const codegen::Arena::Link& link : arena_.links()) {
        if (link.symbol == library_.kernel_symbol(number))
          std::memcpy(const_cast<void*>(link.slot), &function, sizeof function);
      }
    }
  }

  int call(const std::vector<const void*>& arrays, const Words& sizes) const {
    const std::vector<std::byte> workspace(plait_workspace_bound(tables_.entry_points.front(), sizes.data()));
    const ThreadForEachPart threads;
    Words words;
    for (const void* array : arrays) words.push_back(reinterpret_cast<uintptr_t>(array));
    words.insert(words.end(), sizes.begin(), sizes.end());
    words.insert(words.end(),
                 {reinterpret_cast<uintptr_t>(workspace.data()), reinterpret_cast<uintptr_t>(&threads)});
    return plait_call_on_cpu(tables_.entry_points.front(), words.data());
  }

 private:
  exporting::Library library_;
  codegen::Arena arena_;
  exporting::ExportTables tables_;
  std::list<runtime::LoadedCode> code_;
};

exporting::Library empty_library() {
  return {.name = "f", .targets = {{"host", runtime::settings().cpu->target()}}};
}

exporting::Library library_of(const Function& function) {
  const ir::Program& program = detail::FunctionAccess::state(function, {"test", Caller()}).program();
  exporting::Library library = empty_library();
  runtime::ConstantPool constants;
  runtime::add_entry_point(library, constants, "f", program, {});
  runtime::embed_constants(library, constants);
  return library;
}

TEST(ExportTables, GiveTheBitsOfAFunctionApartAndInPlace) {
  const Function function =
      trace([](const Tensor& x) { return softmax(x - x.mean(0, keepdims)); }, {{f32, {"rows", 40}}});
  const LoadedExport loaded(library_of(function));
  for (const int64_t rows : {0, 1, 3000}) {
    const Tensor x = random_tensor({rows, 40});
    std::vector<float> input = x.to_vector<float>(), output(input.size());
    ASSERT_EQ(loaded.call({input.data(), output.data()}, {static_cast<uint64_t>(rows)}), kPlaitOk);
    EXPECT_EQ(output, function({x})[0].to_vector<float>());
  }

  const LoadedExport doubling(library_of(trace([](const Tensor& x) { return x * 2; }, {{i64, {"n"}}})));
  std::vector<int64_t> values = {1, 2, 3, 4};
  EXPECT_EQ(doubling.call({values.data(), values.data()}, {3}), kPlaitOk);
  EXPECT_EQ(doubling.call({values.data(), values.data() + 1}, {3}), kPlaitOverlap);
  EXPECT_EQ(doubling.call({nullptr, values.data()}, {3}), kPlaitBadPointer);
  EXPECT_EQ(doubling.call({values.data(), values.data()}, {UINT64_MAX}), kPlaitBadSize);
  EXPECT_THAT(values, ElementsAre(2, 4, 6, 4));
}

TEST(ExportTables, RunLoopsBranchesAndCopies) {
  const ir::Target& target = runtime::settings().cpu->target();
  HandPlan b(target, 1);
  const int x = b.input(), state = b.output(1), next = b.temporary(1), flag = b.temporary(1),
            i = b.local_size();
  const ir::BranchStep triple_if_small{
      {flag}, {b.affine({next}, {state}, 1, 3, 0)}, {b.affine({next}, {state}, 1, 1, ir::Expr::size(i))}};
  ir::Plan plan = b.finish(
      {ir::CopyStep{{state}, {x}, 8},
       ir::LoopStep{
           i, ir::Expr::size(0), {}, {{state, next}}, {b.is_below(flag, {state}, 10), triple_if_small}}});
  exporting::Library library = empty_library();
  for (ir::Kernel& kernel : std::exchange(plan.kernels, {})) library.kernels.push_back({std::move(kernel)});
  exporting::EntryPoint entry{.name = "f",
                              .parameters = {{"x", ir::DType::i64}},
                              .results = {{"y", ir::DType::i64}},
                              .sizes = {"n"},
                              .inputs = {{.parameter = 0}}};
  entry.plans.emplace_back().apart.push_back({std::move(plan), {{0}, {1}}});
  library.entry_points.push_back(std::move(entry));
  const LoadedExport loaded(std::move(library));

  std::vector<int64_t> results(6);
  const int64_t start = 2;
  for (size_t count = 0; count < results.size(); ++count)
    ASSERT_EQ(loaded.call({&start, &results[count]}, {count}), kPlaitOk);
  EXPECT_THAT(results, ElementsAre(2, 6, 18, 20, 23, 27));
}

}  // namespace
}  // namespace plait
