#include "frontend/ops/indexing.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include <plait/indexing.h>

#include "frontend/engine/update_guard.h"
#include "frontend/function/recording.h"
#include "frontend/ops/nonzero.h"
#include "frontend/ops/selection.h"
#include "frontend/ops/term.h"
#include "frontend/regions/counter.h"
#include "ir/overloaded.h"

namespace plait {

struct detail::IndexAccess {
  static const auto& entry(const Index& index) { return index.entry_; }
  static Caller caller(const Index& index) { return index.caller_; }
};

namespace {

using detail::Call, detail::IndexAccess, detail::describe, detail::Positions, detail::Selection,
    detail::ViewBuilder;
using Indices = std::span<const Index>;
using Held = std::shared_ptr<const Tensor>;

template <class Entry>
bool is_a(const Index& index) {
  return std::holds_alternative<Entry>(IndexAccess::entry(index));
}

// Null if it is no tensor.
const Tensor* tensor_in(const Index& index) {
  const Held* held = std::get_if<Held>(&IndexAccess::entry(index));
  return held == nullptr ? nullptr : held->get();
}

// The axes of the source that it names. An ellipsis names none.
int axes_of(const Call& call, const Index& index) {
  const Tensor* tensor = tensor_in(index);
  if (tensor == nullptr) return is_a<Extent>(index) || is_a<Slice>(index) ? 1 : 0;
  return call.defined(*tensor).dtype() == boolean ? tensor->ndim() : 1;
}

// The number of axes that an ellipsis stands for.
int count_unindexed_axes(const Call& call, const Tensor& x, Indices indices) {
  if (std::ranges::count_if(indices, is_a<Ellipsis>) > 1)
    call.fail<IndexError>("there is more than one ellipsis");
  int64_t indexed = 0;
  for (const Index& index : indices) indexed += axes_of(call, index);
  if (indexed > call.defined(x).ndim())
    call.fail<IndexError>(indexed, " indices are too many for ", describe(x));
  return x.ndim() - static_cast<int>(indexed);
}

Extent resolve_position(const Call& call, const Tensor& x, int axis, Extent position) {
  const auto complaint = [&] {
    return absl::StrCat(describe(position), " is out of range for axis ", axis, " of ", describe(x));
  };
  const Extent extent = detail::shape_of(x).extent(axis);
  const Extent resolved = detail::from_start(position, extent);
  call.require<IndexError>(resolved, complaint);
  call.require<IndexError>(extent - 1 - resolved, complaint);
  return resolved;
}

// Adds the axes that the indices give. `on_tensor(index, axis)` is told of each tensor, and its first axis of
// x.
template <class OnTensor>
void build_view(const Call& call, const Tensor& x, Indices indices, ViewBuilder& view, OnTensor on_tensor) {
  const int unindexed = count_unindexed_axes(call, x, indices);
  int axis = 0;
  for (const Index& index : indices) {
    std::visit(ir::Overloaded{
                   [&](Extent position) { view.start_at(axis, resolve_position(call, x, axis, position)); },
                   [&](const Slice& slice) { view.slice(axis, slice); },
                   [&](NewAxis) { view.broadcast(1); },
                   [&](Ellipsis) { view.keep(axis, axis + unindexed); },
                   [&](const Held& tensor) { on_tensor(*tensor, axis); },
               },
               IndexAccess::entry(index));
    axis += is_a<Ellipsis>(index) ? unindexed : axes_of(call, index);
  }
  view.keep(axis, x.ndim());
}

// No index is a tensor.
ViewBuilder basic_view(const Call& call, const Tensor& x, Indices indices) {
  ViewBuilder view(call, x);
  build_view(call, x, indices, view, [](const Tensor& /*index*/, int /*axis*/) {});
  return view;
}

// As in NumPy, a mask's axis of extent 0 fits any axis.
void check_mask(const Call& call, const Tensor& x, int first_axis, const Tensor& mask) {
  call.check_same_device(x, mask);
  for (int axis = 0; axis < mask.ndim(); ++axis) {
    const Extent extent = mask.shape().extent(axis);
    if (detail::same(extent, 0) || call.agree(extent, x.shape().extent(first_axis + axis))) continue;
    call.fail<IndexError>("the mask ", describe(mask), " does not fit axis ", first_axis + axis, " of ",
                          describe(x));
  }
}

// What the tensors among some indices choose, and the shape that they broadcast to.
struct Choice {
  std::vector<Positions> positions;
  Shape shape;

  void widen(const Call& call, const Shape& other) {
    std::optional<Shape> both = broadcast(call, shape, other);
    if (!both)
      call.fail<IndexError>("cannot broadcast indices of shapes ", describe(shape), " and ", describe(other));
    shape = *std::move(both);
  }

