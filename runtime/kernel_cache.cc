#include "runtime/kernel_cache.h"

#include <exception>
#include <string>
#include <utility>

#include <absl/container/flat_hash_map.h>

#include "runtime/counters.h"
#include "runtime/cpu/thread_pool.h"
#include "runtime/fork.h"
#include "runtime/settings.h"

namespace plait::runtime {
namespace {

using Key = std::pair<const Backend*, std::string>;
using Code = std::shared_ptr<const CompiledKernel>;

class KernelCache {
 public:
  static KernelCache& instance() {
    static auto* const cache = new KernelCache;
    return *cache;
  }

  Code find(const Key& key) {
    const std::scoped_lock lock(mutex_);
    const auto entry = kernels_.find(key);
    return entry == kernels_.end() ? nullptr : entry->second;
  }

  // Of two threads that compiled the same kernel, the first to come here wins.
  Code insert(Key key, const Code& code) {
    const std::scoped_lock lock(mutex_);
    return kernels_.try_emplace(std::move(key), code).first->second;
  }

 private:
  ForkSafeMutex mutex_;
  absl::flat_hash_map<Key, Code> kernels_;
};

struct Compilation {
  size_t position;
  Key key;
  std::exception_ptr failure;
};

}  // namespace

std::vector<Code> compile_kernels(std::span<const ir::Kernel> kernels, const Backend& backend) {
  KernelCache& cache = KernelCache::instance();
  std::vector<Code> code;
  std::vector<Compilation> missing;
  for (const ir::Kernel& kernel : kernels) {
    Key key(&backend, to_string(kernel));
    code.push_back(cache.find(key));
    if (code.back() == nullptr) missing.push_back({code.size() - 1, std::move(key), nullptr});
  }

  parallel_for(std::ssize(missing), thread_count(), [&](int64_t first, int64_t end, int /*seat*/) {
    for (Compilation& job : std::span(missing).subspan(first, end - first)) {
      try {
        code[job.position] = cache.insert(std::move(job.key), backend.compile(kernels[job.position]));
        counters.kernels_compiled.add();
      } catch (...) {
        job.failure = std::current_exception();
      }
    }
  });
  for (const Compilation& job : missing) {
    if (job.failure) std::rethrow_exception(job.failure);
  }
  return code;
}

}  // namespace plait::runtime
