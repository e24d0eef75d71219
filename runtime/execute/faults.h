// The bad indices that a value comes from. A GPU shows them only when its kernels have run, so until
// something is read a value carries the checks that may yet fail.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <vector>

#include "runtime/backend.h"

namespace plait::runtime {

// Its message starts with the place that recorded the index.
class BadIndex : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

// The words that the checks of one run mark. Any thread may ask about them once the run is launched.
class Status {
 public:
  Status(const Backend& backend, int words);

  std::byte* address() const { return memory_->mutable_data(); }
  // Whether the words can be had without waiting for a device.
  bool is_known() const { return is_known_.load(std::memory_order_acquire); }
  // The bad index, or 0. It waits if it must.
  int64_t word(int number) const;
  // Whether the word is known to be 0.
  bool is_clear(int number) const { return is_known() && word(number) == 0; }
  bool is_all_clear() const;

 private:
  const Backend& backend_;
  BufferRef memory_;
  mutable std::mutex mutex_;
  mutable std::atomic<bool> is_known_;
  mutable std::vector<int64_t> words_;  // of a GPU, once they are known
};

// Null stands for none.
using FaultsRef = std::shared_ptr<const Faults>;

// `place` is such as "model.cc:41: take: ".
FaultsRef faults_of_check(std::shared_ptr<const Status> status, int word, std::string place, int64_t extent);
FaultsRef combine(const FaultsRef& a, const FaultsRef& b);
// Without the checks that are now known to have passed. It waits for a device only if very many are open.
FaultsRef still_open(const FaultsRef& faults);
// Waits for the checks, and keeps the earliest that failed.
FaultsRef settled(const FaultsRef& faults);

// Waits for the checks, and throws BadIndex for the earliest that failed.
void throw_if_failed(const FaultsRef& faults);

}  // namespace plait::runtime
