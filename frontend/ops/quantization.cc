#include <limits>

#include <plait/quantization.h>
#include <plait/views.h>

#include "frontend/engine/laziness/policy.h"
#include "frontend/gradients/named_rule.h"
#include "frontend/ops/bit_fields.h"
#include "frontend/ops/promotion.h"

namespace plait {
namespace {

using detail::Term, detail::describe;

constexpr int kNibbleBias = 8;

// How an axis is divided into groups. A grouped term has the axes [groups, group] in its place.
class Groups {
 public:
  // `x` has this many elements in each of its own along the axis.
  Groups(const Term& x, const QuantizationOptions& options, int elements_each = 1)
      : extents_(detail::extents_of(x.shape())), axis_(x.call().axis(x.tensor(), options.axis)) {
    const detail::Call& call = x.call();
    if (options.bits != 8 && options.bits != 4) call.fail<Error>("bits must be 8 or 4, not ", options.bits);
    length_ = call.multiply(extents_[axis_], elements_each);
    if (options.group) {
      const auto complaint = [&] {
        return absl::StrCat("groups of ", *options.group, " do not divide the ", describe(length_),
                            " elements along axis ", axis_, " of ", describe(x.tensor()));
      };
      if (*options.group < 1) call.fail<ShapeError>(complaint());
      call.require<ShapeError>(0 - detail::modulo(length_, *options.group), complaint);
      size_ = *options.group;
      count_ = length_ / *options.group;
    } else if (detail::same(length_, 0)) {  // A group is never empty, so there is none.
      size_ = 2;
      count_ = 0;
    } else {
      size_ = length_;
      count_ = 1;
    }
    if (options.bits == 4) {
      call.require<ShapeError>(0 - detail::modulo(size_, 2), [&] {
        return absl::StrCat("two codes of 4 bits share a byte, so a group cannot have ", describe(size_));
      });
    }
  }

  int inner_axis() const { return axis_ + 1; }
  Extent length() const { return length_; }
  Extent count() const { return count_; }
  Extent size() const { return size_; }

  // The tensor's shape, with these extents in place of the axis.
  Shape with(std::initializer_list<Extent> parts) const {
    detail::ExtentList extents = extents_;
    extents.insert(extents.erase(extents.begin() + axis_), parts);
    return Shape(extents);
  }
  Term split(const Term& x) const { return x.reshape(with({count_, size_})); }
  Term reduce(const Term& grouped, ir::Combiner combiner) const {
    return grouped.reduce(combiner, ir::VariableSet::of(inner_axis()), keepdims);
  }
  // 0, 1, 2, ... along each group.
  Term positions(const Term& grouped) const {
    detail::ExtentList extents(extents_.size() - axis_, 1);
    extents.front() = size_;
    return Term::iota(grouped.call(), size_, grouped.tensor().device()).reshape(Shape(extents));
  }

