#include <algorithm>
#include <cstdio>
#include <map>
#include <optional>
#include <stdexcept>

#include <absl/strings/str_split.h>
#include <plait/plait.h>

#include "frontend/engine/devices.h"
#include "frontend/engine/node.h"
#include "frontend/engine/pending_program.h"
#include "passes/complex/split_complex.h"
#include "runtime/interpreter/snapshot.h"
#include "tests/export/c_programs.h"
#include "tests/export/gpu_library.h"
#include "tests/random/as_function.h"
#include "tests/random/bits.h"
#include "tests/random/checks.h"
#include "tests/random/operation.h"
#include "tests/random/traced_program.h"

namespace plait::fuzz {
namespace {

std::byte* address_of(const Tensor& stored) {
  return const_cast<std::byte*>(detail::TensorAccess::node(stored)->address());
}

// No kernel computes `expected`: the interpreter takes its pending graph.
void expect_within_bounds(const Tensors& actual, const Tensors& expected) {
  Tensors wanted;
  std::vector<std::byte*> outputs;
  for (size_t k = 0; k < expected.size(); ++k) {
    if (actual.at(k).shape() != expected[k].shape() || actual[k].dtype() != expected[k].dtype())
      throw std::runtime_error(absl::StrCat("result ", k, " has another shape or dtype"));
    if (expected[k].numel() == 0) continue;
    wanted.push_back(expected[k]);
    outputs.push_back(address_of(actual[k]));
  }
  if (wanted.empty()) return;
  const runtime::Backend& backend = detail::backend_of(wanted.front().device());
  const auto [program, stored] = detail::pending_program(wanted, backend.target());
  std::vector<const std::byte*> inputs;
  for (const Tensor& input : stored) inputs.push_back(address_of(input));
  std::vector<uint64_t> scalars;
  for (const ir::Literal& scalar : program.scalars) scalars.push_back(scalar.bits);
  const runtime::GraphArguments arguments{inputs, scalars};
  const ir::Graph graph = passes::split_complex(program.graph);
  if (const auto mismatch = runtime::Snapshot(backend, graph, arguments).find_mismatch(graph, outputs))
    throw std::runtime_error(*mismatch);
}

// A gradient's zero may have either sign: whether a part is added in place, or padded with zeros and then
// added, depends on what is known of the extents.
void expect_as_eager(const Program& program, Tensors results, const Tensors& sources) {
  Tensors expected = results_of(program, sources);
  if (program.is_differentiated) {
    for (Tensor& each : results) each = (each + 0).eval();
    for (Tensor& each : expected) each = each + 0;
  }
  expect_within_bounds(results, expected);
}

// Whether eager code stores something that may follow from a sum. The interpreter would take it for exact,
// although a Function may add that sum up in another order.
bool stores_a_sum(const Program& program) {
  bool has_sum = false;
  for (const Value& value : record(program, kAsWritten)) {
    if (has_sum && value.is_computed_at_once) return true;
    has_sum |= value.depends_on_order;
  }
  return false;
}

// A function's export, in a C program. It borrows the fixture of the export tests for that.
class Export : export_test::CPrograms {
 public:
  Export(const Function& function, const Tensors& results, const std::string& target, bool has_pitches,
         Random& random)
      : function_(function), has_pitches_(has_pitches) {
    SetUp();
    library = "sample";
    std::vector<int> ranks;
    for (const Tensor& result : results) ranks.push_back(result.ndim());
    ExportOptions options{.target = target, .shared_library = false, .weights_file = random.one_in(3)};
    if (has_pitches) options.row_pitch = export_test::arrays_with_rows(function, ranks);
    if (options.weights_file)
      setup += R"(CHECK(sample_open_weights("sample.weights.safetensors", PLAIT_CHECK_FULL) == PLAIT_OK);)";
    if (!target.empty() && random.one_in(3)) {
      options.target += target == "aarch64"     ? ",neoverse-v1"
                        : target == "x86-64-v3" ? ",znver4"
                                                : ",x86-64-v3";
      absl::StrAppend(&setup, "CHECK(sample_set_target(\"", target, "\") == PLAIT_OK);");
    }
    // Another entry point comes first, so this one's kernels and constants are those of its twin.
    const bool has_twin = !has_pitches && random.one_in(3);
    if (has_twin) {
      export_functions({{"a", function}, {"b", function}}, root(), library, options);
    } else {
      function.export_to(root(), library, options);
    }
    const std::string name = has_twin ? "sample_b" : library;
    expect_workspace_never_shrinks(function, name);
    build_caller(function, name, results.size(), false, options.row_pitch.size());
    for (const std::string& line : std::vector<std::string>(absl::StrSplit(text_of("sample.h"), '\n'))) {
      int output = 0, input = 0;
      if (std::sscanf(line.c_str(), "// output out%d %*[^]]], which may alias in%d", &output, &input) == 2)
        aliases_[output] = input;
    }
  }
  ~Export() override { TearDown(); }

