#include "codegen/export/llvm/arena_globals.h"

#include <bit>
#include <map>
#include <utility>
#include <vector>

#include <llvm/IR/Constants.h>

namespace plait::codegen::exporting {
namespace {

static_assert(std::endian::native == std::endian::little && sizeof(void*) == sizeof(uint64_t));

class ArenaEmitter {
 public:
  ArenaEmitter(const Arena& arena, llvm::Module& module,
               llvm::function_ref<llvm::Constant*(const std::string&)> symbol)
      : module_(module), symbol_(symbol) {
    for (const Arena::Block& block : arena.blocks()) blocks_.emplace(block.bytes.data(), &block);
    for (const Arena::Link& link : arena.links()) links_.emplace(static_cast<const char*>(link.slot), &link);
  }

  // No block leads back to itself.
  llvm::Constant* global_at(const void* start) {
    llvm::Constant*& global = emitted_[start];
    if (global == nullptr) global = emit(*blocks_.at(start));
    return global;
  }

 private:
  llvm::Constant* emit(const Arena::Block& block) {
    llvm::Constant* contents = contents_of(block);
    // LLVM makes one object of equal constants, so equal tables are found by its address.
    llvm::GlobalVariable* own = nullptr;
    llvm::GlobalVariable*& global = block.is_state ? own : read_only_[{contents, block.alignment}];
    if (global == nullptr) {
      global = new llvm::GlobalVariable(module_, contents->getType(), /*isConstant=*/!block.is_state,
                                        llvm::GlobalValue::PrivateLinkage, contents);
      global->setAlignment(llvm::Align(block.alignment));
    }
    return global;
  }

  // Its bytes, with an address in place of each pointer.
  llvm::Constant* contents_of(const Arena::Block& block) {
    std::vector<llvm::Constant*> parts;
    const char* next = block.bytes.data();
    const auto add_bytes_until = [&](const char* end) {
      if (end == next) return;
      parts.push_back(llvm::ConstantDataArray::getString(module_.getContext(),
                                                         llvm::StringRef(next, end - next),
                                                         /*AddNull=*/false));
    };
    const char* const end = next + block.bytes.size();
    for (auto entry = links_.lower_bound(next); entry != links_.lower_bound(end); ++entry) {
      const auto [slot, link] = *entry;
      add_bytes_until(slot);
      parts.push_back(link->target != nullptr ? global_at(link->target) : symbol_(link->symbol));
      next = slot + sizeof(void*);
    }
    add_bytes_until(end);
    return llvm::ConstantStruct::getAnon(module_.getContext(), parts, /*Packed=*/true);
  }

  llvm::Module& module_;
  llvm::function_ref<llvm::Constant*(const std::string&)> symbol_;
  std::map<const void*, const Arena::Block*> blocks_;  // by their starts
  std::map<const char*, const Arena::Link*> links_;    // by their slots
  std::map<const void*, llvm::Constant*> emitted_;     // by the blocks' starts
  std::map<std::pair<llvm::Constant*, int>, llvm::GlobalVariable*> read_only_;
};

}  // namespace

std::vector<llvm::Constant*> emit_arena(const Arena& arena, std::span<const void* const> roots,
                                        llvm::Module& module,
                                        llvm::function_ref<llvm::Constant*(const std::string&)> symbol) {
  ArenaEmitter emitter(arena, module, symbol);
  std::vector<llvm::Constant*> globals;
  for (const void* root : roots) globals.push_back(emitter.global_at(root));
  return globals;
}

}  // namespace plait::codegen::exporting
