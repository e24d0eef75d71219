// Structured control flow over an IRBuilder, and the sharing of pure instructions that the structure allows.
// It does on the way what LLVM's loop rotation, hoisting and value numbering would take passes to do.
#pragma once

#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <llvm/ADT/STLFunctionalExtras.h>
#include <llvm/IR/IRBuilder.h>

namespace plait::codegen {

using Values = llvm::SmallVector<llvm::Value*, 4>;

// That a condition holds. LLVM lays out the likely way straight, and keeps its values in registers.
enum class Odds : uint8_t { even, likely, unlikely };

// Each loop body and each arm of a branch is a region. The function's own body has depth 0.
class ControlFlow {
 public:
  using Arm = llvm::function_ref<llvm::Value*()>;
  using Action = llvm::function_ref<void()>;
  // From the counter and the carried values to the next iteration's.
  using Body = llvm::function_ref<Values(llvm::Value*, const Values&)>;

  explicit ControlFlow(llvm::IRBuilder<>& builder) : builder_(builder), regions_(1) {}

  llvm::IRBuilder<>& builder() const { return builder_; }

  // The value of the arm that ran.
  llvm::Value* branch(llvm::Value* condition, Arm if_true, Arm if_false, Odds odds = Odds::even);
  void when(llvm::Value* condition, Action action, Action otherwise = nullptr, Odds odds = Odds::even);
  // Counts in i64 over [begin, end), which may be empty, and returns what the last iteration carried out.
  Values loop(llvm::Value* begin, llvm::Value* end, const Values& initial, Body body);

  // The same for as long as any lane of the first carried value is true. The body gets no counter.
  Values loop_while(const Values& initial, Body body);

  // Notes that a value is ready in the current region, so that what uses it may move out as far as that.
  llvm::Value* define(llvm::Value* value);
  int depth_of(llvm::Value* value) const;

  // Takes what the builder has just made, which has no effect and never traps. Moves it to the outermost
  // region that has its operands, or replaces it by its like from there.
  llvm::Value* share(llvm::Value* fresh);
  // A vector stays as it is, and so does anything for one lane.
  llvm::Value* broadcast(llvm::Value* value, int lanes);

 private:
  struct OperationHash {
    size_t operator()(const llvm::Instruction* instruction) const;
  };
  struct SameOperation {
    bool operator()(const llvm::Instruction* a, const llvm::Instruction* b) const {
      return a->isIdenticalTo(b);
    }
  };
  struct Region {
    llvm::Instruction* entrance = nullptr;  // the branch of the region around it that decides to enter
    absl::flat_hash_set<llvm::Instruction*, OperationHash, SameOperation> shared;
  };

  int depth() const { return static_cast<int>(regions_.size()) - 1; }
  // Runs the body once if `runs`, and again while `repeats` of the values that it carries out.
  Values repeat(llvm::Value* runs, const Values& initial, llvm::function_ref<Values(const Values&)> body,
                llvm::function_ref<llvm::Value*(const Values&)> repeats);
  llvm::BasicBlock* new_block(const char* name) const;
  void continue_in(llvm::BasicBlock* block);

  llvm::IRBuilder<>& builder_;
  std::vector<Region> regions_;
  absl::flat_hash_map<llvm::Value*, int> depths_;
};

}  // namespace plait::codegen
