#include "tests/random/bits.h"

#include <cmath>
#include <cstring>
#include <stdexcept>

#include <plait/creation.h>

#include "frontend/engine/devices.h"
#include "frontend/engine/node.h"
#include "ir/literal.h"
#include "tests/random/model.h"

namespace plait::fuzz {

Bits bits_of(std::span<const std::byte> bytes, size_t width) {
  Bits bits(bytes.size() / width);
  for (size_t i = 0; i < bits.size(); ++i) std::memcpy(bits.data() + i, bytes.data() + i * width, width);
  return bits;
}

Bits read_bits(const Tensor& tensor) {
  return bits_of(tensor.to_bytes(), ir::byte_size(static_cast<ir::DType>(tensor.dtype())));
}

Tensor from_bits(const Bits& bits, const Shape& shape, DType dtype, Device device) {
  const size_t width = ir::byte_size(static_cast<ir::DType>(dtype));
  std::vector<std::byte> bytes(bits.size() * width);
  for (size_t i = 0; i < bits.size(); ++i) std::memcpy(bytes.data() + i * width, bits.data() + i, width);
  if (bytes.empty()) return from_bytes(bytes, shape, dtype).to(device);
  const runtime::Backend& backend = detail::backend_of(device);
  runtime::BufferRef buffer = backend.allocate(bytes.size());
  backend.copy_from_host(buffer->mutable_data(), bytes);
  return detail::make_stored(std::move(buffer), dtype, shape, device);
}

void expect_bits(const Value& value, const Bits& actual, const Bits& expected) {
  if (actual == expected) return;
  for (int64_t i = 0; i < std::ssize(expected); ++i) {
    const ir::Literal got{static_cast<ir::DType>(value.tensor.dtype()), actual.at(i)};
    const ir::Literal wanted{got.dtype, expected[i]};
    if (got.bits == wanted.bits || (std::isnan(got.to_double()) && std::isnan(wanted.to_double()))) continue;
    throw std::runtime_error(absl::StrCat(value.name, " at ", spell(unflatten(i, value.shape())), " is ",
                                          to_string(got), ", not ", to_string(wanted)));
  }
}

void expect_same_results(const Tensors& actual, const Tensors& expected) {
  for (size_t k = 0; k < expected.size(); ++k) {
    const Value value{.tensor = expected[k], .name = absl::StrCat("result ", k)};
    if (actual.at(k).shape() != expected[k].shape() || actual[k].dtype() != expected[k].dtype())
      throw std::runtime_error(value.name + " has another shape or dtype");
    expect_bits(value, read_bits(actual[k]), read_bits(expected[k]));
  }
}

}  // namespace plait::fuzz
