#include "codegen/export/llvm/workspace.h"

#include <algorithm>
#include <cmath>

#include "codegen/export/llvm/range_emitter.h"

namespace plait::codegen::exporting {
namespace {

using enum CType;

constexpr int64_t kSlackBytes = ir::kBufferAlignment - 1;

llvm::Value* saturating_sum(Routine& routine, llvm::ArrayRef<llvm::Value*> words) {
  llvm::Value* const zero = routine.getInt64(0);
  llvm::Value* total = zero;
  for (llvm::Value* each : words) {
    if (each == zero) continue;
    total = total == zero ? each : routine.CreateBinaryIntrinsic(llvm::Intrinsic::uadd_sat, total, each);
  }
  return total;
}

llvm::Value* unsigned_max(Routine& routine, llvm::Value* a, llvm::Value* b) {
  return a == routine.getInt64(0) ? b : routine.CreateBinaryIntrinsic(llvm::Intrinsic::umax, a, b);
}

llvm::Value* with_room_to_align(Routine& routine, llvm::Value* bytes) {
  return routine.CreateSelect(routine.CreateIsNull(bytes), bytes,
                              saturating_sum(routine, {bytes, routine.getInt64(kSlackBytes)}));
}

// The sizes are cut into a fixed grid of cells. In each cell, interval arithmetic tells which specializations
// may serve a call, and bounds their blocks. The result is the largest bound over the parts of the cells that
// lie below the given sizes. As a size grows, those parts only widen and multiply, so the result cannot fall.
//
// Any grid is safe. A finer one is tighter, because a specialization that serves only small sizes is then not
// charged for large ones.
class WorkspaceBound {
 public:
  WorkspaceBound(const Unit& unit, const Launcher& launcher, llvm::Module& module)
      : unit_(unit), launcher_(launcher), module_(module) {}

  llvm::Function* define() const {
    Routine routine(module_, unit_.name + ".workspace_bound", word, {pointer});
    if (!has_blocks(unit_.specializations) && !has_blocks(unit_.in_place_specializations)) {
      routine.CreateRet(routine.getInt64(0));
      return routine.function();
    }
    const size_t count = unit_.size_count();
    const Search search{routine.argument(0), routine.local_words(count), routine.local_words(count),
                        routine.local_words(1), routine.constant_words(cuts())};
    routine.for_each(routine.getInt64(0), routine.getInt64(count), [&](llvm::Value* size) {
      llvm::Value* limit = routine.load(routine.slot(search.limits, size));
      routine.return_if(routine.CreateIsNeg(limit), routine.getInt64(0));
      routine.CreateStore(routine.getInt64(0), routine.slot(search.least, size));
      routine.CreateStore(limit, routine.slot(search.most, size));
    });
    routine.CreateStore(routine.getInt64(0), search.bytes);
    visit_cells(routine, search, 0);
    routine.CreateRet(with_room_to_align(routine, routine.load(search.bytes)));
    return routine.function();
  }

 private:
  // These bound the time of a search. Sizes beyond the first kMostCutSizes are not cut.
  static constexpr double kMostCells = 1 << 14;
  static constexpr size_t kMostCutSizes = 11;
  // The last cell along a size starts near here, where the plans for the largest calls have taken over.
  static constexpr double kLastCut = 1 << 24;

  // Arrays of words.
  struct Search {
    llvm::Value* limits;
    llvm::Value* least;  // these two are the corners of the current cell
    llvm::Value* most;
    llvm::Value* bytes;  // the largest bound so far
    llvm::Value* cuts;
  };

  size_t cut_sizes() const { return std::min(unit_.sizes.size(), kMostCutSizes); }

  // Cell k along a size is [cuts[k], cuts[k + 1]). Zero has a cell to itself, because a separate
  // specialization serves it. The other cells grow geometrically.
  std::vector<uint64_t> cuts() const {
    const auto axes = static_cast<double>(std::max<size_t>(cut_sizes(), 1));
    const auto cells = static_cast<size_t>(std::min(128 / axes, std::pow(kMostCells, 1 / axes)));
    std::vector<uint64_t> starts = {0, 1};
    for (size_t cell = 1; cell + 1 < cells; ++cell) {
      const auto start = static_cast<uint64_t>(std::pow(kLastCut, 1.0 * cell / (cells - 1)));
      if (start > starts.back()) starts.push_back(start);
    }
    starts.push_back(INT64_MAX);
    return starts;
  }

  bool has_blocks(const std::vector<Specialization>& specializations) const {
    for (const Specialization& specialization : specializations) {
      for (const ir::PlanBuffer& buffer : specialization.plan.buffers) {
        if (buffer.role == ir::PlanBuffer::Role::temporary) return true;
      }
      for (const ir::Launch& launch : specialization.plan.launches) {
        if (launcher_.scratch_bytes(launch, specialization.kernels[launch.kernel]) != 0) return true;
      }
    }
    return unit_.checks_indices;
  }

