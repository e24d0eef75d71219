#include "codegen/llvm/control_flow.h"

#include <algorithm>

#include <llvm/IR/MDBuilder.h>

namespace plait::codegen {

llvm::Value* ControlFlow::branch(llvm::Value* condition, Arm if_true, Arm if_false, Odds odds) {
  if (auto* known = llvm::dyn_cast<llvm::ConstantInt>(condition))
    return known->isOne() ? if_true() : if_false();

  llvm::SmallVector<std::pair<llvm::Value*, llvm::BasicBlock*>, 2> results;
  const auto emit = [&](Arm arm) {
    llvm::Value* value = arm();
    results.emplace_back(value, builder_.GetInsertBlock());
  };
  when(condition, [&] { emit(if_true); }, [&] { emit(if_false); }, odds);
  llvm::PHINode* phi = builder_.CreatePHI(results.front().first->getType(), 2);
  for (const auto& [value, block] : results) phi->addIncoming(value, block);
  return phi;
}

void ControlFlow::when(llvm::Value* condition, Action action, Action otherwise, Odds odds) {
  if (auto* known = llvm::dyn_cast<llvm::ConstantInt>(condition)) {
    if (const Action taken = known->isOne() ? action : otherwise) taken();
    return;
  }
  llvm::BasicBlock* join = new_block("join");
  llvm::BasicBlock* true_block = new_block("then");
  llvm::BasicBlock* false_block = otherwise ? new_block("else") : join;
  llvm::MDBuilder metadata(builder_.getContext());
  llvm::MDNode* weights = odds == Odds::even     ? nullptr
                          : odds == Odds::likely ? metadata.createLikelyBranchWeights()
                                                 : metadata.createUnlikelyBranchWeights();
  llvm::Instruction* entrance = builder_.CreateCondBr(condition, true_block, false_block, weights);
  const auto emit = [&](llvm::BasicBlock* block, Action arm) {
    continue_in(block);
    regions_.push_back({entrance, {}});
    arm();
    regions_.pop_back();
    builder_.CreateBr(join);
  };
  emit(true_block, action);
  if (otherwise) emit(false_block, otherwise);
  continue_in(join);
}

Values ControlFlow::loop(llvm::Value* begin, llvm::Value* end, const Values& initial, Body body) {
  Values counted = {begin};
  counted.append(initial);
  const auto step = [&](const Values& current) {
    Values next = body(current.front(), Values(llvm::drop_begin(current)));
    next.insert(next.begin(), builder_.CreateNSWAdd(current.front(), builder_.getInt64(1)));
    return next;
  };
  const auto repeats = [&](const Values& next) { return builder_.CreateICmpNE(next.front(), end); };
  return Values(llvm::drop_begin(repeat(builder_.CreateICmpSLT(begin, end), counted, step, repeats)));
}

Values ControlFlow::loop_while(const Values& initial, Body body) {
  const auto any_lane = [&](const Values& state) {
    llvm::Value* flag = state.front();
    return flag->getType()->isVectorTy() ? builder_.CreateIsNotNull(builder_.CreateOrReduce(flag)) : flag;
  };
  return repeat(
      any_lane(initial), initial, [&](const Values& current) { return body(nullptr, current); }, any_lane);
}

Values ControlFlow::repeat(llvm::Value* runs, const Values& initial,
                           llvm::function_ref<Values(const Values&)> body,
                           llvm::function_ref<llvm::Value*(const Values&)> repeats) {
  if (runs == builder_.getFalse()) return initial;
  const bool may_skip = runs != builder_.getTrue();

  llvm::BasicBlock* before = builder_.GetInsertBlock();
  llvm::BasicBlock* header = new_block("loop");
  llvm::BasicBlock* after = new_block("after");
  regions_.push_back({may_skip ? builder_.CreateCondBr(runs, header, after) : builder_.CreateBr(header), {}});
  continue_in(header);
  const auto start_from = [&](llvm::Value* first) {
    llvm::PHINode* phi = builder_.CreatePHI(first->getType(), 2);
    phi->addIncoming(first, before);
    define(phi);
    return phi;
  };
  Values current;
  for (llvm::Value* value : initial) current.push_back(start_from(value));

  Values next = body(current);
  llvm::BasicBlock* latch = builder_.GetInsertBlock();
  builder_.CreateCondBr(repeats(next), header, after);
  regions_.pop_back();
  continue_in(after);
  for (size_t k = 0; k < next.size(); ++k) {
    llvm::cast<llvm::PHINode>(current[k])->addIncoming(next[k], latch);
    // A phi even with one way in, because the value is ready here and not at the depth where it was made.
    llvm::PHINode* result = builder_.CreatePHI(next[k]->getType(), 2);
    result->addIncoming(next[k], latch);
    if (may_skip) result->addIncoming(initial[k], before);
    next[k] = result;
  }
  return next;
}

llvm::Value* ControlFlow::define(llvm::Value* value) {
  if (llvm::isa<llvm::Instruction>(value)) depths_.try_emplace(value, depth());
  return value;
}

int ControlFlow::depth_of(llvm::Value* value) const {
  if (!llvm::isa<llvm::Instruction>(value)) return 0;
  const auto found = depths_.find(value);
  return found == depths_.end() ? depth() : found->second;
}

llvm::Value* ControlFlow::share(llvm::Value* fresh) {
  // The builder folds constants, and hands back the operand of a cast that changes nothing.
  auto* instruction = llvm::dyn_cast<llvm::Instruction>(fresh);
  if (instruction == nullptr || depths_.contains(instruction)) return fresh;

  int home = 0;
  for (llvm::Value* operand : instruction->operand_values()) home = std::max(home, depth_of(operand));
  const auto [found, is_new] = regions_[home].shared.insert(instruction);
  if (!is_new) {
    instruction->eraseFromParent();
    return *found;
  }
  if (home < depth()) {
    llvm::Instruction* entrance = regions_[home + 1].entrance;
    instruction->moveBefore(*entrance->getParent(), entrance->getIterator());
  }
  depths_.emplace(instruction, home);
  return instruction;
}

llvm::Value* ControlFlow::broadcast(llvm::Value* value, int lanes) {
  if (lanes == 1 || value->getType()->isVectorTy()) return value;
  auto* type = llvm::FixedVectorType::get(value->getType(), lanes);
  llvm::Value* first = share(builder_.CreateInsertElement(type, value, uint64_t{0}));
  return share(builder_.CreateShuffleVector(first, llvm::SmallVector<int, 64>(lanes, 0)));
}

size_t ControlFlow::OperationHash::operator()(const llvm::Instruction* instruction) const {
  return llvm::hash_combine(
      instruction->getOpcode(), instruction->getType(),
      llvm::hash_combine_range(instruction->value_op_begin(), instruction->value_op_end()));
}

llvm::BasicBlock* ControlFlow::new_block(const char* name) const {
  return llvm::BasicBlock::Create(builder_.getContext(), name, builder_.GetInsertBlock()->getParent());
}

// Keeps the blocks in the order of the source.
void ControlFlow::continue_in(llvm::BasicBlock* block) {
  block->moveAfter(builder_.GetInsertBlock());
  builder_.SetInsertPoint(block);
}

}  // namespace plait::codegen
