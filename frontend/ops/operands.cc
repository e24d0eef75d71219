#include "frontend/ops/operands.h"

#include <algorithm>
#include <array>
#include <utility>

#include "frontend/ops/promotion.h"
#include "frontend/ops/term.h"
#include "frontend/record.h"

namespace plait::detail {
namespace {

bool are_compatible(const Call& call, Extent a, Extent b) {
  return same(a, 1) || same(b, 1) || call.agree(a, b);
}

// Of two that are compatible.
Extent covering(Extent a, Extent b) { return same(a, 1) || (!same(b, 1) && b.is_number()) ? b : a; }

// i64[]. A position along an iota is that position, so no primitive is needed for it.
Tensor value_of(const Call& call, Extent named, Device device) {
  const auto counted_to = [&](Extent position) {
    return record_view(record_iota(position + 1, device, call.caller), {}, {.starts = {position}},
                       call.caller);
  };
  if (is_nonnegative(named) == Certainty::always) return counted_to(named);
  const Tensor above = counted_to(max(named, 0));
  const Tensor below = counted_to(max(-named, 0));
  return record_elementwise(ir::Op::sub, i64, {}, {&above, &below}, call.caller);
}

[[gnu::cold]] Tensor filled_with_named(const Call& call, Extent named, DType dtype, const Shape& shape,
                                       Device device) {
  require_fit(call, named, dtype);
  const Tensor value = cast(call, value_of(call, named, device), dtype);
  return shape.empty() ? value : record_view(value, shape, {}, call.caller);
}

// An operand of a half type's op that is applied in f32. Only a number outside the half type's normal range
// skips the rounding to it.
[[gnu::cold]] Tensor widened_from_half(const Call& call, const Operand& operand, DType half, Device device) {
  if (!exceeds_half(operand, half))
    return Term(call, operand, {.dtype = half, .device = device}).cast(f32).tensor();
  const Term number(call, filled_with(call, operand, f32, {}, device));
  if (!OperandAccess::named(operand)) return number.tensor();
  return where(abs(number) > kLargestF16, number, number.cast(half).cast(f32)).tensor();
}

// Accumulates the shape and the device of an op's tensors.
class Broadcaster {
 public:
  Broadcaster(const Call& call, Common& common) : call_(call), common_(common) {}

  void add(const Tensor& x) {
    const Shape& shape = call_.defined(x).shape();
    if (count_ == 0) {
      common_.shape = shape;
      common_.device = x.device();
    } else {
      if (x.device() != common_.device) call_.check_same_device(*seen_.front(), x);
      if (!same(shape, common_.shape)) widen(x);
    }
    seen_.at(count_++) = &x;
  }

 private:
  void widen(const Tensor& x) {
    if (std::optional<Shape> shape = broadcast(call_, common_.shape, x.shape())) {
      common_.shape = *std::move(shape);
      return;
    }
    const Tensor& other = **std::find_if(seen_.begin(), seen_.begin() + count_, [&](const Tensor* seen) {
      return !broadcast(call_, seen->shape(), x.shape());
    });
    call_.fail<ShapeError>("cannot broadcast ", describe(other), " with ", describe(x), ": ",
                           describe_mismatch(call_, other.shape(), x.shape()));
  }

  const Call& call_;
  Common& common_;
  std::array<const Tensor*, 3> seen_{};
  size_t count_ = 0;
};

}  // namespace

std::optional<Shape> broadcast(const Call& call, const Shape& a, const Shape& b) {
  const auto [shorter, longer] = a.size() < b.size() ? std::pair(&a, &b) : std::pair(&b, &a);
  const std::span<const int64_t> inner = words_of(*shorter);
  const auto is_covered = [](int64_t word, int64_t other) { return word == other || word == 1; };
  if (std::ranges::equal(inner, words_of(*longer).last(inner.size()), is_covered)) return *longer;

  ExtentList extents = extents_of(*longer);
  for (std::ptrdiff_t axis = -std::ssize(inner); axis < 0; ++axis) {
    Extent& extent = extents.end()[axis];
    if (!are_compatible(call, extent, shorter->extent(axis))) return std::nullopt;
    extent = covering(extent, shorter->extent(axis));
  }
  return Shape(extents);
}

bool broadcasts_to(const Call& call, const Shape& shape, const Shape& target) {
  if (shape.size() > target.size()) return false;
  for (std::ptrdiff_t axis = -std::ssize(shape); axis < 0; ++axis) {
    if (!same(shape.extent(axis), 1) && !call.agree(shape.extent(axis), target.extent(axis))) return false;
  }
  return true;
}

std::string describe_mismatch(const Call& call, const Shape& a, const Shape& b) {
  int axis = -1;
  while (are_compatible(call, a.extent(axis), b.extent(axis))) --axis;
  const std::string which = axis == -1 ? "the last axes" : absl::StrCat("axes ", axis);
  return absl::StrCat(which, " are ", describe(a.extent(axis)), " and ", describe(b.extent(axis)));
}

Common unify(const Call& call, std::initializer_list<const Operand*> operands, const Tensor* condition) {
  Common common;
  Broadcaster broadcaster(call, common);
  if (condition != nullptr) broadcaster.add(*condition);
  NumberKind numbers = NumberKind::boolean;
  for (const Operand* operand : operands) {
    if (const Tensor* x = operand->tensor()) {
      broadcaster.add(*x);
      common.dtype = promote(call, common.dtype, x->dtype());
    } else {
      numbers = std::max(numbers, kind_of(*operand));
    }
  }
  if (numbers > kind_of(common.dtype)) common.dtype = default_dtype(numbers);
  if (ir::is_half(to_ir(common.dtype)) &&
      std::ranges::any_of(operands, [&](const Operand* each) { return exceeds_half(*each, common.dtype); }))
    common.half = std::exchange(common.dtype, f32);
  return common;
}

Tensor cast(const Call& call, const Tensor& x, DType dtype) {
  if (x.dtype() == dtype) return x;
  call.check_shape(x.shape(), dtype);
  return record_elementwise(ir::Op::cast, dtype, x.shape(), {&x}, call.caller);
}

Tensor filled_with(const Call& call, const Operand& number, DType dtype, const Shape& shape, Device device) {
  const std::optional<Extent> named = OperandAccess::named(number);
  if (!named) return record_scalar(convert_number(call, OperandAccess::number(number), dtype), shape, device);
  return filled_with_named(call, *named, dtype, shape, device);
}

Converted::Converted(const Call& call, const Operand& operand, const Common& common)
    : given_(operand.tensor()) {
  if (common.half) {
    made_ = widened_from_half(call, operand, *common.half, common.device);
  } else if (given_ == nullptr) {
    made_ = filled_with(call, operand, common.dtype, {}, common.device);
  } else if (given_->dtype() != common.dtype) {
    made_ = cast(call, *given_, common.dtype);
  }
}

}  // namespace plait::detail
