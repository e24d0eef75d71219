// A matrix product by cuBLASLt. The JIT and exported functions both call it through this, so the library
// picks one algorithm for both. The project builds with no CUDA toolkit, so the library's numbers stand here.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { kPlaitCublasLtFunctionCount = 13 };
extern const char* const kPlaitCublasLtNames[kPlaitCublasLtFunctionCount];

// The address of each of those functions.
struct PlaitCublasLt {
  void* functions[kPlaitCublasLtFunctionCount];
};

// What NVIDIA advises from Hopper on, and room to align it.
enum { kPlaitCublasLtScratchBytes = (32 << 20) + 256 };

// A column-major matrix. The last five are positions among the call's arguments.
struct PlaitMatrix {
  int32_t type;  // a cudaDataType_t
  int32_t element_bytes;
  int32_t address;
  int32_t rows;
  int32_t columns;
  int32_t stride;
  int32_t batch_stride;
};

enum { kPlaitMatrixA, kPlaitMatrixB, kPlaitMatrixD, kPlaitMatrixCount };

// D = op(A) op(B), plus a bias for each row of D if there is one. C is D with a weight of zero.
struct PlaitMatmul {
  uint64_t one;            // its bits in the scale type
  int32_t compute_type;    // a cublasComputeType_t
  int32_t scale_type;      // a cudaDataType_t
  int32_t transform_of_a;  // each a cublasOperation_t
  int32_t transform_of_b;
  int32_t epilogue;  // a cublasLtEpilogue_t
  int32_t batches;   // a position among the call's arguments
  int32_t bias;      // likewise, or negative if there is none. It has D's type, and serves every batch
  struct PlaitMatrix matrices[kPlaitMatrixCount];
};

enum PlaitChoiceState { kPlaitNotChosen, kPlaitChosen, kPlaitNoAlgorithm };

// The library's algorithm for a product. It depends only on the product, its sizes and its matrices'
// alignments, so a caller may keep it. It starts as zeros.
struct PlaitMatmulChoice {
  uint64_t algorithm[8];
  enum PlaitChoiceState state;
};

// A handle serves the device of the current context. Returns null if the library fails.
void* plait_create_cublas_lt(const struct PlaitCublasLt* library);
void plait_destroy_cublas_lt(const struct PlaitCublasLt* library, void* handle);

// Whether no matrix is empty, none overlaps itself, a bias is aligned, and the library's 32-bit arithmetic
// suffices.
bool plait_suits_cublas_lt(const struct PlaitMatmul* product, const uint64_t* arguments);

// As the library is told it.
uint32_t plait_matrix_alignment(const struct PlaitMatrix* matrix, const uint64_t* arguments);

struct PlaitMatmulCall {
  const struct PlaitCublasLt* library;
  void* handle;
  const struct PlaitMatmul* product;
  const uint64_t* arguments;  // which suit the library
  uint64_t scratch;           // kPlaitCublasLtScratchBytes of device memory
  void* stream;
};

// Makes the choice, unless the library fails. It queues nothing, and ignores the scratch and the stream.
void plait_choose_matmul(const struct PlaitMatmulCall* call, struct PlaitMatmulChoice* choice);

// Queues the product, after choosing its algorithm if that is still to be done. If it returns false, the
// library has refused or failed, and may have written the result in part.
bool plait_queue_matmul(const struct PlaitMatmulCall* call, struct PlaitMatmulChoice* choice);

#ifdef __cplusplus
}
#endif
