#include "codegen/export/llvm/dispatcher.h"

#include <algorithm>
#include <vector>

#include "codegen/export/llvm/argument_checks.h"
#include "codegen/export/llvm/size_emitter.h"
#include "codegen/export/llvm/workspace.h"

namespace plait::codegen::exporting {
namespace {

using enum CType;
using Role = ir::PlanBuffer::Role;
using Values = std::vector<llvm::Value*>;

constexpr int64_t kLowBits = ir::kBufferAlignment - 1;

size_t argument_count(const ir::Launch& launch) {
  return launch.buffers.size() + launch.sizes.size() + launch.scalars.size();
}

// Routines pass a call around as two arrays of words. One has the sizes. The other has the addresses of the
// parameters, the results, the workspace and the constants.
class Dispatcher {
 public:
  Dispatcher(const Unit& unit, const Launcher& launcher, llvm::Module& module)
      : unit_(unit),
        launcher_(launcher),
        module_(module),
        check_sizes_(define_size_check(unit, module)),
        check_pointers_(define_pointer_check(unit, module)) {}

  void run() {
    define_workspace_bytes();
    define_entry();
    if (unit_.checks_indices && unit_.target.is_gpu()) define_index_check();
  }

 private:
  size_t result_slot(int result) const { return unit_.parameters.size() + result; }
  size_t workspace_slot() const { return unit_.parameters.size() + unit_.results.size(); }
  size_t constants_slot() const { return workspace_slot() + 1; }

  // Of each of the plan's buffers, and then of the scratch memory.
  Values place_buffers(Routine& routine, SizeEmitter& sizes, const Specialization& specialization,
                       llvm::Value* addresses) const {
    const auto address = [&](size_t slot) { return routine.load(routine.slot(addresses, slot)); };
    const Values blocks = workspace_blocks(routine, unit_, launcher_, specialization,
                                           [&](const ir::Expr& bytes) { return sizes.value(bytes); });
    auto block = blocks.begin();
    llvm::Value* status = align_up(routine, address(workspace_slot()));
    llvm::Value* free = routine.CreateAdd(status, *block++);
    Values places;
    for (const ir::PlanBuffer& buffer : specialization.plan.buffers) {
      if (buffer.role == Role::temporary) {
        places.push_back(free);
        free = routine.CreateAdd(free, *block++);
      } else if (buffer.role == Role::status) {
        places.push_back(status);
      } else if (buffer.role == Role::output) {
        places.push_back(address(result_slot(buffer.index)));
      } else if (const InputPlace& input = unit_.inputs[buffer.index]; input.parameter) {
        places.push_back(address(*input.parameter));
      } else {
        places.push_back(routine.CreateAdd(address(constants_slot()), routine.getInt64(input.offset)));
      }
    }
    places.push_back(free);
    return places;
  }

  llvm::Value* results_are_aligned(Routine& routine, llvm::Value* addresses) const {
    llvm::Value* bits = routine.getInt64(0);
    for (int result = 0; result < std::ssize(unit_.results); ++result)
      bits = routine.CreateOr(routine.load(routine.slot(addresses, result_slot(result))), bits);
    return routine.CreateIsNull(routine.CreateAnd(bits, kLowBits));
  }

  // int plan(addresses, sizes, session)
  llvm::Function* define_plan(const Specialization& specialization) const {
    Routine routine(module_, unit_.name + ".plan", integer, {pointer, pointer, pointer});
    SizeEmitter sizes(routine, routine.argument(1));
    const Values places = place_buffers(routine, sizes, specialization, routine.argument(0));
    llvm::Value* are_aligned = results_are_aligned(routine, routine.argument(0));
    size_t most_arguments = 0;
    for (const ir::Launch& launch : specialization.plan.launches)
      most_arguments = std::max(most_arguments, argument_count(launch));
    llvm::Value* arguments = routine.local_words(most_arguments);

    for (const ir::Launch& launch : specialization.plan.launches) {
      size_t count = 0;
      const auto pass = [&](llvm::Value* value) {
        routine.CreateStore(value, routine.slot(arguments, count++));
      };
      for (const auto& [buffer, offset] : launch.buffers) {
        const bool is_status = specialization.plan.buffers[buffer].role == Role::status;
        pass(is_status ? places[buffer] : routine.CreateAdd(places[buffer], sizes.value(offset)));
      }
      for (const ir::Expr& size : launch.sizes) pass(sizes.value(size));
      for (const int scalar : launch.scalars) pass(routine.getInt64(unit_.scalars[scalar].bits));
      launcher_.launch(routine, routine.argument(2),
                       {launch, specialization.kernels[launch.kernel], sizes, arguments, count, places.back(),
                        are_aligned});
    }
    if (unit_.checks_indices && !unit_.target.is_gpu())
      return_if_marked(routine, routine.argument(2),
                       routine.load(routine.slot(routine.argument(0), workspace_slot())));
    routine.CreateRet(routine.status(Status::ok));
    return routine.function();
  }

