#include "runner/cublas_lt.h"

#include <stddef.h>

#include "runner/status.h"

enum { kTransformOfA = 3, kTransformOfB = 4, kEpilogue = 7, kBiasAddress = 8 };  // attributes of an operation
enum { kBatchCount = 5, kBatchStride = 6 };                                      // attributes of a layout
enum { kWorkspaceLimit = 1, kReductionSchemes = 3, kAlignmentOfA = 5 };  // preferences; B, C and D follow A
enum { kNotSupported = 15 };                                             // a status

// The other ways to split the depth keep partial sums in the result's dtype, which may be a half.
enum { kReduceInComputeType = 2 };
enum { kWorkspaceAlignment = 256, kWorkspaceBytes = kPlaitCublasLtScratchBytes - kWorkspaceAlignment };
// The library is told of no more alignment than this, which every buffer has. Otherwise the algorithm, and
// with it a result's bits, would depend on where a buffer happens to lie.
enum { kMostAlignment = 16 };

struct HeuristicResult {
  uint64_t algorithm[8];
  size_t workspace_bytes;
  int32_t status;
  float waves;
  int32_t reserved[4];
};
_Static_assert(sizeof(struct HeuristicResult) == 96, "as the library has it");

const char* const kPlaitCublasLtNames[] = {"cublasLtCreate",
                                           "cublasLtDestroy",
                                           "cublasLtMatmulDescCreate",
                                           "cublasLtMatmulDescSetAttribute",
                                           "cublasLtMatmulDescDestroy",
                                           "cublasLtMatrixLayoutCreate",
                                           "cublasLtMatrixLayoutSetAttribute",
                                           "cublasLtMatrixLayoutDestroy",
                                           "cublasLtMatmulPreferenceCreate",
                                           "cublasLtMatmulPreferenceSetAttribute",
                                           "cublasLtMatmulPreferenceDestroy",
                                           "cublasLtMatmulAlgoGetHeuristic",
                                           "cublasLtMatmul"};

// In the order of those names. Each returns 0 if it succeeds.
struct CublasLtApi {
  int (*create)(void** handle);
  int (*destroy)(void* handle);
  int (*create_operation)(void** operation, int32_t compute_type, int32_t scale_type);
  int (*set_operation)(void* operation, int32_t attribute, const void* value, size_t bytes);
  int (*destroy_operation)(void* operation);
  int (*create_layout)(void** layout, int32_t type, uint64_t rows, uint64_t columns, int64_t stride);
  int (*set_layout)(void* layout, int32_t attribute, const void* value, size_t bytes);
  int (*destroy_layout)(void* layout);
  int (*create_preferences)(void** preferences);
  int (*set_preference)(void* preferences, int32_t attribute, const void* value, size_t bytes);
  int (*destroy_preferences)(void* preferences);
  int (*get_heuristic)(void* handle, void* operation, void* a, void* b, void* c, void* d, void* preferences,
                       int wanted, void* results, int* found);
  int (*matmul)(void* handle, void* operation, const void* alpha, const void* a, void* a_layout,
                const void* b, void* b_layout, const void* beta, const void* c, void* c_layout, void* d,
                void* d_layout, const void* algorithm, void* workspace, size_t workspace_bytes, void* stream);
};
_Static_assert(sizeof(struct CublasLtApi) == sizeof(struct PlaitCublasLt), "a pointer for each name");

static struct CublasLtApi api_of(const struct PlaitCublasLt* library) {
  struct CublasLtApi api;
  __builtin_memcpy(&api, library, sizeof api);
  return api;
}

void* plait_create_cublas_lt(const struct PlaitCublasLt* library) {
  void* handle = NULL;
  return api_of(library).create(&handle) == 0 ? handle : NULL;
}

void plait_destroy_cublas_lt(const struct PlaitCublasLt* library, void* handle) {
  api_of(library).destroy(handle);
}

static bool is_positive_int(uint64_t number) { return number >= 1 && number <= INT32_MAX; }

bool plait_suits_cublas_lt(const struct PlaitMatmul* product, const uint64_t* arguments) {
  for (int role = 0; role < kPlaitMatrixCount; ++role) {
    const struct PlaitMatrix* matrix = &product->matrices[role];
    const uint64_t rows = arguments[matrix->rows], stride = arguments[matrix->stride];
    if (!is_positive_int(rows) || !is_positive_int(arguments[matrix->columns]) || !is_positive_int(stride) ||
        stride < rows)
      return false;
  }
  if (product->bias >= 0 && arguments[product->bias] % kMostAlignment != 0) return false;
  return is_positive_int(arguments[product->batches]);
}

// A matrix is as aligned as the worst of its columns.
uint32_t plait_matrix_alignment(const struct PlaitMatrix* matrix, const uint64_t* arguments) {
  const uint64_t strides =
      (arguments[matrix->stride] | arguments[matrix->batch_stride]) * (uint64_t)matrix->element_bytes;
  const uint64_t bits = arguments[matrix->address] | strides | kMostAlignment;
  return (uint32_t)(bits & -bits);
}

// The library's description of one call. It lives on the host, and need not outlast the queueing. What has
// not been made is null.
struct Descriptors {
  struct CublasLtApi api;
  void* operation;
  void* layouts[kPlaitMatrixCount];
  void* preferences;
};

