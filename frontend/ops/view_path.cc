// Views that are replayed on their base, for bindings whose views alias it.
#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include <vector>

#include <plait/binding.h>
#include <plait/creation.h>
#include <plait/views.h>

#include "frontend/engine/node.h"
#include "frontend/engine/recipes.h"
#include "frontend/errors.h"
#include "frontend/gradients/captures.h"
#include "frontend/ops/indexing.h"
#include "frontend/ops/promotion.h"
#include "frontend/ops/selection.h"
#include "frontend/ops/term.h"
#include "frontend/record.h"
#include "ir/graph/program.h"

namespace plait::detail {
namespace {

struct PathStep {
  Shape shape;
  std::optional<AffineView> view;   // none for a reshape
  std::optional<ir::Op> part = {};  // If it is real or imag, the step takes that of each complex number.
};
using PathSteps = std::span<const PathStep>;

// A step that overflows is along an axis that has one element.
int64_t multiply_steps(int64_t a, int64_t b) {
  int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? 1
                                                : std::clamp(product, -ir::kMaxMagnitude, ir::kMaxMagnitude);
}

// `second` is a view, with that shape, of what `first` gives.
AffineView compose(const AffineView& first, const AffineView& second, const Shape& shape) {
  AffineView both{.starts = first.starts};
  for (const AffineView::AxisMapping& mapping : first.mappings)
    both.starts[mapping.source_axis] =
        both.starts[mapping.source_axis] + second.starts[mapping.axis] * mapping.step;
  for (const AffineView::AxisMapping& outer : second.mappings) {
    for (const AffineView::AxisMapping& inner : first.mappings) {
      if (inner.axis != outer.source_axis) continue;
      const int64_t step = same(shape.extent(outer.axis), 1) ? 1 : multiply_steps(outer.step, inner.step);
      both.mappings.push_back({outer.axis, inner.source_axis, step});
    }
  }
  return both;
}

void append_step(std::vector<PathStep>& steps, PathStep next) {
  // The part stays last, so that a write rebuilds only the numbers that it changes.
  if (!steps.empty() && steps.back().part) {
    PathStep last{next.shape, std::nullopt, steps.back().part};
    steps.pop_back();
    append_step(steps, std::move(next));
    return steps.push_back(std::move(last));
  }
  if (!steps.empty() && !next.part && steps.back().view.has_value() == next.view.has_value()) {
    const std::optional<AffineView> earlier = std::move(steps.back().view);
    if (earlier && next.view) next.view = compose(*earlier, *next.view, next.shape);
    steps.pop_back();
  }
  steps.push_back(std::move(next));
}

Tensor apply_step(const PathStep& step, const Tensor& x, Caller caller) {
  if (step.view) return record_view(x, step.shape, *step.view, caller);
  if (step.part) return Term({"view", caller}, x).apply(*step.part).tensor();
  // Undoing the reshape that the last write left keeps a run of writes one chain of updates.
  Node& node = *TensorAccess::node(x);
  const bool is_reshaped = !node.is_traced && node.tape.load(std::memory_order_relaxed) == 0 &&
                           is_packed(x) && node.is_default_float == node.owner().is_default_float;
  if (is_reshaped && node.owner().layout == nullptr && same(node.owner().shape, step.shape))
    return TensorAccess::handle_to(&node.owner());
  return record_reshape(x, step.shape, caller);
}

// Gives `change` what the steps lead to, and carries its new value back to the base.
void change_through(const Call& call, PathSteps steps, Tensor& base,
                    absl::FunctionRef<void(Tensor&)> change) {
  if (steps.empty()) return change(base);
  Tensor part = apply_step(steps.front(), base, call.caller);
  change_through(call, steps.subspan(1), part, change);
  if (const std::optional<AffineView>& view = steps.front().view)
    return update_region(call, base, *view, part);
  const auto with_part = [&](ir::Op which) {
    const Term z(call, base), changed(call, part);
    return which == ir::Op::real ? make_complex(changed, imag(z)) : make_complex(real(z), changed);
  };
  Tensor whole = steps.front().part
                     ? with_part(*steps.front().part).tensor()
                     : record_reshape(contiguous({part, call.caller}), base.shape(), call.caller);
  TensorAccess::swap(base, whole);
}

ExtentList dense_strides(const Shape& shape) {
  ExtentList strides(shape.size(), 1);
  for (auto axis = std::ssize(shape) - 1; axis > 0; --axis)
    strides[axis - 1] = strides[axis] * shape.extent(axis);
  return strides;
}

// As reshaped_strides, for extents that may be named. Runs of axes that could be merged must end together
// with the new axes.
std::optional<ExtentList> restrided(const Shape& from, const ExtentList& strides, const Shape& to) {
  std::vector<std::pair<Extent, Extent>> runs;  // lengths and strides, innermost first
  for (auto axis = std::ssize(from); axis-- > 0;) {
    if (same(from.extent(axis), 1)) continue;
    if (!runs.empty() && same(strides[axis], runs.back().first * runs.back().second)) {
      runs.back().first = runs.back().first * from.extent(axis);
    } else {
      runs.emplace_back(from.extent(axis), strides[axis]);
    }
  }
  if (runs.empty()) return dense_strides(to);
  ExtentList result(to.size(), 0);
  size_t run = 0;
  Extent covered = 1;
  for (auto axis = std::ssize(to); axis-- > 0;) {
    if (run + 1 < runs.size() && same(covered, runs[run].first)) {
      ++run;
      covered = 1;
    }
    result[axis] = covered * runs[run].second;
    covered = covered * to.extent(axis);
  }
  return run + 1 == runs.size() ? std::optional(result) : std::nullopt;
}

}  // namespace

struct ViewPath::Steps {
  DType dtype;
  Device device;
  Shape base;
  std::vector<PathStep> all;  // Views and reshapes take turns. A part may end them.

