// Keeps a bad index from costing an update's target its data.
//
// A node is in doubt if an index behind it is not known to be good. Before a target is rebound to such a
// value, the indices that lie in host memory are looked at, and a bad one throws. The others take a kernel,
// so the update stays lazy, and its result keeps the target's last good value until an evaluation clears it.
#pragma once

#include <cstdint>
#include <span>

#include "frontend/engine/node.h"
#include "frontend/errors.h"

namespace plait::detail {

inline bool is_in_doubt(const Tensor& x) { return TensorAccess::node(x)->is_in_doubt(); }

// Throws IndexError if one of the tensors comes from a bad index. It computes the indices that it must, waits
// for a GPU, and computes nothing else. It passes over traced indices.
void verify_indices(const Call& call, std::span<const Tensor> tensors);

class UpdateGuard {
 public:
  // Keeping the old value makes an update of a part copy the rest.
  enum class Changes : uint8_t { all, part };

  // Before the update is recorded. The value is null if it is a number.
  UpdateGuard(const Call& call, const Tensor& target, const Tensor* value, Changes changes,
              std::span<const Tensor> indices = {}) {
    if (is_in_doubt(target) || (value != nullptr && is_in_doubt(*value)) || !indices.empty()) [[unlikely]]
      choose_last_good(call, target, value, changes, indices);
  }

  // After it, with the new value.
  void protect(const Tensor& updated) {
    if (last_good_.defined()) [[unlikely]]
      attach(updated);
  }

 private:
  void choose_last_good(const Call& call, const Tensor& target, const Tensor* value, Changes changes,
                        std::span<const Tensor> indices);
  void attach(const Tensor& updated);

  Kept last_good_;
};

}  // namespace plait::detail
