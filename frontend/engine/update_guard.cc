#include "frontend/engine/update_guard.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>
#include <vector>

#include <plait/indexing.h>

#include "frontend/engine/failure.h"
#include "frontend/engine/graph_walk.h"
#include "frontend/engine/recipes.h"
#include "frontend/engine/strides.h"
#include "frontend/regions/control.h"
#include "runtime/execute/faults.h"

namespace plait::detail {
namespace {

// Beyond this many indices, a kernel checks them faster than a loop on the host.
constexpr int64_t kMostCheckedOnHost = int64_t{1} << 16;
// If a target is larger than this, its indices are computed and checked at once. That costs less than the
// copy that keeping its old value would cause.
constexpr size_t kMostCopiedBytes = size_t{1} << 16;

template <class T>
bool are_in_range(const std::byte* elements, int64_t count, int64_t extent) {
  bool are_good = true;
  for (int64_t position = 0; position < count; ++position) {
    T index = 0;
    std::memcpy(&index, elements + position * sizeof(T), sizeof(T));
    are_good &= std::cmp_greater_equal(index, -extent) && std::cmp_less(index, extent);
  }
  return are_good;
}

// Returns whether all the indices are in range, or nullopt if they are not in host memory or are too many.
std::optional<bool> check_on_host(const Node& indices, int64_t extent) {
  if (indices.device != cpu || !indices.is_materialized() || indices.numel > kMostCheckedOnHost)
    return std::nullopt;
  std::vector<std::byte> packed;
  if (!is_contiguous(indices)) {
    packed.resize(indices.nbytes());
    gather(indices, packed.data());
  }
  const std::byte* elements = packed.empty() ? indices.address() : packed.data();
  switch (indices.dtype) {
    case u8:
      return are_in_range<uint8_t>(elements, indices.numel, extent);
    case i8:
      return are_in_range<int8_t>(elements, indices.numel, extent);
    case u16:
      return are_in_range<uint16_t>(elements, indices.numel, extent);
    case i16:
      return are_in_range<int16_t>(elements, indices.numel, extent);
    case u32:
      return are_in_range<uint32_t>(elements, indices.numel, extent);
    case i32:
      return are_in_range<int32_t>(elements, indices.numel, extent);
    case i64:
      return are_in_range<int64_t>(elements, indices.numel, extent);
    default:
      return std::nullopt;
  }
}

bool is_index_cast(const Node& node) { return node.op == ir::Op::cast && node.dtype == i64; }

// The same for a claimed check_index node. If its operand is a pending cast, that must be claimed too.
std::optional<bool> check_on_host(const GraphWalk& walk, const GraphWalk::Entry& check) {
  const Extent extent = std::get<IndexLimit>(check.node->attributes).extent;
  const GraphWalk::Entry& given = walk.entries()[walk.operands(check).front()];
  const bool is_cast = !given.is_input && is_index_cast(*given.node);
  return check_on_host(is_cast ? *given.node->operands.front() : *given.node, extent.value());
}

struct Findings {
  Tensors undecided;          // checks that need a kernel
  Tensors bad;                // checks that will fail
  runtime::FaultsRef faults;  // those of the materialized values
};

// Visits the nodes whose doubt is at least `least`, and lowers it as far as is possible without a kernel.
Findings examine(std::span<const Tensor> tensors, Doubt least) {
  std::vector<Node*> roots;
  for (const Tensor& tensor : tensors) roots.push_back(TensorAccess::node(tensor));
  Findings found;
  ScopedGraphWalk walk;
  walk.start(roots, [&](const Node& node) {
    return node.doubt.load(std::memory_order_relaxed) < least && !is_index_cast(node);
  });
  for (const GraphWalk::Entry& entry : walk.entries()) {
    Node& node = *entry.node;
    Doubt doubt = Doubt::none;
    if (entry.is_input) {
      if (!node.is_materialized()) continue;
      const runtime::FaultsRef open = still_open(node.owner().buffer->faults());
      found.faults = combine(found.faults, open);
      if (open != nullptr) doubt = node.device == cpu ? Doubt::unexamined : Doubt::deferred;
    } else if (node.op == ir::Op::check_index && !node.is_traced) {
      const std::optional<bool> is_good = check_on_host(walk, entry);
      if (is_good != true) {
        (is_good ? found.bad : found.undecided).push_back(TensorAccess::handle_to(&node));
        doubt = is_good ? Doubt::unexamined : Doubt::deferred;
      }
    } else if (node.has_results() && !node.is_traced && can_fail(node)) {
      doubt = Doubt::deferred;
    } else if (node.form == Form::result && !node.is_traced && can_fail(*node.operands.front())) {
      found.undecided.push_back(TensorAccess::handle_to(&node));
    }
    for (const uint32_t operand : walk.operands(entry))
      doubt = std::max(doubt, walk.entries()[operand].node->doubt.load(std::memory_order_relaxed));
    node.doubt.store(doubt, std::memory_order_relaxed);
  }
  return found;
}

void run_checks(const Call& call, const Tensors& checks) {
  if (checks.empty()) return;
  eval(checks, call.caller);
  for (const Tensor& check : checks) throw_if_failed(TensorAccess::node(check)->buffer->faults());
}

// Returns the last good value of x, which is a view of its owner's if x is a view. The result is undefined if
// there is none, or the indices have turned out to be good.
Tensor kept_for(const Tensor& x) {
  Node* const owner = &TensorAccess::node(x)->owner();
  ScopedGraphWalk walk;
  walk.start({&owner, 1}, [&](const Node& node) { return &node != owner; });
  if (owner->extras == nullptr || !owner->extras->last_good.defined()) return {};
  if (owner->is_materialized() && still_open(owner->buffer->faults()) == nullptr) return {};
  const Tensor& whole = owner->extras->last_good;
  const Node& node = *TensorAccess::node(x);
  Tensor part = laid_out_like(node, whole);
  if (node.layout != nullptr) {
    TensorAccess::node(part)->is_default_float = is_default_float(whole);
    TensorAccess::node(part)->defaulted_at = node.defaulted_at;
  }
  return part;
}

// Replaces the value by its last good one, and returns whether it had one.
bool go_back(Tensor& value) {
  Tensor earlier = kept_for(value);
  if (earlier.defined()) TensorAccess::swap(value, earlier);
  return earlier.defined();
}

bool was_computed(const Tensor& x) {
  Node* const node = TensorAccess::node(x);
  ScopedGraphWalk walk;
  walk.start({&node, 1}, [&](const Node& other) { return &other != node; });
  return !walk.entries().back().is_input && node->evaluations > 0;
}

bool was_computed_and_is_good(const Call& call, const Tensor& x) {
  if (!was_computed(x)) return false;
  try {
    verify_indices(call, {&x, 1});
    return true;
  } catch (const IndexError&) {
    return false;
  } catch (const LinAlgError&) {
    return false;
  }
}

}  // namespace

void verify_indices(const Call& call, std::span<const Tensor> tensors) {
  if (std::ranges::none_of(tensors, is_in_doubt)) return;
  with_public_errors(call, [&] {
    const Findings found = examine(tensors, Doubt::deferred);
    throw_if_failed(found.faults);
    run_checks(call, found.bad);
    run_checks(call, found.undecided);
    // Record that the checks passed, so that later updates do not repeat them.
    if (found.faults != nullptr || !found.undecided.empty()) examine(tensors, Doubt::deferred);
  });
}

void UpdateGuard::choose_last_good(const Call& call, const Tensor& target, const Tensor* value,
                                   Changes changes, std::span<const Tensor> indices) {
  const Node& old = *TensorAccess::node(target);
  Tensors doubtful(indices.begin(), indices.end());
  if (value != nullptr) doubtful.push_back(*value);
  if (old.is_traced || std::ranges::any_of(doubtful, &Tensor::is_traced)) return;
  with_public_errors(call, [&] {
    const Findings found = examine(doubtful, Doubt::unexamined);
    if (old.device == cpu) throw_if_failed(found.faults);
    run_checks(call, found.bad);
  });
  const bool is_formula = (old.form == Form::constant || old.form == Form::scalar) && !old.is_materialized();
  if (changes == Changes::part && old.nbytes() > kMostCopiedBytes && !is_formula)
    verify_indices(call, doubtful);

  // If a read has computed the target and its indices are good, the target itself is the last good value.
  // Otherwise the one that it kept is passed on.
  if (old.is_in_doubt() && !was_computed_and_is_good(call, target)) last_good_ = kept_for(target);
  if (!last_good_.defined() && std::ranges::any_of(doubtful, is_in_doubt)) last_good_ = target;
}

// Only a node that no other thread can see may be changed. One with other references is either the old node,
// after an update of no elements, or is on a tape.
void UpdateGuard::attach(const Tensor& updated) {
  Node& node = *TensorAccess::node(updated);
  if (node.is_in_doubt() && !node.is_traced && node.layout == nullptr && node.has_only_one_handle())
    node.own_extras().last_good = std::move(last_good_);
}

}  // namespace plait::detail

plait::Tensor plait::last_good(Arg x) {
  const detail::Call call{"last_good", x.caller()};
  Tensor value = call.readable(x.tensor());
  while (true) {
    value.eval(call.caller);
    try {
      detail::verify_indices(call, {&value, 1});
      return value;
    } catch (const IndexError&) {
      if (!detail::go_back(value)) throw;
    } catch (const LinAlgError&) {
      if (!detail::go_back(value)) throw;
    }
  }
}
