// A cuBLASLt that computes on the host. It shares no constant with plait, and is a fault wherever the real
// one might give a wrong or a less accurate result, or touch memory that it should not.
#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <limits>
#include <map>
#include <vector>

#include "ir/literal.h"
#include "tests/fake_cuda/control.h"
#include "tests/fake_cuda/driver.h"
#include "tests/fake_cuda/fault.h"

namespace plait::fake_cuda {
namespace {

using ir::DType;

constexpr int kInvalidValue = 7, kNotSupported = 15;
constexpr int kCompute32 = 68, kCompute64 = 70, kComputeTf32 = 77;
constexpr int kTransformA = 3, kTransformB = 4, kEpilogue = 7, kBiasPointer = 8;
constexpr int kNoEpilogue = 1, kBiasEpilogue = 4;
constexpr int kBatchCount = 5, kBatchStride = 6;
constexpr int kMaxWorkspace = 1, kReductionSchemes = 3, kFirstAlignment = 5;
constexpr int kSchemesInOutputType = 1 | 4;
constexpr size_t kWorkspaceUsed = 4096;

DType dtype_of(int type) {
  const std::map<int, DType> dtypes = {{0, DType::f32}, {1, DType::f64}, {2, DType::f16}, {14, DType::bf16}};
  if (!dtypes.contains(type)) fault("cuBLASLt is given a data type that the fake lacks");
  return dtypes.at(type);
}

// The attributes that the fake knows, with their sizes and defaults.
class Attributes {
 public:
  struct Attribute {
    size_t bytes;
    int64_t value;
  };
  explicit Attributes(std::map<int, Attribute> known) : known_(std::move(known)) { ++live_descriptors(); }
  Attributes(const Attributes& other) : Attributes(other.known_) {}
  Attributes& operator=(const Attributes&) = delete;
  ~Attributes() { --live_descriptors(); }

  int64_t operator[](int which) const { return known_.at(which).value; }
  int set(int which, const void* value, size_t bytes) {
    if (!known_.contains(which)) fault("cuBLASLt is given an attribute that the fake lacks");
    if (known_[which].bytes != bytes) fault("an attribute of cuBLASLt is given with the wrong size");
    known_[which].value =
        bytes == 4 ? *static_cast<const int32_t*>(value) : *static_cast<const int64_t*>(value);
    return 0;
  }

 private:
  std::map<int, Attribute> known_;
};

struct Handle {
  int device;
};

struct Operation {
  int compute;
  DType scale;
  Attributes attributes{
      {{kTransformA, {4, 0}}, {kTransformB, {4, 0}}, {kEpilogue, {4, kNoEpilogue}}, {kBiasPointer, {8, 0}}}};
};

// Column-major.
struct Layout {
  DType dtype;
  int64_t rows;
  int64_t columns;
  int64_t stride;
  Attributes attributes{{{kBatchCount, {4, 1}}, {kBatchStride, {8, 0}}}};

  int64_t batches() const { return attributes[kBatchCount]; }
  int64_t offset(int64_t batch, int64_t row, int64_t column) const {
    return (batch * attributes[kBatchStride] + column * stride + row) * byte_size(dtype);
  }
  size_t bytes() const { return offset(batches() - 1, rows, columns - 1); }
};

struct Preferences {
  Attributes attributes{{{kMaxWorkspace, {8, 0}},
                         {kReductionSchemes, {4, 7}},
                         {kFirstAlignment, {4, 256}},
                         {kFirstAlignment + 1, {4, 256}},
                         {kFirstAlignment + 2, {4, 256}},
                         {kFirstAlignment + 3, {4, 256}}}};
};

// It counts on all that the preferences allowed, and serves one problem.
struct Algorithm {
  std::array<uint32_t, 4> alignments;
  uint64_t bias_alignment;
  int64_t epilogue;
  uint64_t workspace_bytes;
  std::array<uint64_t, 3> shape;
};

static_assert(sizeof(Algorithm) == 64);

struct HeuristicResult {
  Algorithm algorithm;
  size_t workspace_bytes;
  int state;
  float waves;
  std::array<int, 4> reserved;
};

struct Problem {
  Operation operation;
  std::array<Layout, 4> layouts;  // A, B, C and D

