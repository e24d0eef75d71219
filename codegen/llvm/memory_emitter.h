// Loads and stores, in the best form that the spacing of their lanes and the target allow.
#pragma once

#include <vector>

#include "codegen/llvm/control_flow.h"
#include "codegen/llvm/index_emitter.h"
#include "codegen/llvm/lane_pattern.h"
#include "ir/kernel/kernel.h"
#include "ir/target.h"

namespace plait::codegen {

// A lane whose conditions fail never faults and never writes. A load may read the gaps between active lanes,
// but nothing below the lowest or above the highest.
class MemoryEmitter {
 public:
  // `bases` has the address of each of the kernel's memories.
  MemoryEmitter(ControlFlow& flow, IndexEmitter& indices, const ir::Target& target,
                std::span<const ir::Memory> memories, Values bases);

  // An access's offset and mask, each with the lanes of its own type; null where it has none.
  struct Computed {
    llvm::Value* offset;
    llvm::Value* mask;
  };

  llvm::Value* load(const ir::Access& access, Computed computed, int lanes);
  // `value` has the store's lanes.
  void store(const ir::Store& store, Computed computed, llvm::Value* value);
  void prefetch(const ir::Prefetch& prefetch);
  // Before the kernel returns: puts its streaming stores in order with what the caller does next.
  void finish();

 private:
  struct Site;
  struct Window;
  struct LaneRange;

  Site locate(const ir::Access& access, Computed computed, int lanes);
  llvm::Value* is_reached(const Site& site);
  llvm::Value* address(const Site& site, Lanes lanes, int64_t offset = 0);
  static llvm::Align alignment(const Site& site, int64_t offset);
  llvm::Value* mask(const Site& site);
  llvm::Value* mask(const Site& site, const Window& window);
  bool can_mask(const Site& site) const;
  static std::optional<LaneRange> active_range(const Site& site);
  llvm::Value* is_whole(const Site& site, const LaneRange& active);
  std::optional<int> leading_lanes(const Site& site) const;
  std::optional<LanePattern> pattern_of(const Site& site) const;
  static std::vector<Window> windows(const Site& site);

  llvm::Value* load_lanes(const Site& site);
  llvm::Value* load_broadcast(const Site& site);
  llvm::Value* load_leading(const Site& site, int count);
  llvm::Value* load_windows(const Site& site);
  llvm::Value* load_pattern(const Site& site, const LanePattern& pattern);
  llvm::Value* load_elements(const Site& site, int count);
  llvm::Value* load_range(const Site& site, const LaneRange& active);
  llvm::Value* load_through_stack(const Site& site);

  void store_lanes(const Site& site, llvm::Value* value);
  void store_leading(const Site& site, int count, llvm::Value* value);
  void store_windows(const Site& site, llvm::Value* value);
  void store_elements(const Site& site, int count, llvm::Value* value);
  void store_range(const Site& site, const LaneRange& active, llvm::Value* value);
  void store_through_stack(const Site& site, llvm::Value* value);
  void mark(const Site& site, llvm::Value* value);
  void stream(const Site& site, llvm::Value* value);

  Values element_addresses(const Site& site, int count);
  void for_active_lanes(const Site& site, llvm::function_ref<void(llvm::Value*, llvm::Value*)> move);
  void copy(const Site& site, llvm::Value* to, llvm::Value* from, const ir::Expr& elements);
  llvm::Value* stack_slot(llvm::Type* type);

  ControlFlow& flow_;
  llvm::IRBuilder<>& builder_;
  IndexEmitter& indices_;
  const ir::Target& target_;
  std::span<const ir::Memory> memories_;
  Values bases_;
  absl::flat_hash_map<llvm::Type*, llvm::Value*> stack_slots_;
  llvm::Function* short_copy_ = nullptr;
  bool has_streamed_ = false;
};

}  // namespace plait::codegen