  void return_if_marked(Routine& routine, llvm::Value* session, llvm::Value* workspace) const {
    llvm::Value* mark = launcher_.read_word(routine, session, align_up(routine, workspace));
    routine.return_if(routine.CreateIsNotNull(mark), routine.status(Status::bad_index));
  }

  // int check_indices(workspace, stream). A call on a GPU returns before its kernels have run.
  void define_index_check() const {
    Routine routine(module_, unit_.check_symbol(), integer, {word, pointer});
    routine.function()->setLinkage(llvm::Function::ExternalLinkage);
    routine.return_if(routine.CreateIsNull(routine.argument(0)), routine.status(Status::bad_pointer));
    return_if_marked(routine, launcher_.start(routine, routine.argument(1)), routine.argument(0));
    routine.CreateRet(routine.status(Status::ok));
  }

  // Emits code that runs the first specialization whose guards hold, and returns its status.
  void run_specialization(Routine& routine, const std::vector<Specialization>& specializations,
                          llvm::Value* addresses, llvm::Value* size_words, llvm::Value* session) const {
    SizeEmitter sizes(routine, size_words);
    const auto run = [&](const Specialization& specialization) {
      routine.CreateRet(routine.CreateCall(define_plan(specialization), {addresses, size_words, session}));
    };
    for (const Specialization& specialization : llvm::drop_end(specializations))
      routine.when(sizes.holds(specialization.plan.guards), [&] { run(specialization); });
    run(specializations.back());
  }

  // If any result is given its parameter's memory, the plans that work in place run. Those leave every
  // alias's result there, so the other aliases' parameters are first copied to their results.
  void run_if_aliased(Routine& routine, llvm::Value* addresses, llvm::Value* bytes, llvm::Value* sizes,
                      llvm::Value* session) const {
    const auto at = [&](llvm::Value* table, size_t slot) { return routine.load(routine.slot(table, slot)); };
    const auto has_bytes_and = [&](llvm::CmpInst::Predicate relation, const Alias& alias) {
      llvm::Value* result = at(addresses, result_slot(alias.result));
      llvm::Value* holds = routine.CreateICmp(relation, result, at(addresses, alias.parameter));
      return routine.CreateAnd(holds, routine.CreateIsNotNull(at(bytes, alias.parameter)));
    };
    llvm::Value* is_aliased = routine.getFalse();
    for (const Alias& alias : unit_.aliases)
      is_aliased = routine.CreateOr(has_bytes_and(llvm::CmpInst::ICMP_EQ, alias), is_aliased);

    routine.when(is_aliased, [&] {
      for (const Alias& alias : unit_.aliases) {
        routine.when(has_bytes_and(llvm::CmpInst::ICMP_NE, alias), [&] {
          llvm::Value* result = at(addresses, result_slot(alias.result));
          llvm::Value* parameter = at(addresses, alias.parameter);
          launcher_.copy(routine, session, result, parameter, at(bytes, alias.parameter));
          routine.CreateStore(result, routine.slot(addresses, alias.parameter));
        });
      }
      run_specialization(routine, unit_.in_place_specializations, addresses, sizes, session);
    });
  }

  llvm::Value* gather_sizes(Routine& routine, size_t first_argument, int64_t gap) const {
    llvm::Value* sizes = routine.local_words(unit_.size_count());
    for (size_t size = 0; size < unit_.size_count(); ++size) {
      llvm::Value* value =
          size < unit_.sizes.size() ? routine.argument(first_argument + size) : routine.getInt64(gap);
      routine.CreateStore(value, routine.slot(sizes, size));
    }
    return sizes;
  }

