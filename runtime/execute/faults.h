// Tracks the out-of-range indices that a value depends on, and the matrices that a routine could not take. A
// value's faults are the checks behind it that have failed or may still fail. A GPU reveals the outcome only
// when its kernels have run, so a value carries its open checks until something reads it.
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

// Its message starts with the source location of the op that used the index.
class BadIndex : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

// The same for a matrix that is singular, or not positive definite.
class BadMatrix : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

// The status buffer of one run. It has a word for each index check, in which a kernel writes a bad index. Any
// thread may query it once the run has been launched.
class Status {
 public:
  Status(const Backend& backend, int words);

  std::byte* address() const { return memory_->mutable_data(); }
  // Whether the words can be read without waiting for a device.
  bool is_known() const { return is_known_.load(std::memory_order_acquire); }
  // Returns the bad index, or 0 if the check passed. It waits for the device if necessary.
  int64_t word(int number) const;
  // Whether the word is known to be 0.
  bool is_clear(int number) const { return is_known() && word(number) == 0; }
  bool is_all_clear() const;

 private:
  const Backend& backend_;
  BufferRef memory_;
  mutable std::mutex mutex_;
  mutable std::atomic<bool> is_known_;
  mutable std::vector<int64_t> words_;  // The host's copy of a GPU's words, once they are known.
};

// Null means that there are no faults.
using FaultsRef = std::shared_ptr<const Faults>;

// `place` is the start of the error message, such as "model.cc:41: take: ".
FaultsRef faults_of_check(std::shared_ptr<const Status> status, int word, std::string place, int64_t extent);
FaultsRef faults_of_check(std::shared_ptr<const Status> status, int word, std::string place,
                          ir::LinalgRoutine routine);
FaultsRef combine(const FaultsRef& a, const FaultsRef& b);
// Returns the faults without the checks that are now known to have passed. It waits for a device only if very
// many checks are open.
FaultsRef still_open(const FaultsRef& faults);
// Waits for the checks, and returns the earliest that failed, or null.
FaultsRef settled(const FaultsRef& faults);

// Waits for the checks, and throws BadIndex or BadMatrix for the earliest that failed.
void throw_if_failed(const FaultsRef& faults);

}  // namespace plait::runtime
