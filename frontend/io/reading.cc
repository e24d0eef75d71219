// Reading a tensor's elements into C++ values.
#include <new>
#include <stdexcept>

#include <plait/tensor.h>

#include "frontend/errors.h"
#include "frontend/io/elements.h"
#include "frontend/ops/operands.h"
#include "frontend/ops/promotion.h"

namespace plait {
namespace {

using detail::Call, detail::describe, detail::to_ir;

// Up to here, converting one element at a time costs less than compiling a kernel for it.
constexpr size_t kMostConvertedOnHost = size_t{1} << 14;

void check_one_element(const Call& call, const Tensor& x) {
  if (call.readable(x).numel() != 1) call.fail<ShapeError>(describe(x), " does not have exactly one element");
}

// One of the two dtypes is complex, and the result loses no imaginary part.
void convert_complex(const void* element, DType from, void* destination, DType to) {
  const ir::Literal re = detail::load_element(element, 0, part_dtype(to_ir(from)));
  const ir::Literal im =
      detail::is_complex(from) ? detail::load_element(element, 1, re.dtype) : ir::Literal{re.dtype, 0};
  const ir::DType part = part_dtype(to_ir(to));
  if (to == boolean)
    return detail::store_element(destination, 0, {part, re.cast(part).bits | im.cast(part).bits});
  detail::store_element(destination, 0, re.cast(part));
  detail::store_element(destination, 1, im.cast(part));
}

template <class Allocate>
auto allocate_for(const Call& call, const Tensor& x, Allocate allocate) {
  try {
    return allocate();
  } catch (const std::bad_alloc&) {
    call.fail<MemoryError>("there is no memory for the elements of ", describe(x));
  } catch (const std::length_error&) {
    call.fail<MemoryError>("no vector holds the elements of ", describe(x));
  }
}

}  // namespace

Tensor::operator bool() const {
  check_one_element({"operator bool", Caller()}, *this);
  return item<bool>(Caller());
}

void Tensor::read_item(void* destination, DType dtype, Caller caller) const {
  check_one_element({"item", caller}, *this);
  const DType own = this->dtype();
  if (detail::is_complex(own) || detail::is_complex(dtype)) {
    if (dtype != boolean && !detail::is_complex(dtype)) Call{"item", caller}.real(*this);
    return convert_complex(to_bytes(caller).data(), own, destination, dtype);
  }
  ir::Literal element{to_ir(own), 0};
  copy_bytes_to(&element.bits, 1, own, caller);
  detail::store_element(destination, 0, element.cast(to_ir(dtype)));
}

void Tensor::read_vector(void* vector, Allocate allocate, DType dtype, Caller caller) const {
  const Call call{"to_vector", caller};
  const size_t count = call.readable(*this).numel();
  void* destination = allocate_for(call, *this, [&] { return allocate(vector, count); });
  if (dtype == this->dtype() || count > kMostConvertedOnHost || detail::is_complex(dtype) ||
      detail::is_complex(this->dtype())) {
    cast(call, *this, dtype).copy_bytes_to(destination, count, dtype, caller);
    return;
  }
  const std::vector<std::byte> bytes = to_bytes(caller);
  for (size_t i = 0; i < count; ++i) {
    detail::store_element(destination, i,
                          detail::load_element(bytes.data(), i, to_ir(this->dtype())).cast(to_ir(dtype)));
  }
}

std::vector<std::byte> Tensor::to_bytes(Caller caller) const {
  const Call call{"to_bytes", caller};
  call.readable(*this);
  std::vector<std::byte> bytes = allocate_for(call, *this, [&] { return std::vector<std::byte>(nbytes()); });
  copy_bytes_to(bytes.data(), numel(), dtype(), caller);
  return bytes;
}

}  // namespace plait