  const Shape& shape() const { return all.empty() ? base : all.back().shape; }
  DType result_dtype() const { return !all.empty() && all.back().part ? part_dtype(dtype) : dtype; }
  bool is_empty() const { return same(element_count(shape()), 0); }
};

ViewPath::ViewPath(const Tensor& base)
    : steps_(std::make_shared<const Steps>(Steps{base.dtype(), base.device(), base.shape(), {}})) {}

// The views of a pending value are ops, whose nodes tell what they do.
ViewPath ViewPath::then(const View& view) const {
  const Tensor probe = record_constant({to_ir(steps_->result_dtype()), 0}, steps_->shape(), steps_->device);
  const Tensor result = view(probe);
  auto longer = std::make_shared<Steps>(*steps_);
  std::vector<PathStep> added;
  const Node* node = TensorAccess::node(result);
  for (; node->form == Form::affine || node->form == Form::reshape || takes_a_part(node->op);
       node = node->operands.front()) {
    PathStep& step = added.emplace_back(PathStep{node->shape, std::nullopt});
    if (takes_a_part(node->op)) step.part = node->op;
    if (node->form == Form::affine)
      step.view = std::get<std::unique_ptr<const Affine>>(node->attributes)->view;
  }
  if (node == TensorAccess::node(probe)) {
    for (; !added.empty(); added.pop_back()) append_step(longer->all, std::move(added.back()));
  } else {  // there are no elements
    AffineView nowhere;
    nowhere.starts.resize(longer->base.size(), 0);
    longer->all = {{result.shape(), nowhere}};
    if (result.dtype() != longer->dtype) longer->all.push_back({result.shape(), std::nullopt, ir::Op::real});
  }
  ViewPath path = *this;
  path.steps_ = std::move(longer);
  return path;
}

Tensor ViewPath::replay(const Tensor& base, Caller caller) const {
  Tensor x = base;
  for (const PathStep& step : steps_->all) {
    Tensor next = apply_step(step, x, caller);
    TensorAccess::swap(x, next);
  }
  return x;
}

void ViewPath::set(Tensor& base, std::span<const Index> indices, Operand value) const {
  const Call call{"set", value.caller()};
  const ViewPath region = has_tensors(indices) ? *this : then([&](const Tensor& x) { return x[indices]; });
  const PathSteps steps = region.steps_->all;
  if (has_tensors(indices)) {
    change_through(call, steps, base, [&](Tensor& part) { set_indexed(call, part, indices, value); });
    return;
  }
  const bool is_part = steps_->result_dtype() != steps_->dtype;
  const Tensor values =
      value_for(call, is_part ? replay(base, call.caller) : base, region.steps_->shape(), value);
  region.replace(base, values, call.caller);
}

void ViewPath::replace(Tensor& base, const Tensor& changed, Caller caller) const {
  if (steps_->is_empty()) return;
  const Call call{"set", caller};
  const PathSteps steps = steps_->all;
  const bool ends_in_view = !steps.empty() && steps.back().view;
  change_through(call, steps.first(steps.size() - (ends_in_view ? 1 : 0)), base, [&](Tensor& whole) {
    if (ends_in_view) return update_region(call, whole, *steps.back().view, changed);
    Tensor same_elements = changed;
    TensorAccess::swap(whole, same_elements);
  });
}

bool ViewPath::is_strided() const {
  if (steps_->is_empty()) return true;
  const Shape* shape = &steps_->base;
  std::optional<ExtentList> strides = dense_strides(*shape);
  for (const PathStep& step : steps_->all) {
    if (!strides) break;
    if (step.view) {
      ExtentList next(step.shape.size(), 0);
      for (const AffineView::AxisMapping& mapping : step.view->mappings) {
        if (!same(step.shape.extent(mapping.axis), 1))
          next[mapping.axis] = next[mapping.axis] + (*strides)[mapping.source_axis] * mapping.step;
      }
      strides = next;
    } else if (!step.part) {
      strides = restrided(*shape, *strides, step.shape);
    }
    shape = &step.shape;
  }
  return strides.has_value();
}

bool ViewPath::operator==(const ViewPath& other) const {
  const auto same_mapping = [](const AffineView::AxisMapping& a, const AffineView::AxisMapping& b) {
    return a.axis == b.axis && a.source_axis == b.source_axis && a.step == b.step;
  };
  const auto same_start = [](Extent a, Extent b) { return same(a, b); };
  return std::ranges::equal(steps_->all, other.steps_->all, [&](const PathStep& a, const PathStep& b) {
    if (a.part != b.part) return false;
    if (!same(a.shape, b.shape) || !a.view || !b.view) return same(a.shape, b.shape) && !a.view && !b.view;
    return std::ranges::equal(a.view->starts, b.view->starts, same_start) &&
           std::ranges::equal(a.view->mappings, b.view->mappings, same_mapping);
  });
}

Tensor snapshot(Arg element) {
  const Node& node = *TensorAccess::node(element.tensor());
  if (node.layout == nullptr) return element.tensor();
  const bool is_plain = node.is_materialized() && node.device == cpu && node.owner().extras == nullptr &&
                        node.owner().buffer->faults() == nullptr && !element.tensor().is_differentiated();
  if (!is_plain) return record_copy(element.tensor(), element.caller());
  Tensor own = from_bytes({node.address(), node.nbytes()}, node.shape, node.dtype, element.caller());
  Captures::note(own, std::array{TensorAccess::node(element.tensor())});
  return node.is_default_float ? defaulted(std::move(own), node.defaulted_at) : own;
}

}  // namespace plait::detail