  // A loop for this size, around those for the later ones.
  void visit_cells(Routine& routine, const Search& search, size_t size) const {
    if (size == cut_sizes()) {
      for (const auto* specializations : {&unit_.specializations, &unit_.in_place_specializations}) {
        if (!has_blocks(*specializations)) continue;
        routine.CreateCall(define_cell(*specializations), {search.least, search.most, search.bytes});
      }
      return;
    }
    llvm::Value* one = routine.getInt64(1);
    llvm::Value* limit = routine.load(routine.slot(search.limits, size));
    routine.for_each(routine.getInt64(0), routine.getInt64(cuts().size() - 1), [&](llvm::Value* cell) {
      llvm::Value* start = routine.load(routine.slot(search.cuts, cell));
      routine.when(routine.CreateICmpSLE(start, limit), [&] {
        llvm::Value* end = routine.load(routine.slot(search.cuts, routine.CreateAdd(cell, one)));
        routine.CreateStore(start, routine.slot(search.least, size));
        routine.CreateStore(routine.min(routine.CreateSub(end, one), limit), routine.slot(search.most, size));
        visit_cells(routine, search, size + 1);
      });
    });
  }

  // void cell(least, most, bytes) raises *bytes to the bound of each specialization that may serve in the
  // cell.
  llvm::Function* define_cell(const std::vector<Specialization>& specializations) const {
    Routine routine(module_, unit_.name + ".workspace_cell", none, {pointer, pointer, pointer});
    RangeEmitter conditions(routine, routine.argument(0), routine.argument(1));
    routine.return_if(routine.CreateNot(conditions.may_hold(unit_.requirements)));
    for (const Specialization& specialization : specializations) {
      routine.when(conditions.may_hold(specialization.plan.guards), [&] {
        RangeEmitter ranges(routine, routine.argument(0), routine.argument(1));
        const auto bound = [&](const ir::Expr& bytes) {
          return routine.max(ranges.upper_bound(bytes), routine.getInt64(0));
        };
        llvm::Value* total =
            saturating_sum(routine, workspace_blocks(routine, unit_, launcher_, specialization, bound));
        routine.CreateStore(unsigned_max(routine, total, routine.load(routine.argument(2))),
                            routine.argument(2));
      });
      routine.return_if(conditions.must_hold(specialization.plan.guards));
    }
    routine.CreateRetVoid();
    return routine.function();
  }

  const Unit& unit_;
  const Launcher& launcher_;
  llvm::Module& module_;
};

}  // namespace

llvm::Value* align_up(Routine& routine, llvm::Value* word) {
  return routine.CreateAnd(routine.CreateAdd(word, routine.getInt64(kSlackBytes)), ~kSlackBytes);
}

std::vector<llvm::Value*> workspace_blocks(Routine& routine, const Unit& unit, const Launcher& launcher,
                                           const Specialization& specialization,
                                           llvm::function_ref<llvm::Value*(const ir::Expr&)> evaluate) {
  std::vector<llvm::Value*> blocks = {routine.getInt64(unit.checks_indices ? ir::kBufferAlignment : 0)};
  for (const ir::PlanBuffer& buffer : specialization.plan.buffers) {
    if (buffer.role == ir::PlanBuffer::Role::temporary)
      blocks.push_back(align_up(routine, evaluate(buffer.bytes)));
  }
  llvm::Value* scratch = routine.getInt64(0);
  for (const ir::Launch& launch : specialization.plan.launches) {
    const ir::Expr bytes = launcher.scratch_bytes(launch, specialization.kernels[launch.kernel]);
    if (bytes != 0) scratch = routine.max(scratch, evaluate(bytes));
  }
  blocks.push_back(scratch);
  return blocks;
}

llvm::Function* define_workspace_use(const Unit& unit, const Launcher& launcher, llvm::Module& module) {
  Routine routine(module, unit.name + ".workspace_use", word, {pointer});
  SizeEmitter sizes(routine, routine.argument(0));
  const auto value = [&](const ir::Expr& bytes) { return sizes.value(bytes); };
  llvm::Value* most = routine.getInt64(0);
  for (const auto* specializations : {&unit.specializations, &unit.in_place_specializations}) {
    llvm::Value* chosen = routine.getInt64(0);
    for (const Specialization& specialization : llvm::reverse(*specializations)) {
      llvm::Value* total =
          saturating_sum(routine, workspace_blocks(routine, unit, launcher, specialization, value));
      if (total != chosen)
        chosen = routine.CreateSelect(sizes.holds(specialization.plan.guards), total, chosen);
    }
    most = unsigned_max(routine, most, chosen);
  }
  routine.CreateRet(with_room_to_align(routine, most));
  return routine.function();
}

llvm::Function* define_workspace_bound(const Unit& unit, const Launcher& launcher, llvm::Module& module) {
  return WorkspaceBound(unit, launcher, module).define();
}

}  // namespace plait::codegen::exporting
