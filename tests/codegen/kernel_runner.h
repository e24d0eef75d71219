// Compiles a kernel and calls it, for tests.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "ir/kernel/kernel.h"
#include "ir/target.h"
#include "runtime/cpu/loader.h"

namespace plait::codegen {

// Memory between two pages that fault when touched. Both its ends are aligned to a page.
class GuardedMemory {
 public:
  explicit GuardedMemory(size_t at_least_bytes);
  ~GuardedMemory();
  GuardedMemory(const GuardedMemory&) = delete;
  GuardedMemory& operator=(const GuardedMemory&) = delete;

  std::span<std::byte> bytes() const { return mapping_.subspan(page_, mapping_.size() - 2 * page_); }

 private:
  size_t page_;
  std::span<std::byte> mapping_;
};

// One word of a launch's arguments.
inline uint64_t word(const void* address) { return reinterpret_cast<uintptr_t>(address); }
template <class T>
uint64_t word(const std::vector<T>& elements) {
  return word(elements.data());
}

class CompiledKernel {
 public:
  // Verifies the kernel first.
  CompiledKernel(const ir::Kernel& kernel, const ir::Target& target);

  void operator()(const std::vector<uint64_t>& arguments, int64_t first_task = 0, int64_t end_task = 1) const;

 private:
  runtime::LoadedCode code_;
  size_t scratch_bytes_;
};

}  // namespace plait::codegen