  bool is_transposed(int operand) const { return operation.attributes[kTransformA + operand] == 1; }
  int64_t epilogue() const { return operation.attributes[kEpilogue]; }
  // It has an element of D's type for each of D's rows, and its default batch stride is 0.
  bool has_bias() const { return epilogue() == kBiasEpilogue; }
  uint64_t bias_address() const { return operation.attributes[kBiasPointer]; }
  // Of op(A) or op(B).
  int64_t rows(int operand) const {
    return is_transposed(operand) ? layouts[operand].columns : layouts[operand].rows;
  }
  int64_t columns(int operand) const {
    return is_transposed(operand) ? layouts[operand].rows : layouts[operand].columns;
  }
  std::array<uint64_t, 3> shape() const {
    return std::bit_cast<std::array<uint64_t, 3>>(std::array{rows(0), columns(1), rows(1)});
  }

  void verify() const {
    const auto& [a, b, c, d] = layouts;
    for (const Layout& layout : layouts) {
      if (std::min({layout.rows, layout.columns, layout.batches()}) < 1 || layout.stride < layout.rows ||
          layout.batches() != d.batches() || layout.attributes[kBatchStride] < 0)
        fault("cuBLASLt is given an impossible layout");
    }
    if (columns(0) != rows(1) || d.rows != rows(0) || d.columns != columns(1) || c.rows != d.rows ||
        c.columns != d.columns)
      fault("cuBLASLt is given matrices whose shapes disagree");
    const DType sum = a.dtype == DType::f64 ? DType::f64 : DType::f32;
    const bool is_tf32 = operation.compute == kComputeTf32 && a.dtype == DType::f32;
    if ((!is_tf32 && operation.compute != (sum == DType::f64 ? kCompute64 : kCompute32)) ||
        operation.scale != sum || a.dtype != b.dtype || c.dtype != d.dtype ||
        (d.dtype != a.dtype && d.dtype != sum))
      fault("cuBLASLt is given types that it lacks, or that lose accuracy");
    if (epilogue() != kNoEpilogue && !has_bias())
      fault("cuBLASLt is given an epilogue that is no op of plait's");
    if (has_bias() && bias_address() == 0) fault("cuBLASLt is given no address for its bias");
  }

  // op(A) or op(B) of one batch, with the depth adjacent.
  std::vector<double> read(int operand, const std::byte* data, int64_t batch) const {
    const Layout& layout = layouts[operand];
    const bool depth_is_adjacent = is_transposed(operand) == (operand == 0);
    std::vector<double> values(layout.rows * layout.columns);
    for (int64_t column = 0; column < layout.columns; ++column) {
      for (int64_t row = 0; row < layout.rows; ++row) {
        ir::Literal element{layout.dtype, 0};
        std::memcpy(&element.bits, data + layout.offset(batch, row, column), byte_size(layout.dtype));
        constexpr uint64_t kBitsThatTf32Lacks = (1 << 13) - 1;
        const uint64_t dropped = operation.compute == kComputeTf32 ? kBitsThatTf32Lacks : 0;
        values[depth_is_adjacent ? column * layout.rows + row : row * layout.columns + column] =
            ir::Literal{element.dtype, element.bits & ~dropped}.to_double();
      }
    }
    return values;
  }

