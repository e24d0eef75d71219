// Totals for the process.
#pragma once

#include <atomic>
#include <cstdint>

namespace plait::runtime {

class Counter {
 public:
  void add(int64_t amount = 1) { total_.fetch_add(amount, std::memory_order_relaxed); }
  int64_t total() const { return total_.load(std::memory_order_relaxed); }

 private:
  std::atomic<int64_t> total_ = 0;
};

struct Counters {
  Counter kernels_launched;
  Counter kernels_compiled;
  Counter disk_cache_hits;
  Counter plans_built;
  Counter bytes_allocated;
};

inline constinit Counters counters;

}  // namespace plait::runtime