  void expect_results(const Tensors& arguments, const Sizes& sizes, const Tensors& expected,
                      Random& random) const {
    for (const auto& aliases : std::set<std::map<int, int>>{aliases_, {}}) {
      const export_test::Reply reply =
          call(function_, arguments, sizes, expected,
               {.threads = random.pick({0, 3, 7}),
                .aligned = random.one_in(3),
                .aliases = aliases,
                .gap = has_pitches_ ? std::optional(random.pick({0, 1, 19})) : none});
      if (reply.status != 0) throw std::runtime_error(absl::StrCat("the status is ", reply.status));
      expect_same_results(reply.outputs, expected);
      if (aliases.empty()) expect_same_results(reply.inputs, arguments);
    }
  }

 private:
  void TestBody() override {}

  const Function& function_;
  bool has_pitches_;
  std::map<int, int> aliases_;
};

// The same for a GPU, loaded into this process.
class GpuExport : runtime::ScratchFolder {
 public:
  explicit GpuExport(const Function& function) : function_(function) {
    SetUp();
    function.export_to(root(), "sample");
  }
  ~GpuExport() override { TearDown(); }

  // An export takes arrays that are contiguous and aligned, and a Function chooses its plan by those too.
  void expect_results(const Tensors& arguments, const Sizes& sizes, const Tensors& like) const {
    Tensors arrays;
    for (const Tensor& argument : arguments) arrays.push_back(copy(argument).eval());
    const Tensors expected = function_(arrays, sizes);
    Tensors outputs;
    for (const Tensor& result : like)
      outputs.push_back(export_test::scribbled(result.shape(), result.dtype()));
    arrays.insert(arrays.end(), outputs.begin(), outputs.end());
    export_test::Library::Words values;
    for (const std::string& name : function_.size_names()) values.push_back(sizes.at(name));
    const export_test::CurrentContext context;
    const int status = export_test::Library(root(), "sample").call(arrays, values);
    if (status != 0) throw std::runtime_error(absl::StrCat("the status is ", status));
    expect_same_results(outputs, expected);
  }

 private:
  void TestBody() override {}