  void compute(const std::byte* a, const std::byte* b, const std::byte* bias, std::byte* d) const {
    const Layout& result = layouts[3];
    const int64_t depth = rows(1);
    for (int64_t batch = 0; batch < result.batches(); ++batch) {
      const std::vector<double> left = read(0, a, batch);
      const std::vector<double> right = read(1, b, batch);
      for (int64_t column = 0; column < result.columns; ++column) {
        for (int64_t row = 0; row < result.rows; ++row) {
          double sum = 0;
          for (int64_t step = 0; step < depth; ++step)
            sum += left[row * depth + step] * right[column * depth + step];
          ir::Literal total = ir::Literal::from_double(sum, operation.scale);
          if (bias != nullptr) {
            ir::Literal addend{result.dtype, 0};
            std::memcpy(&addend.bits, bias + row * byte_size(result.dtype), byte_size(result.dtype));
            total = ir::Literal::from_double(total.to_double() + addend.to_double(), operation.scale);
          }
          const uint64_t bits = total.cast(result.dtype).bits;
          std::memcpy(d + result.offset(batch, row, column), &bits, byte_size(result.dtype));
        }
      }
    }
  }
};

Problem problem_of(const void* handle, int device, const void* operation,
                   const std::array<const void*, 4>& layouts) {
  if (static_cast<const Handle*>(handle)->device != device)
    fault("a handle of cuBLASLt is of another device");
  const auto layout = [&](int matrix) { return *static_cast<const Layout*>(layouts[matrix]); };
  Problem problem{*static_cast<const Operation*>(operation), {layout(0), layout(1), layout(2), layout(3)}};
  problem.verify();
  return problem;
}

bool has_value(const void* scalar, DType dtype, double value) {
  const uint64_t bits = ir::Literal::from_double(value, dtype).bits;
  return std::memcmp(scalar, &bits, byte_size(dtype)) == 0;
}

bool overlap(const std::byte* a, size_t a_bytes, const std::byte* b, size_t b_bytes) {
  return a < b + b_bytes && b < a + a_bytes;
}

template <class Descriptor>
int destroy(Descriptor* descriptor) {
  if (descriptor == nullptr) fault("cuBLASLt is to destroy a null descriptor");
  delete descriptor;
  return 0;
}

void run(const Problem& problem, const std::array<const void*, 4>& data, void* workspace,
         size_t workspace_bytes, int device) {
  std::array<std::byte*, 4> memory{};
  for (size_t matrix = 0; matrix < memory.size(); ++matrix)
    memory[matrix] = on_host(data[matrix], problem.layouts[matrix].bytes(), device);
  for (const int operand : {0, 1}) {
    if (overlap(memory[operand], problem.layouts[operand].bytes(), memory[3], problem.layouts[3].bytes()))
      fault("cuBLASLt's result overlaps an operand");
  }
  if (workspace_bytes > 0) {
    std::byte* scratch = on_host(workspace, workspace_bytes, device);
    std::memset(scratch, 0xff, kWorkspaceUsed);
    std::memset(scratch + workspace_bytes - kWorkspaceUsed, 0xff, kWorkspaceUsed);
  }
  const std::byte* bias = nullptr;
  if (problem.has_bias()) {
    const Layout& result = problem.layouts[3];
    const size_t bytes = result.rows * byte_size(result.dtype);
    bias = on_host(std::bit_cast<const void*>(problem.bias_address()), bytes, device);
    if (overlap(bias, bytes, memory[3], result.bytes())) fault("cuBLASLt's result overlaps its bias");
  }
  problem.compute(memory[0], memory[1], bias, memory[3]);
}

}  // namespace

std::atomic<int>& live_descriptors() {
  static constinit std::atomic<int> count = 0;
  return count;
}

// NOLINTBEGIN(readability-identifier-naming,misc-use-internal-linkage): the library's names
extern "C" {

int cublasLtCreate(void** handle) {
  return library_call("cublasLtCreate", [&](int device) {
    *handle = new Handle{device};
    return 0;
  });
}
int cublasLtDestroy(void* handle) { return destroy(static_cast<Handle*>(handle)); }

int cublasLtMatmulDescCreate(void** operation, int compute, int scale) {
  *operation = new Operation{compute, dtype_of(scale)};
  return 0;
}
int cublasLtMatmulDescSetAttribute(void* operation, int which, const void* value, size_t bytes) {
  return static_cast<Operation*>(operation)->attributes.set(which, value, bytes);
}
int cublasLtMatmulDescDestroy(void* operation) { return destroy(static_cast<Operation*>(operation)); }

int cublasLtMatrixLayoutCreate(void** layout, int type, uint64_t rows, uint64_t columns, int64_t stride) {
  if (std::max(rows, columns) > std::numeric_limits<int32_t>::max()) fault("an extent is beyond cuBLASLt");
  *layout = new Layout{dtype_of(type), static_cast<int64_t>(rows), static_cast<int64_t>(columns), stride};
  return 0;
}
int cublasLtMatrixLayoutSetAttribute(void* layout, int which, const void* value, size_t bytes) {
  return static_cast<Layout*>(layout)->attributes.set(which, value, bytes);
}
int cublasLtMatrixLayoutDestroy(void* layout) { return destroy(static_cast<Layout*>(layout)); }

int cublasLtMatmulPreferenceCreate(void** preferences) {
  *preferences = new Preferences;
  return 0;
}
int cublasLtMatmulPreferenceSetAttribute(void* preferences, int which, const void* value, size_t bytes) {
  return static_cast<Preferences*>(preferences)->attributes.set(which, value, bytes);
}
int cublasLtMatmulPreferenceDestroy(void* preferences) {
  return destroy(static_cast<Preferences*>(preferences));
}

// It has no algorithm for bf16 before sm_80.
int cublasLtMatmulAlgoGetHeuristic(void* handle, void* operation, void* a, void* b, void* c, void* d,
                                   void* preferences, int wanted, void* results, int* found) {
  return library_call("cublasLtMatmulAlgoGetHeuristic", [&](int device) {
    const Problem problem = problem_of(handle, device, operation, {a, b, c, d});
    const Attributes& allowed = static_cast<Preferences*>(preferences)->attributes;
    if ((allowed[kReductionSchemes] & kSchemesInOutputType) != 0) fault("cuBLASLt may round partial sums");
    if (wanted < 1) return kInvalidValue;
    *found = problem.layouts[0].dtype == DType::bf16 && machine().architectures[device] < 80 ? 0 : 1;
    if (*found == 0) return 0;
    // It counts on the alignment of the bias that it is shown. The real one may count on 16 bytes regardless.
    const uint64_t bias_bits = problem.bias_address() | 256;
    Algorithm algorithm{.bias_alignment = std::max<uint64_t>(bias_bits & -bias_bits, 16),
                        .epilogue = problem.epilogue(),
                        .workspace_bytes = static_cast<uint64_t>(allowed[kMaxWorkspace]),
                        .shape = problem.shape()};
    for (int matrix = 0; matrix < 4; ++matrix)
      algorithm.alignments[matrix] = allowed[kFirstAlignment + matrix];
    *static_cast<HeuristicResult*>(results) = {algorithm, algorithm.workspace_bytes, 0, 1, {}};
    return 0;
  });
}

int cublasLtMatmul(void* handle, void* operation, const void* alpha, const void* a, void* a_layout,
                   const void* b, void* b_layout, const void* beta, const void* c, void* c_layout, void* d,
                   void* d_layout, const void* chosen, void* workspace, size_t workspace_bytes,
                   void* stream) {
  return library_call("cublasLtMatmul", [&](int device) {
    const Problem problem = problem_of(handle, device, operation, {a_layout, b_layout, c_layout, d_layout});
    const Algorithm& algorithm = *static_cast<const Algorithm*>(chosen);
    if (algorithm.shape != problem.shape() || algorithm.epilogue != problem.epilogue()) return kNotSupported;
    if (workspace_bytes < algorithm.workspace_bytes) return kInvalidValue;
    if (!has_value(alpha, problem.operation.scale, 1) || !has_value(beta, problem.operation.scale, 0))
      fault("the fake cuBLASLt has no scale factors but 1 and 0");
    if (reinterpret_cast<uintptr_t>(workspace) % 256 != 0) fault("cuBLASLt's workspace is misaligned");
    if (problem.bias_address() % algorithm.bias_alignment != 0)
      fault("a bias is less aligned than cuBLASLt counts on");
    const std::array<const void*, 4> data = {a, b, c, d};
    for (size_t matrix = 0; matrix < data.size(); ++matrix) {
      const uint64_t needed =
          std::max<uint64_t>(algorithm.alignments[matrix], byte_size(problem.layouts[matrix].dtype));
      if (reinterpret_cast<uintptr_t>(data[matrix]) % needed != 0)
        fault("a matrix is less aligned than cuBLASLt counts on");
    }
    enqueue_work(stream, [=] { run(problem, data, workspace, workspace_bytes, device); });
    return 0;
  });
}
}
// NOLINTEND(readability-identifier-naming,misc-use-internal-linkage)

}  // namespace plait::fake_cuda
