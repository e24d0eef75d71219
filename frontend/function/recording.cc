#include "frontend/function/recording.h"

#include "frontend/extents.h"
#include "frontend/record.h"

namespace plait::detail {

void FunctionRecording::share(const Tensor& constant) {
  shared_.insert(&*TensorAccess::node(constant)->owner().buffer);
}

Extent FunctionRecording::measure(const Call& call, const Tensor& count) {
  size_t number = 0;
  for (const FunctionRecording* each = this; each != nullptr; each = each->outer_)
    number += each->measured_.size();
  const Extent extent = measured_size(call.op, number);
  measured_.push_back({expression_of(extent).as_size().value(),
                       record_elementwise(ir::Op::measure, i64, {}, {&count}, call.caller)});
  return extent;
}

void FunctionRecording::note_size_of_element(const Tensor& x, int64_t position, Extent size) {
  element_sizes_.try_emplace({TensorAccess::node(x), position}, x, size);
}

std::optional<Extent> FunctionRecording::size_of_element(const Node& node, int64_t position) const {
  const auto found = element_sizes_.find({&node, position});
  return found == element_sizes_.end() ? none : std::optional(found->second.second);
}

Extent measured_extent(const Call& call, const Tensor& count) {
  if (!TensorAccess::node(count)->is_traced) {
    const auto value = count.item<int64_t>(call.caller);
    if (value < 0 || value > ir::kMaxMagnitude) call.fail<ShapeError>(value, " cannot be an extent");
    return value;
  }
  FunctionRecording* const recording = FunctionRecording::current();
  if (Trace::current() == nullptr) call.readable(count);
  if (recording == nullptr || &recording->trace() != Trace::current()) {
    call.fail<Error>(
        "the shape of the result depends on the elements of a traced tensor, and inside a loop, a branch, "
        "vmap "
        "or remat no shape may: use where, or move this outside");
  }
  return recording->measure(call, count);
}

}  // namespace plait::detail
