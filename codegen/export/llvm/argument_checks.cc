#include "codegen/export/llvm/argument_checks.h"

#include <vector>

#include "codegen/export/llvm/size_emitter.h"

namespace plait::codegen::exporting {

llvm::Function* define_size_check(const Unit& unit, llvm::Module& module) {
  Routine routine(module, unit.name + ".check_sizes", CType::integer, {CType::pointer});
  SizeEmitter sizes(routine, routine.argument(0), SizeEmitter::Overflow::is_noted);
  llvm::Value* refusal = routine.status(Status::bad_size);

  ir::Conditions nonnegative = unit.requirements;
  for (int size = 0; size < static_cast<int>(unit.size_count()); ++size)
    nonnegative.push_back(ir::Expr::size(size));
  routine.return_if(routine.CreateNot(sizes.holds(nonnegative)), refusal);
  for (const ir::Expr& expr : unit.bounded)
    routine.return_if(routine.CreateICmpSGT(sizes.value(expr), routine.getInt64(ir::kMaxMagnitude)), refusal);
  routine.CreateRet(routine.CreateSelect(sizes.has_overflowed(), refusal, routine.status(Status::ok)));
  return routine.function();
}

// Loops over tables, as the number of pairs may be large.
llvm::Function* define_pointer_check(const Unit& unit, llvm::Module& module) {
  std::vector<uint64_t> low_bits;
  for (const Operand& array : unit.arrays()) low_bits.push_back(array.alignment - 1);
  low_bits.push_back(0);
  // For each, the parameter that it may alias, or else itself.
  std::vector<uint64_t> partners;
  while (partners.size() < low_bits.size()) partners.push_back(partners.size());
  for (const Alias& alias : unit.aliases) partners[unit.parameters.size() + alias.result] = alias.parameter;

  Routine routine(module, unit.name + ".check_pointers", CType::integer, {CType::pointer, CType::pointer});
  const auto at = [&](llvm::Value* table, llvm::Value* index) {
    return routine.load(routine.slot(table, index));
  };
  // Calls `body` with the index, the address and the size of each that is not empty.
  const auto for_each_memory = [&](size_t first, llvm::Value* end, const auto& body) {
    routine.for_each(routine.getInt64(first), end, [&](llvm::Value* index) {
      llvm::Value* bytes = at(routine.argument(1), index);
      routine.when(routine.CreateIsNotNull(bytes),
                   [&] { body(index, at(routine.argument(0), index), bytes); });
    });
  };
  llvm::Value* count = routine.getInt64(low_bits.size());

  for_each_memory(0, count, [&](llvm::Value* index, llvm::Value* address, llvm::Value* /*bytes*/) {
    llvm::Value* misalignment = routine.CreateAnd(address, at(routine.constant_words(low_bits), index));
    routine.return_if(routine.CreateIsNotNull(misalignment), routine.status(Status::bad_pointer));
    routine.return_if(routine.CreateIsNull(address), routine.status(Status::bad_pointer));
  });

  for_each_memory(
      unit.parameters.size(), count, [&](llvm::Value* written, llvm::Value* start, llvm::Value* length) {
        llvm::Value* partner = at(routine.constant_words(partners), written);
        for_each_memory(0, written, [&](llvm::Value* other, llvm::Value* address, llvm::Value* bytes) {
          llvm::Value* is_same = routine.CreateICmpEQ(start, address);
          llvm::Value* is_alias = routine.CreateAnd(is_same, routine.CreateICmpEQ(partner, other));
          routine.when(routine.CreateNot(is_alias), [&] {
            llvm::Value* refusal = routine.status(Status::overlap);
            routine.return_if(routine.CreateICmpULT(routine.CreateSub(start, address), bytes), refusal);
            routine.return_if(routine.CreateICmpULT(routine.CreateSub(address, start), length), refusal);
          });
        });
      });
  routine.CreateRet(routine.status(Status::ok));
  return routine.function();
}

}  // namespace plait::codegen::exporting
