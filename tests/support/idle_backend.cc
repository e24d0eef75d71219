#include "tests/support/idle_backend.h"

#include <cstdlib>
#include <memory>

#include "ir/plan/plan.h"

namespace plait {
namespace {

class IdleKernel final : public runtime::CompiledKernel {
 public:
  IdleKernel(const ir::Kernel& kernel, const LaunchObserver& observer)
      : text_(observer ? to_string(kernel) : ""),
        observer_(observer),
        first_size_(kernel.global_count()),
        size_count_(kernel.size_count) {}

  size_t scratch_bytes(const runtime::LaunchSize& /*size*/) const override { return 0; }
  void launch(std::span<const uint64_t> arguments, const runtime::LaunchSize& size,
              std::byte* /*scratch*/) const override {
    const std::span sizes = arguments.subspan(first_size_, size_count_);
    if (observer_) observer_(text_, size, {sizes.begin(), sizes.end()});
  }

 private:
  std::string text_;
  LaunchObserver observer_;
  int first_size_;
  int size_count_;
};

class IdleRoutine final : public runtime::LoadedRoutine {
 public:
  size_t scratch_bytes() const override { return 0; }
  bool try_call(std::span<const uint64_t> /*arguments*/, std::byte* /*scratch*/) const override {
    return true;
  }
};

}  // namespace

runtime::BufferRef IdleBackend::allocate(size_t bytes) const {
  void* block = std::calloc(bytes + ir::kBufferAlignment, 1);
  void* start = block;
  size_t room = bytes + ir::kBufferAlignment;
  std::align(ir::kBufferAlignment, bytes, start, room);
  return runtime::Buffer::adopt(static_cast<std::byte*>(start), bytes, [block] { std::free(block); });
}

void IdleBackend::copy(std::byte* to, const std::byte* from, size_t bytes) const {
  const double elements = static_cast<double>(bytes) / sizeof(float);
  if (observer_) observer_(kCopyText, {.tasks = 1, .additions = elements * ir::kMemoryCost}, {});
  std::memcpy(to, from, bytes);
}

std::unique_ptr<const runtime::CompiledKernel> IdleBackend::load(const ir::Kernel& kernel,
                                                                 std::string_view /*code*/) const {
  return std::make_unique<IdleKernel>(kernel, observer_);
}

// A product has a kernel as its fallback.
std::unique_ptr<const runtime::LoadedRoutine> IdleBackend::load_routine(const ir::Routine& routine) const {
  return std::holds_alternative<ir::LapackRoutine>(routine) ? std::make_unique<IdleRoutine>() : nullptr;
}

}  // namespace plait
