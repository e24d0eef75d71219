// What precedes the elements in a .npy file: a signature, a version, and a Python dict as text.
#pragma once

#include <string>

#include <plait/dtype.h>
#include <plait/shape.h>

#include "frontend/io/file.h"

namespace plait::detail {

struct NpyHeader {
  DType dtype = f32;
  Shape shape;
  bool big_endian = false;
  bool fortran_order = false;
};

// Leaves the input at the first element. The shape is within the limits on rank and size.
NpyHeader read_npy_header(const FileCall& file, InputFile& input);

// Version 1.0, for little-endian elements in row-major order that start at a multiple of 64 bytes.
std::string encode_npy_header(DType dtype, const Shape& shape);

}  // namespace plait::detail
