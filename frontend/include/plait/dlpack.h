// Handing tensors to and from other libraries, by DLPack 1.x. To look inside its structs,
// include <dlpack/dlpack.h> as well. docs/other-libraries.md has the rules.
#pragma once

#include <optional>

#include <plait/tensor.h>

struct DLManagedTensor;
struct DLManagedTensorVersioned;

#pragma GCC visibility push(default)
namespace plait {

struct DLPackOptions {
  // For a tensor on a GPU: the other library's cudaStream_t, on which it will read an export, or has written
  // an import. The two streams are then ordered. With none, it must itself keep order with cuda_stream().
  std::optional<void*> stream = none;
  // Whether the receiver gets row-major memory of its own. If not, the two libraries share the memory, and
  // neither may write it until the deleter is called.
  bool copy = true;
};

// A pending x is computed straight into the copy. Memory that is shared is flagged read-only, and is lent
// until the result's deleter is called. It throws if a gradient is being taken of x.
[[nodiscard]] DLManagedTensorVersioned* to_dlpack(const Tensor& x, const DLPackOptions& options = {},
                                                  Caller = Caller::current());
// For a receiver from before DLPack 1.0, which has no flags.
[[nodiscard]] DLManagedTensor* to_legacy_dlpack(const Tensor& x, const DLPackOptions& options = {},
                                                Caller = Caller::current());

// The deleter is called exactly once, also if this throws. After a copy that is before it returns. Borrowed
// memory is read when pending results are computed, and is then released on any thread.
[[nodiscard]] Tensor from_dlpack(DLManagedTensorVersioned* managed, const DLPackOptions& options = {},
                                 Caller = Caller::current());
[[nodiscard]] Tensor from_dlpack(DLManagedTensor* managed, const DLPackOptions& options = {},
                                 Caller = Caller::current());

// Calls the deleter, for an export that nobody took. Null is ignored.
void discard_dlpack(DLManagedTensorVersioned* managed) noexcept;
void discard_dlpack(DLManagedTensor* managed) noexcept;

}  // namespace plait
#pragma GCC visibility pop
