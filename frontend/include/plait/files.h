// NumPy's .npy files.
#pragma once

#include <filesystem>

#include <plait/tensor.h>

#pragma GCC visibility push(default)
namespace plait {

// Reads format 1.0, 2.0 or 3.0, in either byte order. A file in Fortran order gives a transposed view.
// Two-byte void elements are read as bf16, which has no descriptor of its own.
Tensor load_npy(const std::filesystem::path& path, Caller = Caller::current());

// Writes a new file and renames it, so a reader sees the old contents or the new, never a part.
void save_npy(const std::filesystem::path& path, const Tensor& x, Caller = Caller::current());

}  // namespace plait
#pragma GCC visibility pop
