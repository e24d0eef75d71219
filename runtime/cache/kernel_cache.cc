#include "runtime/cache/kernel_cache.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <stdexcept>
#include <string>
#include <utility>

#include "codegen/build_id.h"
#include "codegen/llvm/identity.h"
#include "runtime/cache/bounded_cache.h"
#include "runtime/cache/disk_cache.h"
#include "runtime/counters.h"
#include "runtime/cpu/thread_pool.h"
#include "runtime/fork.h"
#include "runtime/settings.h"

namespace plait::runtime {
namespace {

constexpr size_t kMaxKernels = 1024;

using codegen::Digest;
using Key = std::pair<const Backend*, Digest>;

class CachedKernel : public CacheEntry {
 public:
  CachedKernel(Key key, std::unique_ptr<const CompiledKernel> code)
      : key_(std::move(key)), code_(std::move(code)) {}

  const Key& key() const { return key_; }
  static size_t cost() { return 1; }
  const CompiledKernel* code() const { return code_.get(); }

 private:
  Key key_;
  std::unique_ptr<const CompiledKernel> code_;
};

using KernelRef = std::shared_ptr<const CachedKernel>;

struct KernelCache : BoundedCache<Key, CachedKernel> {
  KernelCache() : BoundedCache(kMaxKernels) {}
};

struct OwnBuild {
  std::string id = codegen::build_id(&kMaxKernels);
};

std::unique_ptr<const CompiledKernel> load_from_disk(const ir::Kernel& kernel, const Backend& backend,
                                                     const DiskCache& disk, const Digest& name) {
  const std::optional<std::string> bytes = disk.read(name);
  if (!bytes) return nullptr;
  try {
    auto code = backend.load(kernel, *bytes);
    counters.disk_cache_hits.add();
    return code;
  } catch (const std::runtime_error&) {
    // Treat it as a miss. If the entry was not the cause, compiling will report the same error.
    return nullptr;
  }
}

std::unique_ptr<const CompiledKernel> load_or_compile(const ir::Kernel& kernel, const Backend& backend,
                                                      const DiskCache& disk, const Digest& name,
                                                      bool& compiled) {
  if (auto code = load_from_disk(kernel, backend, disk, name)) return code;
  compiled = true;
  const std::string bytes = backend.compile(kernel);
  auto code = backend.load(kernel, bytes);
  counters.kernels_compiled.add();
  disk.write(name, bytes);
  return code;
}

KernelRef add_kernel(const ir::Kernel& kernel, const Key& key, const DiskCache& disk, bool& compiled) {
  const auto made = std::make_shared<const CachedKernel>(
      key, load_or_compile(kernel, *key.first, disk, key.second, compiled));
  // If two threads built the same kernel, both use the one that was cached first.
  return immortal<KernelCache>().update(key,
                                        [&](const KernelRef& earlier) { return earlier ? earlier : made; });
}

struct Job {
  size_t position;
  Key key;
  size_t length;  // of its text, which grows with the time to compile it
  std::exception_ptr failure;
  bool compiled = false;
};

}  // namespace

LoadedKernels compile_kernels(std::span<const ir::Kernel> kernels, const Backend& backend,
                              std::span<const int> skipped) {
  const std::string& build = immortal<OwnBuild>().id;
  std::vector<KernelRef> found;
  std::vector<Job> missing;
  for (const ir::Kernel& kernel : kernels) {
    if (std::ranges::count(skipped, std::ssize(found)) > 0) {
      found.emplace_back();
      continue;
    }
    const std::string text = to_string(kernel);
    const Key key(&backend, codegen::digest({build, backend.identity(), kernel.name, text}));
    found.push_back(immortal<KernelCache>().find(key));
    if (found.back() == nullptr) missing.push_back({found.size() - 1, key, text.size(), nullptr});
  }

  // Without a build id, skip the disk cache: code from another build of plait could be mistaken for this
  // one's.
  const DiskCache disk = build.empty() ? DiskCache{} : settings().disk_cache;
  // The longest go first, so that the threads finish together.
  std::ranges::stable_sort(missing, std::greater(), &Job::length);
  std::atomic<size_t> next = 0;
  parallel_for(std::ssize(missing), thread_count(), [&](int64_t first, int64_t end, int /*worker*/) {
    for (int64_t turn = first; turn < end; ++turn) {
      Job& job = missing[next++];
      try {
        found[job.position] = add_kernel(kernels[job.position], job.key, disk, job.compiled);
      } catch (...) {
        job.failure = std::current_exception();
      }
    }
  });
  for (const Job& job : missing) {
    if (job.failure) std::rethrow_exception(job.failure);
  }

  std::vector<std::shared_ptr<const CompiledKernel>> code;
  code.reserve(found.size());
  for (const KernelRef& kernel : found) code.emplace_back(kernel, kernel ? kernel->code() : nullptr);
  return {std::move(code), static_cast<size_t>(std::ranges::count(missing, true, &Job::compiled))};
}

size_t set_kernel_cache_limit(size_t kernels) { return immortal<KernelCache>().set_limit(kernels); }

}  // namespace plait::runtime