  void add(const Call& call, const Tensor& x, const Tensor& index, int axis) {
    if (index.dtype() != boolean) {
      positions.push_back({checked_indices(call, index, x, axis), axis, 0});
      return widen(call, index.shape());
    }
    check_mask(call, x, axis, index);
    // A mask of rank 0 names no axis, and adds one of extent 1 or 0.
    const Call as_mask{"mask", call.caller};
    if (index.ndim() == 0) return widen(call, {measured_extent(as_mask, cast(call, index, i64))});
    for (Tensor& along_axis : positions_of_nonzero(as_mask, index))
      positions.push_back({std::move(along_axis), axis++, 0});
    widen(call, positions.back().indices.shape());
  }
};

// Beside a tensor an integer counts as one. If they all stand together their axes go there, and else first.
bool tensors_stand_together(Indices indices) {
  const auto counts = [](const Index& index) { return is_a<Held>(index) || is_a<Extent>(index); };
  const auto first = std::ranges::find_if(indices, counts);
  return std::none_of(std::find_if_not(first, indices.end(), counts), indices.end(), counts);
}

Selection select(const Call& call, const Tensor& x, Indices indices) {
  Choice choice;
  ViewBuilder others(call, x);
  build_view(call, x, indices, others,
             [&](const Tensor& index, int axis) { choice.add(call, x, index, axis); });

  ViewBuilder view(call, x);
  bool is_placed = false;
  const auto place = [&] {
    if (std::exchange(is_placed, true)) return;
    for (const Extent extent : detail::extents_of(choice.shape)) view.broadcast(extent);
    for (Positions& each : choice.positions) each.end_axis = view.rank();
  };
  if (!tensors_stand_together(indices)) place();
  build_view(call, x, indices, view, [&](const Tensor& /*index*/, int /*axis*/) { place(); });
  return {call, view, choice.positions};
}

// Where the only tensor is a mask, and the value is the same for all that it selects, nothing depends on how
// many those are. Returns whether that is so.
bool set_through_mask(const Call& call, Tensor& x, Indices indices, const Operand& value) {
  if (std::ranges::count_if(indices, is_a<Held>) != 1) return false;
  const Tensor& mask = call.defined(*tensor_in(*std::ranges::find_if(indices, is_a<Held>)));
  if (mask.dtype() != boolean) return false;
  ViewBuilder region(call, x);
  int end_axis = 0;
  build_view(call, x, indices, region, [&](const Tensor& /*mask*/, int axis) {
    check_mask(call, x, axis, mask);
    region.keep(axis, axis + mask.ndim());
    end_axis = region.rank();
  });
  const Shape shape = region.shape();
  const detail::ExtentList extents = detail::extents_of(shape);
  const Shape trailing(detail::ExtentList(extents.begin() + end_axis, extents.end()));
  if (const Tensor* given = value.tensor()) {
    const std::span<const int64_t> words = detail::words_of(detail::shape_of(call.defined(*given)));
    const size_t leading = words.size() - std::min(words.size(), trailing.size());
    if (std::cmp_not_equal(std::ranges::count(words.first(leading), 1), leading)) return false;
  }
  const detail::Term chosen(call, value_for(call, x, trailing, value));
  if (detail::same(detail::element_count(mask.shape()), 0)) return true;
  const detail::Term is_chosen(call, spread(call, mask, end_axis, shape));
  if (indices.size() > 1) {
    update_region(call, x, region.view(), where(is_chosen, chosen, {call, region.finish()}).tensor());
    return true;
  }
  detail::UpdateGuard guard(call, x, &chosen.tensor(), detail::UpdateGuard::Changes::all, {&mask, 1});
  Tensor merged = where(is_chosen, chosen, {call, region.finish()}).tensor();
  guard.protect(merged);
  x = std::move(merged);
  return true;
}

}  // namespace

namespace {

// A loop's counter is a tensor. Where it is certain to be in range, it can be a position like any other.
std::vector<Index> with_counters_as_positions(const Call& call, const Tensor& x, Indices indices) {
  std::vector<Index> replaced(indices.begin(), indices.end());
  const int unindexed = count_unindexed_axes(call, x, indices);
  int axis = 0;
  for (Index& index : replaced) {
    const int own = std::exchange(axis, axis + (is_a<Ellipsis>(index) ? unindexed : axes_of(call, index)));
    const Tensor* tensor = tensor_in(index);
    if (tensor == nullptr || tensor->dtype() != i64) continue;
    if (const std::optional<Extent> position = detail::position_within(*tensor, x.extent(own)))
      index = Index(*position, IndexAccess::caller(index));
  }
  return replaced;
}

}  // namespace

Index::Index(const Tensor& tensor, Caller caller)
    : entry_(std::make_shared<const Tensor>(tensor)), caller_(caller) {}

Tensor Tensor::operator[](const Index& index) const { return (*this)[std::span(&index, 1)]; }

Tensor Tensor::operator[](std::initializer_list<Index> indices) const {
  return (*this)[std::span(indices.begin(), indices.size())];
}

Tensor Tensor::operator[](std::span<const Index> indices) const {
  const Call call{"index", indices.empty() ? Caller() : IndexAccess::caller(indices.front())};
  if (std::ranges::none_of(indices, is_a<Held>)) return basic_view(call, *this, indices).finish();
  const std::vector<Index> plain = with_counters_as_positions(call, *this, indices);
  return detail::has_tensors(plain) ? select(call, *this, plain).gather(*this)
                                    : basic_view(call, *this, plain).finish();
}

bool detail::has_tensors(std::span<const Index> indices) { return std::ranges::any_of(indices, is_a<Held>); }

void detail::set_indexed(const Call& call, Tensor& x, std::span<const Index> indices, const Operand& value) {
  std::vector<Index> plain;
  if (has_tensors(indices)) indices = plain = with_counters_as_positions(call, x, indices);
  if (!has_tensors(indices)) {
    const ViewBuilder region = basic_view(call, x, indices);
    update_region(call, x, region.view(), value_for(call, x, region.shape(), value));
  } else if (!set_through_mask(call, x, indices, value)) {
    const Selection selection = select(call, x, indices);
    const Tensor values = value_for(call, x, selection.shape(), value);
    if (x.device() == cpu) verify_indices(call, selection.indices());
    UpdateGuard guard(call, x, &values, UpdateGuard::Changes::part, selection.indices());
    selection.scatter(ir::Op::scatter, x, values);
    guard.protect(x);
  }
}

}  // namespace plait
