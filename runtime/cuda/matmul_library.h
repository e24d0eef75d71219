// cuBLASLt on one device, loaded when a plan first has a product for it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>

#include <absl/container/flat_hash_map.h>

#include "runner/cublas_lt.h"
#include "runtime/backend.h"
#include "runtime/cuda/queue.h"

namespace plait::runtime::cuda {

// Safe on any number of threads at once.
class MatmulLibrary {
 public:
  // Null if the machine has none that works with this device, or if the settings want none. In the first case
  // it says so on stderr, once in the process. Throws DeviceFailure if the settings name a file that does not
  // load.
  static std::unique_ptr<const MatmulLibrary> open(const Queue& queue, int driver_version);

  // The result refers to this object.
  std::unique_ptr<const LoadedRoutine> load(const ir::MatrixProduct& product) const;

  // As LoadedRoutine::accepts and LoadedRoutine::try_call.
  bool accepts(const PlaitMatmul& product, std::span<const uint64_t> arguments) const;
  bool multiply(const PlaitMatmul& product, std::span<const uint64_t> arguments, std::byte* scratch) const;

 private:
  // All that a choice depends on: the sizes, each matrix's alignment, the types and the epilogue.
  using Key = std::array<int64_t, ir::MatrixProduct::kSizes + ir::MatrixProduct::kMatrices + 6>;

  MatmulLibrary(const Queue& queue, const PlaitCublasLt& functions, void* handle)
      : queue_(queue), functions_(functions), handle_(handle) {}
  static Key key_of(const PlaitMatmul& product, std::span<const uint64_t> arguments);
  PlaitMatmulChoice recall(const Key& key) const;
  void remember(const Key& key, const PlaitMatmulChoice& choice) const noexcept;

  const Queue& queue_;
  PlaitCublasLt functions_;
  void* handle_;  // never destroyed, as that would wait for the device, perhaps during exit
  mutable std::mutex mutex_;
  mutable absl::flat_hash_map<Key, PlaitMatmulChoice> choices_;
};

}  // namespace plait::runtime::cuda
