#include "frontend/ops/operands.h"

#include <algorithm>
#include <array>
#include <utility>

#include <plait/elementwise.h>
#include <plait/gradients.h>

#include "frontend/engine/recipes.h"
#include "frontend/gradients/backward.h"
#include "frontend/gradients/captures.h"
#include "frontend/gradients/named_rule.h"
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
    if (position.is_number())
      return record_constant({ir::DType::i64, static_cast<uint64_t>(position.value())}, {}, device);
    return record_view(record_iota(position + 1, device, call.caller), {}, {.starts = {position}},
                       call.caller);
  };
  if (is_nonnegative(named) == Certainty::always) return counted_to(named);
  const Tensor above = counted_to(max(named, 0));
  // Spelled so that the difference of the two positions is `named` again: see formula_of.
  const Tensor below = counted_to(max(named, 0) - named);
  return record_elementwise(ir::Op::sub, i64, {}, {&above, &below}, call.caller);
}

[[gnu::cold]] Tensor filled_with_named(const Call& call, Extent named, DType dtype, const Shape& shape,
                                       Device device) {
  require_fit(call, named, dtype);
  const Tensor value = cast(call, value_of(call, named, device), dtype);
  return shape.empty() ? value : record_view(value, shape, {}, call.caller);
}

[[gnu::cold]] Tensor filled_with_complex(const Call& call, const Operand& number, DType dtype,
                                         const Shape& shape, Device device, bool allows_infinity) {
  if (dtype == boolean) return cast(call, filled_with(call, number, c128, shape, device), boolean);
  if (!is_complex(dtype)) call.refuse_complex("a complex one");
  const auto part = [&](const Operand& each) {
    return Term(call, filled_with(call, each, part_dtype(dtype), shape, device, allows_infinity));
  };
  const auto [re, im] = OperandAccess::parts(number);
  return make_complex(part(re), part(im)).tensor();
}

// An operand of a half type's op that is applied in f32. Only a number outside the half type's normal range
// skips the rounding to it.
[[gnu::cold]] Tensor widened_from_half(const Call& call, const Operand& operand, const Common& common) {
  const DType half = common.promoted();
  const Device device = common.device;
  if (!exceeds_half(operand, half))
    return Term(call, operand, {.dtype = half, .device = device}).cast(f32).tensor();
  const Term number(call, filled_with(call, operand, f32, {}, device, common.allows_infinity));
  if (!OperandAccess::named(operand)) return number.tensor();
  const double largest = ir::Literal::largest_finite(to_ir(half)).to_double();
  return where(abs(number) > largest, number, number.cast(half).cast(f32)).tensor();
}

// The value comes from the recipe, and the gradient goes back through the f32 ops that made x.
std::optional<Tensor> in_f64(const Call& call, const Tensor& x) {
  std::optional<Tensor> wide = recomputed_in_f64(call, x);
  if (!wide) return wide;
  if (TensorAccess::node(x)->follows_a_comparison) {
    const auto is_finite = [&](const Term& y) { return Term(call, isfinite({y.tensor(), call.caller})); };
    const Term doubles(call, *wide), floats(call, stop_gradient({x, call.caller}));
    const Term is_lost = is_finite(floats) & is_finite(doubles).apply(ir::Op::bit_not);
    wide = where(is_lost, floats.cast(doubles.dtype()), doubles).tensor();
  }
  Tensor result = record_copy(*wide, call.caller);
  Captures::note(result, std::array{TensorAccess::node(x)});
  note_rule(kPassThroughRule, {&x}, result);
  return result;
}

// "f32[3], which took the default float at model.cc:41"
std::string describe_default(const Tensor& x) {
  const Caller origin = TensorAccess::node(x)->defaulted_at;
  return absl::StrCat(describe(x), ", which took the default float",
                      origin.line() == 0 ? "" : " at " + describe(origin));
}

std::string remedy_for(const Tensor& x) {
  return absl::StrCat(": give it the dtype ", is_complex(x.dtype()) ? "c128" : "f64",
                      " where it is made, or call set_default_float. To accept the rounding, use astype");
}

// Accumulates the shape and the device of an op's tensors.
class Broadcaster {
 public:
  Broadcaster(const Call& call, Common& common) : call_(call), common_(common) {}

