// The host shim: CUDA source, compiled by the host's compiler with traps for undefined behaviour, misaligned
// accesses and races in shared memory, and run on the calling thread.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>

#include "tests/fake_cuda/hooks.h"

namespace plait::fake_cuda {

struct HostKernel {
  Hooks* hooks = nullptr;
  void (*entry)(const uint64_t* words) = nullptr;
  int arity = 0;
  unsigned max_threads = 0;
  bool cooperates = false;  // through barriers, shared memory or the instructions of a warp

  void launch(unsigned blocks, Position block_shape, unsigned shared_bytes,
              std::span<const uint64_t> words) const;
};

class HostModule {
 public:
  HostModule(const std::string& source, int architecture);
  HostModule(const HostModule&) = delete;
  HostModule& operator=(const HostModule&) = delete;
  ~HostModule();

  // Null if there is none.
  const HostKernel* find(const std::string& name) const;
  const void* find_variable(const std::string& name) const;

 private:
  void* library_ = nullptr;
  std::map<std::string, HostKernel> kernels_;
};

}  // namespace plait::fake_cuda
