// A backend for looking at plans: it compiles nothing, and runs nothing.
#pragma once

#include <cstring>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "runtime/backend.h"

namespace plait {

// Is shown each launch of a kernel, with the values that its sizes have then. A copy runs on one thread,
// and is shown as a kernel of one task whose text is kCopyText.
inline const std::string kCopyText = "copy";
using LaunchObserver = std::function<void(const std::string& kernel_text, const runtime::LaunchSize& size,
                                          const std::vector<int64_t>& sizes)>;

// Plans for any target. Its kernels do nothing, so every computed element is 0. The caches know a backend by
// its address, so one that has planned must last as long as the process.
class IdleBackend final : public runtime::Backend {
 public:
  explicit IdleBackend(ir::Target target, LaunchObserver observer = {})
      : target_(std::move(target)), observer_(std::move(observer)) {}

  const ir::Target& target() const override { return target_; }
  runtime::BufferRef allocate(size_t bytes) const override;
  runtime::BufferRef borrow(const void* data, size_t bytes, std::function<void()> release) const override {
    return runtime::Buffer::borrow(data, bytes, std::move(release));
  }
  void clear(std::byte* device, size_t bytes) const override { std::memset(device, 0, bytes); }
  void copy(std::byte* to, const std::byte* from, size_t bytes) const override;
  void copy_to_host(std::span<std::byte> host, const std::byte* device) const override {
    std::memmove(host.data(), device, host.size());
  }
  void copy_from_host(std::byte* device, std::span<const std::byte> host) const override {
    std::memmove(device, host.data(), host.size());
  }
  void synchronize() const override {}
  const std::string& identity() const override { return target_.processor; }
  std::string compile(const ir::Kernel& /*kernel*/) const override { return ""; }
  std::unique_ptr<const runtime::CompiledKernel> load(const ir::Kernel& kernel,
                                                      std::string_view code) const override;
  std::unique_ptr<const runtime::LoadedRoutine> load_routine(const ir::Routine& routine) const override;

 private:
  ir::Target target_;
  LaunchObserver observer_;
};

}  // namespace plait