  void add(const Tensor& x) {
    const Shape& shape = shape_of(call_.defined(x));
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
    if (std::optional<Shape> shape = broadcast(call_, common_.shape, shape_of(x))) {
      common_.shape = *std::move(shape);
      return;
    }
    const Tensor& other = **std::find_if(seen_.begin(), seen_.begin() + count_, [&](const Tensor* seen) {
      return !broadcast(call_, seen->shape(), shape_of(x));
    });
    call_.fail<ShapeError>("cannot broadcast ", describe(other), " with ", describe(x), ": ",
                           describe_mismatch(call_, other.shape(), shape_of(x)));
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
  if (numbers > kind_of(common.dtype))
    common.dtype = is_float(common.dtype) ? complex_dtype(common.dtype) : default_dtype(numbers);
  if (ir::is_narrow_float(to_ir(common.dtype)) &&
      std::ranges::any_of(operands, [&](const Operand* each) { return exceeds_half(*each, common.dtype); }))
    common.half = std::exchange(common.dtype, f32);
  return common;
}

Tensor cast(const Call& call, const Tensor& x, DType dtype) {
  if (x.dtype() == dtype) return x;
  call.check_shape(shape_of(x), dtype);
  if (dtype != boolean && !is_complex(dtype)) call.real(x);
  Tensor result = record_elementwise(ir::Op::cast, dtype, shape_of(x), {&x}, call.caller);
  if (is_default_float(x) && kind_of(dtype) == NumberKind::integer) note_integers_of(x);
  if (is_inexact(x.dtype())) return result;
  return defaulted(std::move(result), call.caller);
}

Tensor promoted(const Call& call, const Tensor& x, DType dtype) {
  if (part_dtype(dtype) == f32 && part_dtype(x.dtype()) == f64)
    return defaulted(cast(call, x, dtype), Caller());
  if (part_dtype(dtype) != f64 || !is_default_float(x) || same(element_count(shape_of(x)), 0))
    return cast(call, x, dtype);
  call.check_shape(shape_of(x), dtype);
  std::optional<Tensor> wide = in_f64(call, x);
  if (wide) return cast(call, *wide, dtype);
  call.fail<DTypeError>("f64 meets ", describe_default(x),
                        " and has come too far in f32 to be computed again in f64", remedy_for(x));
}

Tensor cast_as_asked(const Call& call, const Tensor& x, DType dtype) {
  if (part_dtype(dtype) == f64 && is_default_float(x)) {
    call.check_shape(shape_of(x), dtype);
    if (std::optional<Tensor> wide = in_f64(call, x)) return cast(call, *wide, dtype);
  }
  return asked_for(cast(call, x, dtype), call.caller);
}

void check_assignment(const Call& call, const Tensor& target, DType value) {
  if (part_dtype(value) == f64 && is_default_float(target))
    call.fail<DTypeError>("f64 would be rounded into ", describe_default(target), remedy_for(target));
}

Tensor filled_with(const Call& call, const Operand& number, DType dtype, const Shape& shape, Device device,
                   bool allows_infinity) {
  if (const std::optional<Extent> named = OperandAccess::named(number))
    return filled_with_named(call, *named, dtype, shape, device);
  if (OperandAccess::number_dtype(number) == c128) [[unlikely]]
    return filled_with_complex(call, number, dtype, shape, device, allows_infinity);
  const ir::Literal exact =
      is_inexact(dtype) ? OperandAccess::number(number) : number_of_64_bits(call, number);
  if (overflows_f32(exact) && part_dtype(dtype) != f64 && is_inexact(dtype) && !allows_infinity) [[unlikely]]
    refuse_f32_overflow(call, exact);
  const ir::Literal rounded = convert_number(call, exact, dtype);
  if (part_dtype(dtype) == f32)
    return record_default_float(rounded, exact, Passing::at_launch, shape, device);
  return record_scalar(rounded, shape, device);
}

Converted::Converted(const Call& call, const Operand& operand, const Common& common)
    : given_(operand.tensor()) {
  if (common.half) {
    made_ = widened_from_half(call, operand, common);
  } else if (given_ == nullptr) {
    made_ = filled_with(call, operand, common.dtype, {}, common.device, common.allows_infinity);
  } else if (given_->dtype() != common.dtype) {
    made_ = promoted(call, *given_, common.dtype);
  }
}

}  // namespace plait::detail
