#include "codegen/tables/arena.h"

namespace plait::codegen {

void* Arena::add_zeros(size_t bytes) {
  std::byte* memory = memory_.emplace_back(std::make_unique<std::byte[]>(bytes)).get();
  blocks_.push_back({{reinterpret_cast<const char*>(memory), bytes}});
  return memory;
}

void Arena::borrow(const char*& slot, const std::string& bytes, int alignment) {
  blocks_.push_back({{bytes.c_str(), bytes.size() + 1}, alignment});
  link(slot, bytes.c_str());
}

}  // namespace plait::codegen
