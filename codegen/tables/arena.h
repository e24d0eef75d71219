// Memory for the C structs that the runner reads. The JIT uses them where they are. The arena notes where
// their pointers lie, so that an export can write the same structs out as the data of an object file.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace plait::codegen {

// Its structs keep their addresses when it is moved.
class Arena {
 public:
  struct Block {
    std::string_view bytes;
    int alignment = alignof(uint64_t);
    bool is_state = false;  // It starts as zeros, and is written at run time.
  };
  // A pointer inside a block. It is to the start of another block, or else to a symbol of the object file.
  struct Link {
    const void* slot = nullptr;
    const void* target = nullptr;
    std::string symbol;
  };

  // Zeroed. Their pointers must be set by the functions below.
  template <class T>
  std::span<T> add(size_t count) {
    static_assert(std::is_trivial_v<T> && alignof(T) <= alignof(uint64_t));
    if (count == 0) return {};
    return {static_cast<T*>(add_zeros(count * sizeof(T))), count};
  }

  // Points the slot at new structs, and returns them. With none, it stays null.
  template <class T>
  std::span<T> add(const T*& slot, size_t count) {
    const std::span<T> items = add<T>(count);
    link(slot, items.data());
    return items;
  }

  // The items hold no pointers.
  template <class T>
  void add_copy(const T*& slot, const std::vector<T>& items) {
    std::ranges::copy(items, add(slot, items.size()).begin());
  }

  template <class T>
  void add_state(T*& slot, size_t count) {
    if (count == 0) return;
    link(slot, add<T>(count).data());
    blocks_.back().is_state = true;
  }

  // With a zero after it.
  void add_text(const char*& slot, std::string_view text) {
    std::ranges::copy(text, add(slot, text.size() + 1).begin());
  }

  // The bytes are not copied, and must outlive the arena. The zero after them is part of the block.
  void borrow(const char*& slot, const std::string& bytes, int alignment = 1);

  // The target is the start of a block, or null.
  template <class T>
  void link(T*& slot, std::type_identity_t<T*> target) {
    slot = target;
    if (target != nullptr) links_.push_back({&slot, target, ""});
  }

  // The slot stays null in this process.
  template <class Pointer>
  void link_symbol(Pointer& slot, std::string symbol) {
    static_assert(std::is_pointer_v<Pointer>);
    links_.push_back({&slot, nullptr, std::move(symbol)});
  }

  const std::vector<Block>& blocks() const { return blocks_; }
  const std::vector<Link>& links() const { return links_; }

 private:
  void* add_zeros(size_t bytes);

  std::vector<std::unique_ptr<std::byte[]>> memory_;
  std::vector<Block> blocks_;
  std::vector<Link> links_;
};

}  // namespace plait::codegen