  const Function& function_;
};

// Nothing, if the sizes fail one of the function's requirements.
std::optional<Tensors> call_with_other_sizes(const Function& function, const Tensors& arguments) {
  const runtime::ScopedSettings settings({.check = true});
  try {
    const Tensors results = function(arguments);
    std::ranges::for_each(results, read_bits);  // a bad index throws only now
    return results;
  } catch (const ShapeError&) {
    return std::nullopt;
  } catch (const IndexError&) {
    return std::nullopt;  // the program's indices were drawn for the written sizes
  }
}

// Checks the call against the eager program, or against its own graph if that is no reference.
Tensors call_as_written(const Program& program, const TracedProgram& traced, const Tensors& arguments) {
  if (stores_a_sum(program)) {
    const runtime::ScopedSettings settings({.check = true});
    return traced.function()(arguments);
  }
  Tensors results = traced.function()(arguments);
  expect_as_eager(program, results, traced.sources());
  return results;
}

Tensors call_in_place(const Function& function, Tensors arguments) {
  for (Tensor& argument : arguments)
    argument = from_bits(read_bits(argument), argument.shape(), argument.dtype(), argument.device());
  return function(std::move(arguments));
}

// Some rules apply only to work that is too large for the interpreter. So this traces the program with some
// extents far larger, and builds its plans, which are verified. Nothing runs.
void plan_at_scale(Program program, Random& random) {
  constexpr int64_t kMaxSourceElements = int64_t{1} << 27;
  program.max_elements = int64_t{1} << 32;
  std::map<int64_t, int64_t> scaled = {{0, 0}, {1, 1}};
  TracedProgram::Options options{.captures = false};
  for (const int source : source_steps(program)) {
    Step& step = program.steps[source];
    step.operation = &operation_named("full");
    int64_t size = 1;
    for (const int axis : random.permutation(static_cast<int>(step.shape.size()))) {
      int64_t& extent = step.shape[axis];
      const int64_t room = kMaxSourceElements / std::max<int64_t>(count_of(step.shape), 1);
      const int64_t factor = std::clamp<int64_t>(room, 1, random.pick({1, 32, 1000, 1 << 16}));
      if (scaled.try_emplace(extent, extent * factor).second && factor > 1)
        options.never_named.insert(extent * factor);
      extent = scaled[extent];
      // Extents that are scaled already may multiply to more than a tensor can hold, even an empty one.
      size *= std::max<int64_t>(extent, 1);
      if (size > program.max_elements) return;
    }
  }
  try {
    TracedProgram(program, options).function().explain();
  } catch (const Inapplicable&) {
    return;  // a step has a limit of its own
  }
}

}  // namespace

void check_traced(const Program& program, Outcome& outcome) {
  outcome.stage = "tracing";
  const TracedProgram traced(program, {});
  const Function& function = traced.function();
  outcome.had_named_extents = !function.size_names().empty();
  Random random(program.steps.front().seed);
  std::optional<Export> exported;
  std::optional<GpuExport> exported_for_gpu;
  for (int run = 1; const Variation variation : program.runs) {
    const auto begin = [&, number = run++](const char* stage) {
      outcome.stage =
          absl::StrCat("run ", number, " of the Function with ",
                       absl::StrJoin(traced.sizes(variation), ", ", absl::PairFormatter(" = ")), ", ", stage);
    };
    if (variation != kAsWritten && traced.sizes(variation) == traced.sizes(kAsWritten)) continue;
    Tensors arguments;
    try {
      arguments = traced.arguments(variation);
    } catch (const Inapplicable&) {
      continue;
    }

    begin("checked by the interpreter");
    const std::optional<Tensors> results = variation == kAsWritten
                                               ? call_as_written(program, traced, arguments)
                                               : call_with_other_sizes(function, arguments);
    if (!results) continue;

    begin("on 3 threads, against 1");
    {
      const OnOtherThreads threads(program);
      expect_same_results(random.one_in(2) ? function(arguments) : call_in_place(function, arguments),
                          *results);
    }

    if (program.mode != Mode::exported || (program.device != cpu && program.device != export_test::kGpu))
      continue;
    begin("exported");
    if (program.device != cpu) {
      if (!exported_for_gpu) exported_for_gpu.emplace(function);
      exported_for_gpu->expect_results(arguments, traced.sizes(variation), *results);
      continue;
    }
    if (!exported) {
      const std::string target =
          random.one_in(2) ? runnable_target_name(program.machine.vectors).value_or("") : "";
      // A pitch may change the order of a sum.
      const bool is_exact = !program.is_differentiated &&
                            std::ranges::none_of(record(program, variation), &Value::depends_on_order);
      exported.emplace(function, *results, target, is_exact && random.one_in(2), random);
    }
    exported->expect_results(arguments, traced.sizes(variation), *results, random);
  }
  outcome.stage = "planning with larger extents";
  plan_at_scale(program, random);
}

}  // namespace plait::fuzz
