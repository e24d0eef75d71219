// What precedes the elements in a .npy file: a signature, a version, and a Python dict as text.
#pragma once

#include <string>

#include "frontend/io/formats/array_type.h"
#include "frontend/io/formats/source.h"

namespace plait::detail {

struct NpyHeader {
  ArrayType type;
  bool big_endian = false;
  bool fortran_order = false;
};

// Reads the start of the input.
bool has_npy_signature(Source& input);

// Leaves the input at the first element. The type is within the limits, and the input holds all its elements.
NpyHeader read_npy_header(Source& input);

// Version 1.0, for little-endian elements in row-major order that start at a multiple of 64 bytes.
std::string encode_npy_header(const ArrayType& type);

}  // namespace plait::detail