static int describe_matmul(struct Descriptors* made, const struct PlaitMatmul* product,
                           const uint64_t* arguments) {
  const struct CublasLtApi* api = &made->api;
  PLAIT_TRY(api->create_operation(&made->operation, product->compute_type, product->scale_type));
  PLAIT_TRY(api->set_operation(made->operation, kTransformOfA, &product->transform_of_a, sizeof(int32_t)));
  PLAIT_TRY(api->set_operation(made->operation, kTransformOfB, &product->transform_of_b, sizeof(int32_t)));
  PLAIT_TRY(api->set_operation(made->operation, kEpilogue, &product->epilogue, sizeof(int32_t)));
  const int32_t batches = (int32_t)arguments[product->batches];
  for (int role = 0; role < kPlaitMatrixCount; ++role) {
    const struct PlaitMatrix* matrix = &product->matrices[role];
    void** layout = &made->layouts[role];
    PLAIT_TRY(api->create_layout(layout, matrix->type, arguments[matrix->rows], arguments[matrix->columns],
                                 (int64_t)arguments[matrix->stride]));
    PLAIT_TRY(api->set_layout(*layout, kBatchCount, &batches, sizeof batches));
    PLAIT_TRY(api->set_layout(*layout, kBatchStride, &arguments[matrix->batch_stride], sizeof(int64_t)));
  }
  return 0;
}

static int place_bias(const struct Descriptors* made, uint64_t address) {
  return made->api.set_operation(made->operation, kBiasAddress, &address, sizeof address);
}

static int state_preferences(struct Descriptors* made, const struct PlaitMatmulCall* call) {
  const struct CublasLtApi* api = &made->api;
  const uint64_t workspace_bytes = kWorkspaceBytes;
  const uint32_t schemes = kReduceInComputeType;
  PLAIT_TRY(api->create_preferences(&made->preferences));
  PLAIT_TRY(
      api->set_preference(made->preferences, kWorkspaceLimit, &workspace_bytes, sizeof workspace_bytes));
  PLAIT_TRY(api->set_preference(made->preferences, kReductionSchemes, &schemes, sizeof schemes));
  static const int kRoles[] = {kPlaitMatrixA, kPlaitMatrixB, kPlaitMatrixD, kPlaitMatrixD};
  for (int k = 0; k < 4; ++k) {
    const uint32_t alignment = plait_matrix_alignment(&call->product->matrices[kRoles[k]], call->arguments);
    PLAIT_TRY(api->set_preference(made->preferences, kAlignmentOfA + k, &alignment, sizeof alignment));
  }
  return 0;
}

// The heuristic's first answer, and never the fastest in a trial, so that every run gives the same bits. A
// failure may pass, so it leaves the choice unmade.
static int choose_algorithm(struct Descriptors* made, const struct PlaitMatmulCall* call,
                            struct PlaitMatmulChoice* choice) {
  PLAIT_TRY(state_preferences(made, call));
  // A bias has no preference: the heuristic takes its alignment from the address, which it does not read.
  const int32_t bias = call->product->bias;
  if (bias >= 0) PLAIT_TRY(place_bias(made, call->arguments[bias] | kMostAlignment));
  struct HeuristicResult best = {0};
  int found = 0;
  void* result = made->layouts[kPlaitMatrixD];
  const int status = made->api.get_heuristic(call->handle, made->operation, made->layouts[kPlaitMatrixA],
                                             made->layouts[kPlaitMatrixB], result, result, made->preferences,
                                             1, &best, &found);
  if (status != 0 && status != kNotSupported) return status;
  choice->state = status == 0 && found > 0 && best.status == 0 ? kPlaitChosen : kPlaitNoAlgorithm;
  __builtin_memcpy(choice->algorithm, best.algorithm, sizeof best.algorithm);
  return 0;
}

static int attempt_matmul(struct Descriptors* made, const struct PlaitMatmulCall* call,
                          struct PlaitMatmulChoice* choice) {
  const struct PlaitMatmul* product = call->product;
  PLAIT_TRY(describe_matmul(made, product, call->arguments));
  if (choice->state == kPlaitNotChosen) PLAIT_TRY(choose_algorithm(made, call, choice));
  if (choice->state != kPlaitChosen) return kNotSupported;
  if (product->bias >= 0) PLAIT_TRY(place_bias(made, call->arguments[product->bias]));

  void* a = (void*)(uintptr_t)call->arguments[product->matrices[kPlaitMatrixA].address];
  void* b = (void*)(uintptr_t)call->arguments[product->matrices[kPlaitMatrixB].address];
  void* d = (void*)(uintptr_t)call->arguments[product->matrices[kPlaitMatrixD].address];
  const uint64_t zero = 0;
  const uint64_t workspace = (call->scratch + kWorkspaceAlignment - 1) & -(uint64_t)kWorkspaceAlignment;
  void* result = made->layouts[kPlaitMatrixD];
  return made->api.matmul(call->handle, made->operation, &product->one, a, made->layouts[kPlaitMatrixA], b,
                          made->layouts[kPlaitMatrixB], &zero, d, result, d, result, choice->algorithm,
                          (void*)(uintptr_t)workspace, kWorkspaceBytes, call->stream);
}

static void destroy_descriptors(const struct Descriptors* made) {
  if (made->preferences != NULL) made->api.destroy_preferences(made->preferences);
  for (int role = 0; role < kPlaitMatrixCount; ++role) {
    if (made->layouts[role] != NULL) made->api.destroy_layout(made->layouts[role]);
  }
  if (made->operation != NULL) made->api.destroy_operation(made->operation);
}

void plait_choose_matmul(const struct PlaitMatmulCall* call, struct PlaitMatmulChoice* choice) {
  struct Descriptors made = {.api = api_of(call->library)};
  if (describe_matmul(&made, call->product, call->arguments) == 0) choose_algorithm(&made, call, choice);
  destroy_descriptors(&made);
}

bool plait_queue_matmul(const struct PlaitMatmulCall* call, struct PlaitMatmulChoice* choice) {
  struct Descriptors made = {.api = api_of(call->library)};
  const int status = attempt_matmul(&made, call, choice);
  destroy_descriptors(&made);
  return status == 0;
}
