// A matrix product in cuBLASLt's terms, as the runner takes it.
#pragma once

#include "ir/plan/library_call.h"
#include "runner/cublas_lt.h"

namespace plait::codegen::cublas_lt {

inline constexpr const char* kLibraryName = "cublasLt";

PlaitMatmul describe(const ir::MatrixProduct& product);

}  // namespace plait::codegen::cublas_lt
