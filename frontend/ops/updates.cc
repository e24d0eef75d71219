// The members of Tensor that rebind it to a changed value of the same shape and dtype.
#include <span>
#include <string_view>
#include <utility>

#include <plait/binding.h>
#include <plait/creation.h>
#include <plait/elementwise.h>
#include <plait/tensor.h>

#include "frontend/engine/update_guard.h"
#include "frontend/errors.h"
#include "frontend/ops/indexing.h"
#include "frontend/ops/operands.h"
#include "frontend/ops/promotion.h"
#include "frontend/ops/selection.h"
#include "frontend/record.h"

namespace plait {
namespace {

using detail::Call, detail::describe, detail::NumberKind;

void check_kind(const Call& call, const Tensor& target, NumberKind kind) {
  if (kind < NumberKind::floating || kind <= detail::kind_of(target.dtype())) return;
  if (kind == NumberKind::complex)
    call.fail<DTypeError>("cannot put a complex number into ", describe(target), ": use real, imag or abs");
  call.fail<DTypeError>("cannot put a float into ", describe(target), ": convert with astype");
}

// As in NumPy, a value may have more axes than its region if those in front have extent 1.
Tensor fit_to_region(const Call& call, const Tensor& value, const Shape& region) {
  if (detail::same(value.shape(), region)) return value;
  std::span<const int64_t> words = detail::words_of(detail::shape_of(value));
  while (words.size() > region.size() && words.front() == 1) words = words.subspan(1);
  const Shape trimmed(words);
  if (!broadcasts_to(call, trimmed, region)) {
    call.fail<ShapeError>("cannot broadcast ", describe(value), " to the selected ", describe(region));
  }
  const Tensor source = detail::record_reshape(value, trimmed, call.caller);
  return detail::same(trimmed, region) ? source : detail::broadcast_view(call, source, region);
}

Tensor& assign(Tensor& target, std::string_view name, Tensor (*op)(Operand, Operand), const Operand& other) {
  const Call call{name, other.caller()};
  const Tensor* given = other.tensor();
  if (given != nullptr) check_assignment(call, call.defined(target), call.defined(*given).dtype());
  detail::UpdateGuard guard(call, call.defined(target), given, detail::UpdateGuard::Changes::all);
  Tensor result = op({target, call.caller}, other.lend());
  if (!detail::same(detail::shape_of(result), detail::shape_of(target))) {
    if (!broadcasts_to(call, other.tensor()->shape(), target.shape()))
      call.fail<ShapeError>("cannot broadcast ", describe(*other.tensor()), " to ", describe(target));
    result = broadcast_view(call, result, target.shape());  // with extents that are required to be the same
  }
  if (result.dtype() != target.dtype()) {
    check_kind(call, target, detail::kind_of(result.dtype()));
    result = cast(call, result, target.dtype());
  }
  guard.protect(result);
  return target = std::move(result);
}

}  // namespace

Tensor detail::value_for(const Call& call, const Tensor& target, const Shape& region, const Operand& value) {
  const Tensor* given = value.tensor();
  if (given != nullptr) call.check_same_device(target, call.defined(*given));
  check_kind(call, target, kind_of(value));
  if (given == nullptr) return filled_with(call, value, target.dtype(), region, target.device());
  check_assignment(call, target, given->dtype());
  return fit_to_region(call, promoted(call, *given, target.dtype()), region);
}

void detail::assign_result(Tensor& target, std::string_view name, Tensor (*op)(Operand, Operand),
                           const Operand& other) {
  assign(target, name, op, other);
}

void detail::update_region(const Call& call, Tensor& target, const AffineView& region, const Tensor& value) {
  UpdateGuard guard(call, target, &value, UpdateGuard::Changes::part);
  if (is_in_doubt(target) && !target.is_traced() &&
      same(element_count(shape_of(value)), element_count(shape_of(target)))) [[unlikely]] {
    // Nothing is left of the old value, so its bad index goes too.
    Tensor blank = zeros_like({target, call.caller});
    TensorAccess::swap(target, blank);
  }
  record_update(target, region, value, call.caller);
  guard.protect(target);
}

void Tensor::set(Index index, Operand value) & { set(std::span(&index, 1), value.lend()); }

void Tensor::set(std::initializer_list<Index> indices, Operand value) & {
  set(std::span(indices.begin(), indices.size()), value.lend());
}

void Tensor::set(std::span<const Index> indices, Operand value) & {
  const Call call{"set", value.caller()};
  detail::set_indexed(call, *this, indices, value);
}

Tensor& Tensor::operator+=(Operand other) & { return assign(*this, "+=", add, other); }
Tensor& Tensor::operator-=(Operand other) & { return assign(*this, "-=", subtract, other); }
Tensor& Tensor::operator*=(Operand other) & { return assign(*this, "*=", multiply, other); }
Tensor& Tensor::operator/=(Operand other) & { return assign(*this, "/=", divide, other); }
Tensor& Tensor::operator%=(Operand other) & { return assign(*this, "%=", remainder, other); }
Tensor& Tensor::operator&=(Operand other) & { return assign(*this, "&=", bitwise_and, other); }
Tensor& Tensor::operator|=(Operand other) & { return assign(*this, "|=", bitwise_or, other); }
Tensor& Tensor::operator^=(Operand other) & { return assign(*this, "^=", bitwise_xor, other); }
Tensor& Tensor::operator<<=(Operand other) & { return assign(*this, "<<=", bitwise_left_shift, other); }
Tensor& Tensor::operator>>=(Operand other) & { return assign(*this, ">>=", bitwise_right_shift, other); }

}  // namespace plait