  // The named sizes have been checked. A pitch that is shorter than a row gives a negative gap.
  void gather_gaps(Routine& routine, size_t first_argument, llvm::Value* size_words) const {
    SizeEmitter sizes(routine, size_words);
    for (const Operand& array : unit_.arrays()) {
      if (!array.pitch) continue;
      llvm::Value* pitch = routine.argument(first_argument++);
      llvm::Value* element = routine.getInt64(byte_size(array.dtype));
      llvm::Value* is_split = routine.CreateIsNotNull(routine.CreateURem(pitch, element));
      routine.return_if(routine.CreateOr(routine.CreateIsNeg(pitch), is_split),
                        routine.status(Status::bad_size));
      llvm::Value* gap =
          routine.CreateSub(routine.CreateUDiv(pitch, element), sizes.value(array.row_elements()));
      routine.CreateStore(gap, routine.slot(size_words, array.pitch->gap));
    }
  }

  void define_workspace_bytes() const {
    Routine routine(module_, unit_.workspace_symbol(), word, std::vector(unit_.sizes.size(), word));
    routine.function()->setLinkage(llvm::Function::ExternalLinkage);
    llvm::Function* bound = define_workspace_bound(unit_, launcher_, module_);
    routine.CreateRet(routine.CreateCall(bound, {gather_sizes(routine, 0, ir::kMaxMagnitude)}));
  }

  void define_entry() const {
    const size_t arrays = workspace_slot();
    std::vector<CType> parameters(arrays, pointer);
    parameters.insert(parameters.end(), unit_.size_count(), word);
    parameters.insert(parameters.end(), {pointer, pointer});
    Routine routine(module_, unit_.name, integer, parameters);
    routine.function()->setLinkage(llvm::Function::ExternalLinkage);

    llvm::Value* size_words = gather_sizes(routine, arrays, 0);
    routine.return_unless_ok(routine.CreateCall(check_sizes_, {size_words}));
    if (unit_.gap_count > 0) {
      gather_gaps(routine, arrays + unit_.sizes.size(), size_words);
      routine.return_unless_ok(routine.CreateCall(check_sizes_, {size_words}));
    }

    SizeEmitter sizes(routine, size_words);
    llvm::Value* addresses = routine.local_words(constants_slot() + 1);
    llvm::Value* bytes = routine.local_words(workspace_slot() + 1);
    size_t slot = 0;
    const auto add_memory = [&](llvm::Value* address, llvm::Value* length) {
      routine.CreateStore(address, routine.slot(addresses, slot));
      routine.CreateStore(length, routine.slot(bytes, slot++));
    };
    for (const Operand& each : unit_.arrays()) add_memory(routine.argument(slot), sizes.value(each.bytes()));
    llvm::Function* workspace_use = define_workspace_use(unit_, launcher_, module_);
    add_memory(routine.argument(parameters.size() - 2), routine.CreateCall(workspace_use, {size_words}));
    routine.return_unless_ok(routine.CreateCall(check_pointers_, {addresses, bytes}));

    llvm::Value* session = launcher_.start(routine, routine.argument(parameters.size() - 1));
    llvm::Value* constants =
        unit_.constants.empty() ? routine.getInt64(0) : launcher_.constants(routine, session);
    routine.CreateStore(constants, routine.slot(addresses, constants_slot()));
    if (unit_.checks_indices)
      launcher_.clear_word(routine, session,
                           align_up(routine, routine.load(routine.slot(addresses, workspace_slot()))));
    if (!unit_.aliases.empty()) run_if_aliased(routine, addresses, bytes, size_words, session);
    run_specialization(routine, unit_.specializations, addresses, size_words, session);
  }

  const Unit& unit_;
  const Launcher& launcher_;
  llvm::Module& module_;
  llvm::Function* check_sizes_;
  llvm::Function* check_pointers_;
};

}  // namespace

void emit_dispatcher(const Unit& unit, const Launcher& launcher, llvm::Module& module) {
  Dispatcher(unit, launcher, module).run();
}

}  // namespace plait::codegen::exporting
