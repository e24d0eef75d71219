// Keeps an out-of-range index from destroying the data of an update's target.
//
// A node is in doubt if it depends on an index that is not known to be in range. Before a target is rebound
// to such a value, the indices that are in host memory are checked, and a bad one throws. Checking the others
// needs a kernel, so the update stays lazy, and its result keeps the target's last good value until an
// evaluation shows that the indices were in range.
#pragma once

#include <cstdint>
#include <span>

#include "frontend/engine/node.h"
#include "frontend/errors.h"

namespace plait::detail {

inline bool is_in_doubt(const Tensor& x) { return TensorAccess::node(x)->is_in_doubt(); }

// Throws IndexError if one of the tensors depends on a bad index, and LinAlgError for a bad matrix. It
// computes only the indices, and waits for a GPU if it must. It ignores traced indices.
void verify_indices(const Call& call, std::span<const Tensor> tensors);

class UpdateGuard {
 public:
  // How much of the target the update changes. While the old value is kept, a partial update has to copy the
  // rest.
  enum class Changes : uint8_t { all, part };

  // Construct this before recording the update. `value` is null if the value is a plain number.
  UpdateGuard(const Call& call, const Tensor& target, const Tensor* value, Changes changes,
              std::span<const Tensor> indices = {}) {
    if (is_in_doubt(target) || (value != nullptr && is_in_doubt(*value)) || !indices.empty()) [[unlikely]]
      choose_last_good(call, target, value, changes, indices);
  }

  // Call this with the new value, after recording the update.
  void protect(const Tensor& updated) {
    if (last_good_.defined()) [[unlikely]]
      attach(updated);
  }

 private:
  void choose_last_good(const Call& call, const Tensor& target, const Tensor* value, Changes changes,
                        std::span<const Tensor> indices);
  void attach(const Tensor& updated);

  Tensor last_good_;
};

}  // namespace plait::detail