 private:
  detail::ExtentList extents_;
  int axis_;
  Extent length_ = 0;
  Extent count_ = 0;
  Extent size_ = 0;
};

// Both are grouped. The codes are i8, and are not packed.
struct GroupedCodes {
  Term codes;
  Term scales;
};

// The reciprocal of a subnormal scale may overflow, so such a group gets the codes of zeros.
Term reciprocal_or_zero(const Term& scale) {
  return where(abs(scale) < std::numeric_limits<float>::min(), scale.constant(0), 1 / scale);
}

// The largest magnitude becomes 127, and ties round away from zero.
GroupedCodes codes_of_8_bits(const Term& x, const Groups& groups) {
  const Term largest = groups.reduce(abs(x), ir::Combiner::max);
  const Term scale = largest / largest.constant(127);
  const Term exact = x * reciprocal_or_zero(scale);
  // With 0.5 itself, the sum for the float below 0.5 would round up to 1.
  const Term nearly_half = x.constant(0x1.fffffep-2).apply(ir::Op::copysign, exact);
  return {(exact + nearly_half).cast(i8), scale};
}

// The first element of the largest magnitude becomes -8, so that the code which has no opposite is used. Ties
// round upwards.
GroupedCodes codes_of_4_bits(const Term& x, const Groups& groups) {
  const Term is_extreme = groups.positions(x) == groups.reduce(abs(x), ir::Combiner::argmax);
  const Term lowest = x.constant(-std::numeric_limits<double>::infinity());
  const Term scale = groups.reduce(where(is_extreme, x, lowest), ir::Combiner::max) * (-1.0 / kNibbleBias);
  const Term biased = (x * reciprocal_or_zero(scale) + (kNibbleBias + 0.5)).cast(u8);
  return {unbiased(biased.apply(ir::Op::minimum, biased.constant(15)), kNibbleBias), scale};
}

GroupedCodes quantize_groups(const Term& x, const Groups& groups, int bits, DType scale_dtype) {
  if (!detail::is_float(x.dtype())) x.call().fail<DTypeError>("it takes floats, not ", describe(x.tensor()));
  x.call().check_dtype(scale_dtype);
  if (scale_dtype != f16 && scale_dtype != bf16 && scale_dtype != f32)
    x.call().fail<DTypeError>("the scales must be f16, bf16 or f32, not ", describe(scale_dtype));
  const Term grouped = groups.split({x.call(), astype({x.tensor(), x.call().caller}, f32)});
  const auto [codes, exact] = bits == 8 ? codes_of_8_bits(grouped, groups) : codes_of_4_bits(grouped, groups);
  const Term scales = exact.cast(scale_dtype);
  const Term is_finite = abs(scales.cast(f32)) < std::numeric_limits<double>::infinity();
  return {codes, where(is_finite, scales, scales.constant(std::numeric_limits<double>::quiet_NaN()))};
}

Tensor scale_codes(const GroupedCodes& grouped, const Groups& groups) {
  return (grouped.codes.cast(f32) * grouped.scales.cast(f32))
      .reshape(groups.with({groups.length()}))
      .tensor();
}

Term pack_nibbles(const Term& codes, const Groups& groups) {
  const Term biased = (codes + kNibbleBias).cast(u8);
  const Extent half = groups.size() / 2;
  const auto part = [&](Extent start) {
    return Term(codes.call(),
                narrow({biased.tensor(), codes.call().caller}, groups.inner_axis(), start, half));
  };
  return (part(0) | shifted_left(part(half), 4)).reshape(groups.with({groups.count() * half}));
}

Term unpack_nibbles(const Term& packed, const Groups& groups) {
  const Term bytes = packed.reshape(groups.with({groups.count(), groups.size() / 2}));
  return unbiased(groups.split(bit_fields(bytes, 4, groups.inner_axis())), kNibbleBias);
}

}  // namespace

Quantized quantize(Arg x, const QuantizationOptions& options, DType scale_dtype) {
  const Term input("quantize", x);
  const Groups groups(input, options);
  const auto [codes, scales] = quantize_groups(input, groups, options.bits, scale_dtype);
  return {(options.bits == 4 ? pack_nibbles(codes, groups) : codes.reshape(input.shape())).tensor(),
          scales.reshape(groups.with({groups.count()})).tensor()};
}

Tensor dequantize(Arg codes, const Tensor& scales, const QuantizationOptions& options) {
  const Term packed("dequantize", codes);
  const detail::Call& call = packed.call();
  call.check_same_device(packed.tensor(), call.defined(scales));
  const bool has_nibbles = options.bits == 4;
  if ((has_nibbles || options.bits == 8) && packed.dtype() != (has_nibbles ? u8 : i8)) {
    call.fail<DTypeError>("with ", options.bits, " bits the codes must be ", has_nibbles ? "u8" : "i8",
                          ", not ", describe(packed.tensor()));
  }
  if (!detail::is_float(scales.dtype()))
    call.fail<DTypeError>("the scales must be floats, not ", describe(scales));
  const Groups groups(packed, options, has_nibbles ? 2 : 1);
  const Shape expected = groups.with({groups.count()});
  bool fits = scales.ndim() == packed.tensor().ndim();
  for (int axis = 0; fits && axis < scales.ndim(); ++axis)
    fits = call.agree(scales.extent(axis), expected.extent(axis));
  if (!fits) {
    call.fail<ShapeError>("the codes ", describe(packed.tensor()), " in groups of ", describe(groups.size()),
                          " need scales of shape ", describe(expected), ", not ", describe(scales));
  }

  const detail::laziness::Unpacking unpacking;
  return scale_codes({has_nibbles ? unpack_nibbles(packed, groups) : groups.split(packed),
                      Term(call, scales).reshape(groups.with({groups.count(), 1}))},
                     groups);
}

Tensor fake_quantize(Arg x, const QuantizationOptions& options, DType scale_dtype) {
  const Term input("fake_quantize", x);
  const Groups groups(input, options);
  Tensor result = scale_codes(quantize_groups(input, groups, options.bits, scale_dtype), groups);
  note_rule(detail::kPassThroughRule, {&x.tensor()}, result);
  return result;
}

}  // namespace plait
