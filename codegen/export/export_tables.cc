#include "codegen/export/export_tables.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "codegen/cuda/cublas_lt.h"
#include "codegen/cuda/source.h"
#include "codegen/cuda/toolkit.h"
#include "codegen/export/cpu_features.h"
#include "codegen/lapack.h"
#include "codegen/llvm/compile.h"
#include "codegen/tables/formula_builder.h"
#include "codegen/tables/step_table.h"
#include "ir/check.h"
#include "ir/graph/lookup.h"
#include "ir/plan/steps.h"
#include "runner/export/cpu.h"
#include "runner/export/gpu.h"

namespace plait::codegen::exporting {
namespace {

static_assert(int64_t{kPlaitAlignment} == ir::kBufferAlignment);
static_assert(int64_t{kPlaitAdditionsPerPart} == ir::kAdditionsPerThread);

// These bound the time of the search for a workspace's size. Sizes beyond the first kMostCutSizes are not
// cut.
constexpr double kMostCells = 1 << 14;
constexpr size_t kMostCutSizes = 11;
// The last cell along a size starts near here, where the plans for the largest calls have taken over.
constexpr double kLastCut = 1 << 24;

// Zero has a cell to itself, because a separate specialization serves it. The other cells grow geometrically.
std::vector<int64_t> cuts_along_each(size_t sizes) {
  const auto axes = static_cast<double>(std::max<size_t>(sizes, 1));
  const auto cells = static_cast<size_t>(std::min(128 / axes, std::pow(kMostCells, 1 / axes)));
  std::vector<int64_t> starts = {0, 1};
  for (size_t cell = 1; cell + 1 < cells; ++cell) {
    const auto start = static_cast<int64_t>(std::pow(kLastCut, 1.0 * cell / (cells - 1)));
    if (start > starts.back()) starts.push_back(start);
  }
  starts.push_back(INT64_MAX);
  return starts;
}

// At least what count_parts in runner/export/cpu.c gives, in any iteration of the loops around the launch.
ir::Expr most_workers(const ir::Plan& plan, const ir::Launch& launch) {
  const int64_t elements =
      std::max<int64_t>(1, ir::kAdditionsPerThread / (launch.cost_per_element + ir::kMemoryCost));
  ir::Expr parts = int64_t{kPlaitMaxWorkers};
  for (const ir::Expr& limit : {launch.tasks, floor_div(launch.work, elements)}) {
    if (!mentions_local_size(plan, limit)) parts = min(parts, limit);
  }
  return max(parts, 1);
}

// The streaming kernel has the same local memories.
int64_t worker_bytes(const Library& library, const KernelChoice& choice) {
  return library.is_gpu()
             ? 0
             : static_cast<int64_t>(codegen::scratch_bytes(library.kernels[choice.usual].kernel));
}

// The tables of one entry point for one target.
class VariantWriter {
 public:
  // The tables of steps number their kernels by `choices`, to which it adds those that are new.
  VariantWriter(const Library& library, const EntryPoint& source, std::vector<KernelChoice>& choices,
                Arena& arena, PlaitExport& function)
      : library_(library),
        source_(source),
        choices_(choices),
        arena_(arena),
        function_(function),
        formulas_(static_cast<int>(source.size_count())) {}

  void write(const TargetPlans& plans) && {
    const std::vector<Operand> arrays = source_.arrays();
    const std::span<PlaitArray> entries = arena_.add(function_.arrays, arrays.size());
    function_.requirements = add_conditions(source_.requirements);
    function_.bounded = add_conditions(source_.bounded);
    for (size_t k = 0; k < arrays.size(); ++k) entries[k] = entry_for(arrays[k]);
    const int32_t checking_end = formulas_.operations_in_scope();

    for (size_t k = 0; k < arrays.size(); ++k) entries[k].bytes = formulas_.value_of(arrays[k].bytes());
    for (const Alias& alias : source_.aliases)
      entries[source_.parameters.size() + alias.result].alias = alias.parameter;
    add_specializations(plans);
    function_.checking = {0, checking_end};
    function_.choosing = {checking_end, formulas_.close_scope().end};
    formulas_.finish(function_.formulas, arena_);
    arena_.add_copy(function_.conditions, conditions_);

    function_.max_magnitude = ir::kMaxMagnitude;
    function_.parameter_count = static_cast<int32_t>(source_.parameters.size());
    function_.array_count = static_cast<int32_t>(arrays.size());
    function_.named_size_count = static_cast<int32_t>(source_.sizes.size());
    function_.has_checks = source_.has_checks();
    std::ranges::transform(source_.scalars, arena_.add(function_.scalars, source_.scalars.size()).begin(),
                           &ir::Literal::bits);
    add_cuts();
  }

 private:
  PlaitRange add_conditions(const std::vector<ir::Expr>& expressions) {
    const auto first = static_cast<int32_t>(conditions_.size());
    for (const ir::Expr& expr : expressions) conditions_.push_back(formulas_.value_of(expr));
    return {first, static_cast<int32_t>(conditions_.size())};
  }

