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

class ExportWriter {
 public:
  ExportWriter(const Unit& unit, Arena& arena)
      : unit_(unit),
        arena_(arena),
        function_(arena.add<PlaitExport>(1).front()),
        formulas_(static_cast<int>(unit.size_count())) {}

  const PlaitExport& write() && {
    const std::vector<Operand> arrays = unit_.arrays();
    const std::span<PlaitArray> entries = arena_.add(function_.arrays, arrays.size());
    function_.requirements = add_conditions(unit_.requirements);
    function_.bounded = add_conditions(unit_.bounded);
    for (size_t k = 0; k < arrays.size(); ++k) entries[k] = entry_for(arrays[k]);
    const int32_t checking_end = formulas_.operations_in_scope();

    for (size_t k = 0; k < arrays.size(); ++k) entries[k].bytes = formulas_.value_of(arrays[k].bytes());
    for (const Alias& alias : unit_.aliases)
      entries[unit_.parameters.size() + alias.result].alias = alias.parameter;
    add_specializations();
    function_.checking = {0, checking_end};
    function_.choosing = {checking_end, formulas_.close_scope().end};
    formulas_.finish(function_.formulas, arena_);
    arena_.add_copy(function_.conditions, conditions_);

    function_.max_magnitude = ir::kMaxMagnitude;
    function_.parameter_count = static_cast<int32_t>(unit_.parameters.size());
    function_.array_count = static_cast<int32_t>(arrays.size());
    function_.named_size_count = static_cast<int32_t>(unit_.sizes.size());
    function_.has_checks = unit_.has_checks();
    std::ranges::transform(unit_.scalars, arena_.add(function_.scalars, unit_.scalars.size()).begin(),
                           &ir::Literal::bits);
    add_cuts();
    arena_.link(function_.target, unit_.target.is_gpu() ? gpu_target() : cpu_target());
    return function_;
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
    const size_t sizes = std::min(unit_.sizes.size(), kMostCutSizes);
    const std::vector<int64_t> cuts = cuts_along_each(sizes);
    arena_.add_copy(function_.cuts, cuts);
    function_.cell_count = static_cast<int32_t>(cuts.size()) - 1;
    function_.cut_size_count = static_cast<int32_t>(sizes);
  }

  void add_specializations() {
    const auto apart = static_cast<int32_t>(unit_.specializations.size());
    function_.apart = {0, apart};
    function_.in_place = {apart, apart + static_cast<int32_t>(unit_.in_place_specializations.size())};
    auto entry = arena_.add(function_.specializations, function_.in_place.end).begin();
    for (const auto* family : {&unit_.specializations, &unit_.in_place_specializations}) {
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
           (std::ranges::count(unit_.matrix_words, word) > 0 ? kPlaitMatrixMark : kPlaitIndexMark);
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
    if (buffer.role == output) return {kPlaitInArray, std::ssize(unit_.parameters) + buffer.index};
    const InputPlace& place = unit_.inputs[buffer.index];
    return place.parameter ? PlaitPlace{kPlaitInArray, *place.parameter}
                           : PlaitPlace{kPlaitInConstants, place.offset};
  }

  // The streaming kernel has the same local memories.
  int64_t worker_bytes(const KernelChoice& kernel) const {
    return unit_.target.is_gpu() ? 0
                                 : static_cast<int64_t>(codegen::scratch_bytes(unit_.kernels[kernel.usual]));
  }

  // The most that any launch needs.
  ir::Expr scratch_bytes_of(const Specialization& specialization) const {
    std::vector<ir::Expr> seen = {0};
    ir::Expr most = 0;
    for (const ir::Launch& launch : specialization.plan.launches) {
      if (launch.kernel == ir::kNoKernel) continue;  // LAPACK takes its memory from malloc.
      const ir::Expr bytes = launch.call ? int64_t{kPlaitCublasLtScratchBytes}
                                         : most_workers(specialization.plan, launch) *
                                               worker_bytes(specialization.kernels[launch.kernel]);
      if (std::ranges::count(seen, bytes) == 0) most = max(most, seen.emplace_back(bytes));
    }
    return most;
  }

  int number_of(const KernelChoice& choice) {
    const auto number = static_cast<int>(std::ranges::find(choices_, choice) - choices_.begin());
    if (number == std::ssize(choices_)) choices_.push_back(choice);
    return number;
  }

  const void* cpu_target() {
    PlaitCpuTarget& target = arena_.add<PlaitCpuTarget>(1).front();
    auto kernel = arena_.add(target.kernels, choices_.size()).begin();
    for (const KernelChoice& choice : choices_) {
      arena_.link_symbol(kernel->usual, unit_.kernel_symbol(choice.usual));
      if (choice.streaming) arena_.link_symbol(kernel->streaming, unit_.kernel_symbol(*choice.streaming));
      kernel++->worker_bytes = worker_bytes(choice);
    }
    arena_.borrow(target.constants, unit_.constants, ir::kBufferAlignment);
    const CpuRequirements requirements = requirements_of(unit_.target);
    arena_.add_copy(target.features, requirements.features);
    target.feature_count = static_cast<int32_t>(requirements.features.size());
    target.saved_registers = requirements.saved_registers;
    arena_.add_state(target.verdict, 1);
    return &target;
  }

  const void* gpu_target() {
    constexpr int kImageAlignment = 16;
    PlaitGpuTarget& target = arena_.add<PlaitGpuTarget>(1).front();
    auto kernel = arena_.add(target.kernels, choices_.size()).begin();
    for (const KernelChoice& choice : choices_) {
      const BlockShape block = block_shape(unit_.kernels[choice.usual]);
      kernel->lanes = block.lanes;
      kernel->rows = block.rows;
      arena_.add_text(kernel++->name, unit_.kernel_symbol(choice.usual));
    }
    auto entry = arena_.add(target.images, unit_.gpu_images.size()).begin();
    for (const GpuImage& image : unit_.gpu_images) {
      arena_.borrow(entry->bytes, image.bytes, kImageAlignment);
      entry->architecture = image.build.architecture;
      entry->is_cubin = image.build.code == GpuCode::cubin;
      arena_.add_state(entry->library, 1);
      arena_.add_state(entry++->kernels, choices_.size());
    }
    if (!unit_.constants.empty()) arena_.add_text(target.constants_name, unit_.constants_symbol());
    target.image_count = static_cast<int32_t>(unit_.gpu_images.size());
    target.oldest_toolkit = kOldestToolkit;
    target.newest_toolkit = kNewestToolkit;
    return &target;
  }

  const Unit& unit_;
  Arena& arena_;
  PlaitExport& function_;
  FormulaBuilder formulas_;
  std::vector<int32_t> conditions_;
  std::vector<KernelChoice> choices_;  // no two alike. The tables of steps number their kernels so
};

}  // namespace

const PlaitExport& write_export_tables(const Unit& unit, Arena& arena) {
  return ExportWriter(unit, arena).write();
}

}  // namespace plait::codegen::exporting
