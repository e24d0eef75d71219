// Work that makes the caches turn over.
#pragma once

#include <cstddef>
#include <vector>

#include <plait/plait.h>

#include "runtime/cache/kernel_cache.h"
#include "runtime/cache/plan_cache.h"

namespace plait {

// Each number has a plan and a kernel of its own.
inline bool runs_rightly(int program) {
  const Tensor x = tensor({1.f, 2.f});
  Tensor y = x;
  for (int step = 0; step <= program; ++step) y = y + x;
  const auto times = static_cast<float>(program + 2);
  return y.to_vector<float>() == std::vector{times, 2 * times};
}

// Until the end of the scope, the caches hold a few kernels. They start empty.
class SmallCaches {
 public:
  static constexpr int kKernels = 4;

  SmallCaches() {
    // This thread keeps its last plan through any eviction, so make that one that no test asks for.
    (-tensor({1})).eval();
    runtime::set_plan_cache_limit(0);
    runtime::set_kernel_cache_limit(0);
    runtime::set_plan_cache_limit(kKernels * (size_t{16} << 10));
    runtime::set_kernel_cache_limit(1);
  }
  SmallCaches(const SmallCaches&) = delete;
  SmallCaches& operator=(const SmallCaches&) = delete;
  ~SmallCaches() {
    runtime::set_plan_cache_limit(plan_bytes_);
    runtime::set_kernel_cache_limit(kernels_);
  }

 private:
  size_t plan_bytes_ = runtime::set_plan_cache_limit(0);
  size_t kernels_ = runtime::set_kernel_cache_limit(0);
};

}  // namespace plait