  PlaitArray entry_for(const Operand& array) {
    return {.alignment = array.alignment,
            .alias = kPlaitNone,
            .gap = array.pitch ? array.pitch->gap : kPlaitNone,
            .row_elements = array.pitch ? formulas_.value_of(array.row_elements()) : kPlaitNone,
            .element_bytes = byte_size(array.dtype)};
  }

  void add_cuts() {
    const size_t sizes = std::min(source_.sizes.size(), kMostCutSizes);
    const std::vector<int64_t> cuts = cuts_along_each(sizes);
    arena_.add_copy(function_.cuts, cuts);
    function_.cell_count = static_cast<int32_t>(cuts.size()) - 1;
    function_.cut_size_count = static_cast<int32_t>(sizes);
  }

  void add_specializations(const TargetPlans& plans) {
    const auto apart = static_cast<int32_t>(plans.apart.size());
    function_.apart = {0, apart};
    function_.in_place = {apart, apart + static_cast<int32_t>(plans.in_place.size())};
    auto entry = arena_.add(function_.specializations, function_.in_place.end).begin();
    for (const auto* family : {&plans.apart, &plans.in_place}) {
      for (const Specialization& specialization : *family) write_specialization(specialization, *entry++);
    }
  }

  void write_specialization(const Specialization& specialization, PlaitSpecialization& entry) {
    ir::Plan plan = specialization.plan;
    ir::check(!ir::has_step<ir::MeasureStep>(plan.steps),
              "an export knows every size at the start of a call");
    entry.guards = add_conditions(plan.guards);
    entry.scratch = kPlaitNone;
    if (const ir::Expr bytes = scratch_bytes_of(specialization); bytes != 0) {
      entry.scratch = static_cast<int32_t>(plan.buffers.size());
      plan.buffers.push_back({.role = ir::PlanBuffer::Role::temporary, .bytes = bytes});
    }
    for (ir::Launch& launch : plan.launches) {
      if (launch.kernel != ir::kNoKernel) launch.kernel = number_of(specialization.kernels[launch.kernel]);
      for (ir::BufferArgument& argument : launch.buffers) {
        if (plan.buffers[argument.buffer].role == ir::PlanBuffer::Role::status)
          argument.byte_offset = offset_of_mark(argument);
      }
    }
    write_step_table(plan, entry.plan, arena_);

    const std::span<PlaitPlace> places = arena_.add(entry.places, plan.buffers.size());
    std::ranges::transform(plan.buffers, places.begin(),
                           [&](const auto& buffer) { return place_of(buffer); });
    entry.temporary_count =
        static_cast<int32_t>(std::ranges::count(places, kPlaitInWorkspace, &PlaitPlace::kind));
    const std::vector<ir::Routine> routines = routines_of(plan);
    auto routine = arena_.add(entry.routines, routines.size()).begin();
    for (const ir::Routine& each : routines)
      std::visit([&](const auto& own) { write_routine(own, *routine++); }, each);
  }

  int64_t offset_of_mark(const ir::BufferArgument& status) const {
    const int64_t word = status.byte_offset.constant_term() / ir::kStatusWordBytes;
    return int64_t{ir::kStatusWordBytes} *
           (std::ranges::count(source_.matrix_words, word) > 0 ? kPlaitMatrixMark : kPlaitIndexMark);
  }

  void write_routine(const ir::LapackRoutine& call, PlaitRoutine& entry) {
    PlaitLapackRoutine& description = arena_.add<PlaitLapackRoutine>(1).front();
    description = describe_for_lapack(call);
    arena_.link_symbol(entry.call, "plait_call_lapack");
    arena_.link(entry.description, &description);
  }

  void write_routine(const ir::MatrixProduct& product, PlaitRoutine& entry) {
    PlaitMatmul& description = arena_.add<PlaitMatmul>(1).front();
    description = cublas_lt::describe(product);
    arena_.link_symbol(entry.call, "plait_call_cublas_lt");
    arena_.link(entry.description, &description);
  }

  PlaitPlace place_of(const ir::PlanBuffer& buffer) const {
    using enum ir::PlanBuffer::Role;
    if (buffer.role == temporary) return {kPlaitInWorkspace};
    if (buffer.role == status) return {kPlaitInStatus};
    if (buffer.role == output) return {kPlaitInArray, std::ssize(source_.parameters) + buffer.index};
    const InputPlace& place = source_.inputs[buffer.index];
    return place.parameter ? PlaitPlace{kPlaitInArray, *place.parameter}
                           : PlaitPlace{kPlaitInConstants, place.offset};
  }

  // The most that any launch needs.
  ir::Expr scratch_bytes_of(const Specialization& specialization) const {
    std::vector<ir::Expr> seen = {0};
    ir::Expr most = 0;
    for (const ir::Launch& launch : specialization.plan.launches) {
      if (launch.kernel == ir::kNoKernel) continue;  // LAPACK takes its memory from malloc.
      const ir::Expr bytes = launch.call ? int64_t{kPlaitCublasLtScratchBytes}
                                         : most_workers(specialization.plan, launch) *
                                               worker_bytes(library_, specialization.kernels[launch.kernel]);
      if (std::ranges::count(seen, bytes) == 0) most = max(most, seen.emplace_back(bytes));
    }
    return most;
  }

