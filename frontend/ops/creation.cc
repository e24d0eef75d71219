#include <algorithm>
#include <cmath>
#include <limits>

#include <plait/creation.h>
#include <plait/elementwise.h>

#include "frontend/engine/recipes.h"
#include "frontend/errors.h"
#include "frontend/ops/promotion.h"
#include "frontend/ops/term.h"
#include "frontend/ops/view_builder.h"
#include "frontend/record.h"
#include "ir/float_environment.h"

namespace plait {
namespace {

using detail::Call, detail::OperandAccess, detail::Term, detail::describe, detail::to_ir;
using ir::Literal;

// Holds the difference of any two i64 or u64 values.
__extension__ using Wide = __int128;
constexpr int64_t kLargest = std::numeric_limits<int64_t>::max();

void check_request(const Call& call, const Shape& shape, DType dtype, Device device) {
  call.check_device(device);
  call.check_shape(shape, dtype);
}

// With no dtype it is a float.
Tensor constant(const Call& call, int value, const Shape& shape, std::optional<DType> given, Device device) {
  const DType dtype = given.value_or(default_float());
  check_request(call, shape, dtype, device);
  Tensor result = detail::record_constant(Literal::from_int(value, to_ir(dtype)), shape, device);
  if (given) return result;
  return detail::defaulted(std::move(result), call.caller);
}

Tensor constant_like(const Call& call, int value, const Tensor& x, std::optional<DType> dtype) {
  call.defined(x);
  if (dtype) return constant(call, value, x.shape(), dtype, x.device());
  Tensor result = constant(call, value, x.shape(), x.dtype(), x.device());
  if (!detail::is_default_float(x)) return result;
  return detail::defaulted(std::move(result), detail::TensorAccess::node(x)->defaulted_at);
}

// A formula's values, in the dtype that was given or else in the default float.
Tensor finished(const Term& values, std::optional<DType> given) {
  const Call& call = values.call();
  if (given) return cast_as_asked(call, values.tensor(), *given);
  return detail::defaulted(cast(call, values.tensor(), default_float()), call.caller);
}

Tensor filled(const Call& call, const Shape& shape, const Operand& value, std::optional<DType> dtype,
              Device device) {
  if (const Tensor* x = value.tensor()) {
    check_request(call, shape, dtype.value_or(call.defined(*x).dtype()), device);
    if (x->device() != device)
      call.fail<DeviceError>("the value is on ", describe(x->device()), ", not on ", describe(device));
    const Tensor element = dtype ? cast_as_asked(call, *x, *dtype) : *x;
    return detail::record_copy(broadcast_view(call, element, shape), call.caller);
  }
  const DType result = dtype.value_or(default_dtype(detail::kind_of(value)));
  check_request(call, shape, result, device);
  Tensor everywhere = filled_with(call, value, result, shape, device);
  return (dtype ? detail::asked_for : detail::defaulted)(std::move(everywhere), call.caller);
}

// A boolean, an i64, a u64 or an f64.
Literal read_bound(const Call& call, const Operand& bound) {
  const Tensor* x = bound.tensor();
  if (x == nullptr) return number_of_64_bits(call, bound);
  if (call.real(call.readable(*x)).numel() != 1)
    call.fail<ShapeError>("a bound must be one number, not ", describe(*x));
  if (detail::is_float(x->dtype()))
    return Literal::from_double(cast_as_asked(call, *x, f64).item<double>(call.caller), ir::DType::f64);
  if (x->dtype() == u64) return {ir::DType::u64, x->item<uint64_t>(call.caller)};
  return Literal::from_int(x->item<int64_t>(call.caller), ir::DType::i64);
}

Wide widen(Literal integer) {
  return ir::is_signed(integer.dtype) ? Wide{integer.to_int()} : Wide{integer.bits};
}

void check_fits(const Call& call, Wide value, DType dtype) {
  convert_number(call, {value < 0 ? ir::DType::i64 : ir::DType::u64, static_cast<uint64_t>(value)}, dtype);
}

Tensor integer_range(const Call& call, Wide start, Wide stop, Wide step, DType dtype, Device device) {
  const Wide count = std::max<Wide>((stop - start + step + (step > 0 ? -1 : 1)) / step, 0);
  if (count > kLargest) call.fail<ShapeError>("the number of elements does not fit in 63 bits");
  const Wide last = start + (count - 1) * step;
  if (count > 0) {
    check_fits(call, start, dtype);
    check_fits(call, last, dtype);
  }
  const DType working = std::max(start, last) > kLargest ? u64 : i64;
  const Term i = Term::iota(call, static_cast<int64_t>(count), device).cast(working);
  const auto wrapped = [&](Wide value) {
    return i.scalar(Literal{to_ir(working), static_cast<uint64_t>(value)});
  };
  return finished(i * wrapped(step) + wrapped(start), dtype);
}

Extent integer_bound(const Call& call, const Operand& bound) {
  if (const std::optional<Extent> named = OperandAccess::named(bound)) return *named;
  const Literal number = read_bound(call, bound);
  if (ir::is_float(number.dtype))
    call.fail<DTypeError>("beside a named extent, the bounds and the step must be integers");
  return convert_number(call, number, i64).to_int();
}

Tensor named_range(const Call& call, const Operand& start, const Operand& stop, const Operand& step,
                   DType dtype, Device device) {
  const Extent first = integer_bound(call, start);
  const Extent end = integer_bound(call, stop);
  const int64_t stride = integer_bound(call, step).value(call.caller);
  if (stride == 0) call.fail<ShapeError>("the step is 0");
  const Extent count = detail::max((end - first + stride + (stride > 0 ? -1 : 1)) / stride, 0);
  check_request(call, {count}, dtype, device);
  // The ends count only if there are elements.
  for (const Extent element : {first, first + (count - 1) * stride})
    require_fit(call, element * detail::min(count, 1), dtype);
  const Term i = Term::iota(call, count, device);
  const auto number = [&](Extent value) {
    return Term(call, filled_with(call, {value, call.caller}, i64, {}, device));
  };
  return finished(i * number(stride) + number(first), dtype);
}

void check_ends(const Call& call, double first, double last, std::optional<DType> given) {
  const DType dtype = given.value_or(default_float());
  for (const double end : {first, last}) {
    const Literal number = Literal::from_double(end, ir::DType::f64);
    if (detail::is_inexact(dtype) && detail::part_dtype(dtype) != f64 && detail::overflows_f32(number))
      refuse_f32_overflow(call, number);
  }
}

// With no dtype given, bounds that are float tensors give theirs, unless that is only the default.
std::optional<DType> dtype_for(const Call& call, std::initializer_list<const Operand*> bounds,
                               std::optional<DType> given) {
  if (given) return given;
  for (const Operand* bound : bounds) {
    const Tensor* x = bound->tensor();
    if (x != nullptr && detail::is_inexact(call.defined(*x).dtype()) && !detail::is_default_float(*x))
      given = promote(call, given.value_or(x->dtype()), x->dtype());
  }
  return given;
}

// f64[]. A tensor stays pending, so that a gradient reaches it.
Term wide_bound(const Call& call, const Operand& bound, Device device) {
  const Tensor* x = bound.tensor();
  if (x == nullptr) return {call, filled_with(call, bound, f64, {}, device)};
  if (!detail::same(detail::element_count(call.defined(*x).shape()), 1))
    call.fail<ShapeError>("a bound must be one number, not ", describe(*x));
  return {call,
          detail::record_reshape(cast_as_asked(call, x->to(device, call.caller), f64), {}, call.caller)};
}

// The number of elements.
int64_t float_range_length(const Call& call, double start, double stop, double step,
                           std::optional<DType> dtype) {
  if (!std::isfinite(start) || !std::isfinite(stop) || !std::isfinite(step)) {
    call.fail<ShapeError>("the bounds and the step must be finite");
  }
  const double count = std::max(std::ceil((stop - start) / step), 0.0);
  if (count >= 0x1p63) call.fail<ShapeError>("the number of elements does not fit in 63 bits");
  check_ends(call, start, count == 0 ? start : start + (count - 1) * step, dtype);
  return static_cast<int64_t>(count);
}

Tensor complex_linspace(const Call& call, const Operand& start, const Operand& stop, Extent count,
                        std::optional<DType> given, std::optional<Device> device) {
  std::optional<DType> dtype = dtype_for(call, {&start, &stop}, given);
  if (dtype && !given) dtype = detail::complex_dtype(*dtype);
  const Device place = unify(call, {&start, &stop}).device;
  const auto spaced = [&](Tensor (*part)(Arg)) {
    const auto end = [&](const Operand& whole) {
      const Tensor* x = whole.tensor();
      return Operand(
          part({x != nullptr ? cast_as_asked(call, *x, c128) : filled_with(call, whole, c128, {}, place),
                call.caller}),
          call.caller);
    };
    return Term(call, linspace(end(start), end(stop), count, f64, device));
  };
  const Term values = make_complex(spaced(real), spaced(imag));
  if (dtype) return finished(values, dtype);
  return detail::defaulted(values.cast(default_dtype(detail::NumberKind::complex)).tensor(), call.caller);
}

}  // namespace

void detail::check_row_length(size_t length, size_t expected, Caller caller) {
  if (length == expected) return;
  Call{"tensor", caller}.fail<ShapeError>("the rows have different lengths: ", expected, " and ", length);
}

Tensor zeros(const Shape& shape, std::optional<DType> dtype, Device device, Caller caller) {
  return constant({"zeros", caller}, 0, shape, dtype, device);
}

Tensor ones(const Shape& shape, std::optional<DType> dtype, Device device, Caller caller) {
  return constant({"ones", caller}, 1, shape, dtype, device);
}

Tensor full(const Shape& shape, Operand value, std::optional<DType> dtype, Device device) {
  return filled({"full", value.caller()}, shape, value, dtype, device);
}

Tensor zeros_like(Arg x, std::optional<DType> dtype) {
  return constant_like({"zeros_like", x.caller()}, 0, x.tensor(), dtype);
}

Tensor ones_like(Arg x, std::optional<DType> dtype) {
  return constant_like({"ones_like", x.caller()}, 1, x.tensor(), dtype);
}

Tensor full_like(Arg x, Operand value, std::optional<DType> dtype) {
  const Call call{"full_like", x.caller()};
  const Tensor& model = call.defined(x.tensor());
  if (dtype || !detail::is_default_float(model))
    return filled(call, model.shape(), value, dtype.value_or(model.dtype()), model.device());
  const Tensor* given = value.tensor();
  if (given == nullptr)
    return detail::defaulted(filled_with(call, value, model.dtype(), model.shape(), model.device()),
                             call.caller);
  check_assignment(call, model, call.defined(*given).dtype());
  return filled(call, model.shape(), cast(call, *given, model.dtype()), none, model.device());
}

Tensor arange(Extent stop, DType dtype, Device device, Caller caller) {
  const Call call{"arange", caller};
  const Extent count = detail::max(stop, 0);
  check_request(call, {count}, dtype, device);
  require_fit(call, detail::max(count - 1, 0), dtype);
  return finished(Term::iota(call, count, device), dtype);
}

Tensor arange(Operand start, Operand stop, Operand step, std::optional<DType> dtype, Device device) {
  const Call call{"arange", start.caller()};
  dtype = dtype_for(call, {&start, &stop, &step}, dtype);
  if (OperandAccess::named(start) || OperandAccess::named(stop))
    return named_range(call, start, stop, step, dtype.value_or(i64), device);
  const ir::DefaultFloatEnvironment environment;
  const Literal first = read_bound(call, start);
  const Literal end = read_bound(call, stop);
  const Literal stride = read_bound(call, step);
  const bool any_float = ir::is_float(first.dtype) || ir::is_float(end.dtype) || ir::is_float(stride.dtype);
  const DType result = dtype.value_or(any_float ? default_float() : i64);
  check_request(call, {}, result, device);
  if (stride.to_double() == 0) call.fail<ShapeError>("the step is 0");
  if (!any_float) return integer_range(call, widen(first), widen(end), widen(stride), result, device);
  const int64_t count =
      float_range_length(call, first.to_double(), end.to_double(), stride.to_double(), dtype);
  const Term i = Term::iota(call, count, device).cast(f64);
  return finished(i * wide_bound(call, step, device) + wide_bound(call, start, device), dtype);
}

Tensor linspace(double start, double stop, Extent count, std::optional<DType> dtype, Device device,
                Caller caller) {
  const Call call{"linspace", caller};
  const ir::DefaultFloatEnvironment environment;
  check_request(call, {count}, dtype.value_or(default_float()), device);
  check_ends(call, start, stop, dtype);
  if (count.is_number() && count.value() < 2) return filled(call, {count}, start, dtype, device);
  // Ends too far apart to subtract are halved, which is exact at that size.
  const double scale = std::isinf(stop - start) ? 2 : 1;
  const double span = stop / scale - start / scale;
  const Term i = Term::iota(call, count, device).cast(f64);
  // A named count may be 1, and then no element is the last.
  const Term last = i.count(detail::max(count - 1, 1));
  const Term step =
      count.is_number() ? i.scalar(span / static_cast<double>(count.value() - 1)) : i.scalar(span) / last;
  Term spaced = i * step + i.scalar(start / scale);
  if (scale != 1) spaced = spaced * scale;
  if (!std::isfinite(span)) spaced = where(i == i.constant(0), i.scalar(start), spaced);
  return finished(where(i == last, i.scalar(stop), spaced), dtype);
}

Tensor linspace(Operand start, Operand stop, Extent count, std::optional<DType> dtype,
                std::optional<Device> device) {
  const Call call{"linspace", start.caller()};
  if (std::max(detail::kind_of(start), detail::kind_of(stop)) == detail::NumberKind::complex)
    return complex_linspace(call, start, stop, count, dtype, device);
  const ir::DefaultFloatEnvironment environment;
  const auto is_number = [](const Operand& end) {
    return end.tensor() == nullptr && !OperandAccess::named(end);
  };
  if (is_number(start) && is_number(stop)) {
    return linspace(OperandAccess::number(start).to_double(), OperandAccess::number(stop).to_double(), count,
                    dtype, device.value_or(cpu), call.caller);
  }
  dtype = dtype_for(call, {&start, &stop}, dtype);
  for (const Tensor* x : {start.tensor(), stop.tensor()}) {
    if (x != nullptr && !device) device = x->device();
  }
  check_request(call, {count}, dtype.value_or(default_float()), device.value_or(cpu));
  const Term first = wide_bound(call, start, device.value_or(cpu));
  const Term end = wide_bound(call, stop, device.value_or(cpu));
  const Term i = Term::iota(call, count, device.value_or(cpu)).cast(f64);
  const Term last = i.count(detail::max(count - 1, 1));
  // The same arithmetic as for plain numbers.
  const Term scale =
      where(abs(end - first) < std::numeric_limits<double>::infinity(), i.constant(1), i.constant(2));
  const Term spaced = (i * ((end / scale - first / scale) / last) + first / scale) * scale;
  return finished(where(i == last, end, where(i == i.constant(0), first, spaced)), dtype);
}

Tensor eye(Extent size, std::optional<DType> dtype, Device device, Caller caller) {
  const Call call{"eye", caller};
  check_request(call, {size, size}, dtype.value_or(default_float()), device);
  const Term column = Term::iota(call, size, device);
  const Term row(call, insert_axis(call, column.tensor(), 1));
  return finished(row == column, dtype);
}

Tensor eye(Extent rows, Extent columns, int64_t offset, std::optional<DType> dtype, Device device,
           Caller caller) {
  const Call call{"eye", caller};
  check_request(call, {rows, columns}, dtype.value_or(default_float()), device);
  const Term column = Term::iota(call, columns, device);
  const Term row(call, insert_axis(call, Term::iota(call, rows, device).tensor(), 1));
  return finished(column - row == column.scalar(Literal::from_int(offset, ir::DType::i64)), dtype);
}

}  // namespace plait
