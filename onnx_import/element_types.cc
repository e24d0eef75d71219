#include "onnx_import/element_types.h"

#include <limits>

#include "onnx_import/schema.h"

namespace plait::onnx_import {
namespace {

using onnx::TensorProto;

struct TypeRow {
  int code;
  ElementType type;
};

constexpr TypeRow kTypes[] = {
    {TensorProto::FLOAT, {f32}},         {TensorProto::UINT8, {u8}},
    {TensorProto::INT8, {i8}},           {TensorProto::UINT16, {u16}},
    {TensorProto::INT16, {i16}},         {TensorProto::INT32, {i32}},
    {TensorProto::INT64, {i64}},         {TensorProto::BOOL, {boolean}},
    {TensorProto::FLOAT16, {f16}},       {TensorProto::DOUBLE, {f64}},
    {TensorProto::UINT32, {u32}},        {TensorProto::UINT64, {u64}},
    {TensorProto::COMPLEX64, {c64}},     {TensorProto::COMPLEX128, {c128}},
    {TensorProto::BFLOAT16, {bf16}},     {TensorProto::FLOAT8E4M3FN, {f8e4m3}},
    {TensorProto::FLOAT8E5M2, {f8e5m2}}, {TensorProto::UINT4, {u8, 4}},
    {TensorProto::INT4, {i8, 4}},        {TensorProto::UINT2, {u8, 2}},
    {TensorProto::INT2, {i8, 2}},
};

constexpr double kInfinity = std::numeric_limits<double>::infinity();

}  // namespace

ElementType element_type(int64_t code) {
  for (const TypeRow& row : kTypes) {
    if (row.code == code) return row.type;
  }
  const bool is_known =
      code == static_cast<int>(code) && TensorProto::DataType_IsValid(static_cast<int>(code));
  refuse("the element type ", is_known ? TensorProto::DataType_Name(static_cast<int>(code)) : text_of(code),
         " is not supported");
}

int byte_size(DType dtype) { return static_cast<int>(zeros({}, dtype).nbytes()); }

bool is_float(DType dtype) {
  return dtype == f32 || dtype == f64 || dtype == f16 || dtype == bf16 || dtype == f8e4m3 || dtype == f8e5m2;
}

bool is_unsigned(DType dtype) {
  return dtype == u8 || dtype == u16 || dtype == u32 || dtype == u64 || dtype == boolean;
}

std::pair<int64_t, int64_t> range_of(ElementType type) {
  const int bits = type.narrow_bits != 0 ? type.narrow_bits : 8 * byte_size(type.dtype);
  if (bits > 32 || is_float(type.dtype))
    refuse("it takes an integer type of up to 32 bits, not ", type.dtype);
  const int64_t count = type.dtype == boolean ? 2 : int64_t{1} << bits;
  return is_unsigned(type.dtype) ? std::pair(int64_t{0}, count - 1) : std::pair(-count / 2, count / 2 - 1);
}

Tensor lowest_like(const Tensor& x) {
  if (is_float(x.dtype())) return full({}, -kInfinity, x.dtype(), x.device());
  if (is_unsigned(x.dtype())) return zeros({}, x.dtype(), x.device());
  return full({}, x.dtype() == i64 ? INT64_MIN : range_of({x.dtype()}).first, x.dtype(), x.device());
}

Tensor highest_like(const Tensor& x) { return is_float(x.dtype()) ? -lowest_like(x) : ~lowest_like(x); }

Value convert(const Tensor& x, ElementType type, bool saturate) {
  if (type.narrow_bits != 0) {
    const int spare = 8 - type.narrow_bits;
    // An integer wraps around. A float out of range has no defined result, and ONNX's own cases expect 0.
    const Tensor whole = x.astype(i64);
    const Tensor wrapped = (whole.astype(type.dtype) << spare) >> spare;
    return {is_float(x.dtype()) ? where(wrapped == whole, wrapped, 0) : wrapped, type.narrow_bits};
  }
  if (saturate && x.dtype() != type.dtype && (type.dtype == f8e4m3 || type.dtype == f8e5m2)) {
    const double largest = type.dtype == f8e4m3 ? 448 : 57344;
    return clip(x.dtype() == f64 ? x : x.astype(f32), -largest, largest).astype(type.dtype);
  }
  return x.astype(type.dtype);
}

Tensor widened(const Tensor& x) { return is_float(x.dtype()) && x.dtype() != f64 ? x.astype(f32) : x; }

Tensor unpack_bits(const Tensor& bytes, int bits) {
  if (bytes.dtype() != u8 || bytes.ndim() == 0) refuse("packed codes must be an array of u8");
  if (bits == 8) return bytes;
  Tensors fields;
  for (int shift = 0; shift < 8; shift += bits) {
    const Tensor moved = shift == 0 ? bytes : bytes >> shift;
    fields.push_back(shift + bits == 8 ? moved : moved & ((1 << bits) - 1));
  }
  return stack(fields, -1).flatten(-2, -1);
}

}  // namespace plait::onnx_import