  int number_of(const KernelChoice& choice) {
    const auto number = static_cast<int>(std::ranges::find(choices_, choice) - choices_.begin());
    if (number == std::ssize(choices_)) choices_.push_back(choice);
    return number;
  }

  const Library& library_;
  const EntryPoint& source_;
  std::vector<KernelChoice>& choices_;
  Arena& arena_;
  PlaitExport& function_;
  FormulaBuilder formulas_;
  std::vector<int32_t> conditions_;
};

void add_weights_file(const WeightsFile& weights, const PlaitWeightsFile*& slot, Arena& arena) {
  PlaitWeightsFile& file = arena.add(slot, 1).front();
  arena.borrow(file.header, weights.header);
  file.header_bytes = weights.header.size();
  file.digits_offset = weights.digits_offset;
  file.data_bytes = weights.data_bytes;
  file.checksum = weights.checksum;
  file.sample_checksum = weights.sample_checksum;
}

const void* write_cpu_library(const Library& library, const std::vector<KernelChoice>& choices,
                              Arena& arena) {
  PlaitCpuLibrary& table = arena.add<PlaitCpuLibrary>(1).front();
  auto kernel = arena.add(table.kernels, choices.size()).begin();
  for (const KernelChoice& choice : choices) {
    arena.link_symbol(kernel->usual, library.kernel_symbol(choice.usual));
    if (choice.streaming) arena.link_symbol(kernel->streaming, library.kernel_symbol(*choice.streaming));
    kernel++->worker_bytes = worker_bytes(library, choice);
  }
  auto entry = arena.add(table.targets, library.targets.size()).begin();
  for (const auto& [name, target] : library.targets) {
    const CpuRequirements requirements = requirements_of(target);
    arena.add_text(entry->name, name);
    arena.add_copy(entry->features, requirements.features);
    entry->feature_count = static_cast<int32_t>(requirements.features.size());
    entry++->saved_registers = requirements.saved_registers;
  }
  table.target_count = static_cast<int32_t>(library.targets.size());
  arena.add_state(table.choice, 1);
  if (library.weights) {
    add_weights_file(*library.weights, table.weights_file, arena);
    arena.add_state(table.open_weights, 1);
  } else {
    arena.borrow(table.constants, library.constants, ir::kBufferAlignment);
  }
  return &table;
}

const void* write_gpu_library(const Library& library, const std::vector<KernelChoice>& choices,
                              Arena& arena) {
  constexpr int kImageAlignment = 16;
  PlaitGpuLibrary& table = arena.add<PlaitGpuLibrary>(1).front();
  auto kernel = arena.add(table.kernels, choices.size()).begin();
  for (const KernelChoice& choice : choices) {
    const BlockShape block = block_shape(library.kernels[choice.usual].kernel);
    kernel->lanes = block.lanes;
    kernel->rows = block.rows;
    kernel->shared_bytes = block.shared_bytes;
    arena.add_text(kernel++->name, library.kernel_symbol(choice.usual));
  }
  auto entry = arena.add(table.images, library.gpu_images.size()).begin();
  for (const GpuImage& image : library.gpu_images) {
    arena.borrow(entry->bytes, image.bytes, kImageAlignment);
    entry->architecture = image.build.architecture;
    entry->is_cubin = image.build.code == GpuCode::cubin;
    entry->target = image.target;
    arena.add_state(entry->library, 1);
    arena.add_state(entry->devices_with_allowance, choices.size());
    arena.add_state(entry++->kernels, choices.size());
  }
  if (library.weights) {
    add_weights_file(*library.weights, table.weights_file, arena);
    arena.add_state(table.open_weights, kPlaitMaxDevices);
  }
  if (!library.constants.empty()) arena.add_text(table.constants_name, library.constants_symbol());
  table.image_count = static_cast<int32_t>(library.gpu_images.size());
  table.oldest_toolkit = kOldestToolkit;
  table.newest_toolkit = kNewestToolkit;
  return &table;
}

}  // namespace

ExportTables write_export_tables(const Library& library, Arena& arena) {
  std::vector<KernelChoice> choices;
  std::vector<PlaitEntryPoint*> entries;
  for (const EntryPoint& source : library.entry_points) {
    PlaitEntryPoint& entry = *entries.emplace_back(arena.add<PlaitEntryPoint>(1).data());
    entry.variant_count = static_cast<int32_t>(source.plans.size());
    auto variant = arena.add(entry.variants, source.plans.size()).begin();
    for (const TargetPlans& plans : source.plans)
      VariantWriter(library, source, choices, arena, *variant++).write(plans);
  }
  const void* shared = (library.is_gpu() ? write_gpu_library : write_cpu_library)(library, choices, arena);
  for (PlaitEntryPoint* entry : entries) arena.link(entry->library, shared);
  return {shared, {entries.begin(), entries.end()}};
}

}  // namespace plait::codegen::exporting
