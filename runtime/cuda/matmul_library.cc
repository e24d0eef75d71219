#include "runtime/cuda/matmul_library.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <new>
#include <string>
#include <utility>
#include <vector>

#include <absl/cleanup/cleanup.h>

#include "codegen/cuda/toolkit.h"
#include "codegen/shared_library.h"
#include "ir/algebra/size_oracle.h"
#include "runtime/errors.h"
#include "runtime/fork.h"
#include "runtime/settings.h"

namespace plait::runtime::cuda {
namespace {

namespace lt = codegen::cublas_lt;
using Status = int;
using Operation = struct OpaqueOperation*;
using Layout = struct OpaqueLayout*;
using Preferences = struct OpaquePreferences*;

constexpr Status kOk = 0;
constexpr Status kNoAlgorithm = 15;
constexpr size_t kMaxChoices = 4096;

// The library's own exit handlers may run before a program's static destructors.
constinit std::atomic<bool> is_exiting = false;

void* pointer_to(uint64_t address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

template <class Object, class Attribute, class Value>
bool set(Status (*setter)(Object, Attribute, const void*, size_t), Object object, Attribute attribute,
         const Value& value) {
  return setter(object, attribute, &value, sizeof value) == kOk;
}

}  // namespace

struct MatmulLibrary::Functions {
  explicit Functions(const codegen::SharedLibrary& library) {
    library.bind(create, "cublasLtCreate");
    library.bind(create_operation, "cublasLtMatmulDescCreate");
    library.bind(set_operation, "cublasLtMatmulDescSetAttribute");
    library.bind(destroy_operation, "cublasLtMatmulDescDestroy");
    library.bind(create_layout, "cublasLtMatrixLayoutCreate");
    library.bind(set_layout, "cublasLtMatrixLayoutSetAttribute");
    library.bind(destroy_layout, "cublasLtMatrixLayoutDestroy");
    library.bind(create_preferences, "cublasLtMatmulPreferenceCreate");
    library.bind(set_preference, "cublasLtMatmulPreferenceSetAttribute");
    library.bind(destroy_preferences, "cublasLtMatmulPreferenceDestroy");
    library.bind(get_heuristic, "cublasLtMatmulAlgoGetHeuristic");
    library.bind(matmul, "cublasLtMatmul");
  }

  Status (*create)(Handle*) = nullptr;
  Status (*create_operation)(Operation*, lt::ComputeType, lt::DataType scale) = nullptr;
  Status (*set_operation)(Operation, lt::OperationAttribute, const void* value, size_t bytes) = nullptr;
  Status (*destroy_operation)(Operation) = nullptr;
  Status (*create_layout)(Layout*, lt::DataType, uint64_t rows, uint64_t columns, int64_t stride) = nullptr;
  Status (*set_layout)(Layout, lt::LayoutAttribute, const void* value, size_t bytes) = nullptr;
  Status (*destroy_layout)(Layout) = nullptr;
  Status (*create_preferences)(Preferences*) = nullptr;
  Status (*set_preference)(Preferences, lt::Preference, const void* value, size_t bytes) = nullptr;
  Status (*destroy_preferences)(Preferences) = nullptr;
  Status (*get_heuristic)(Handle, Operation, Layout a, Layout b, Layout c, Layout d, Preferences, int wanted,
                          lt::HeuristicResult* results, int* found) = nullptr;
  Status (*matmul)(Handle, Operation, const void* alpha, const void* a, Layout, const void* b, Layout,
                   const void* beta, const void* c, Layout, void* d, Layout, const lt::Algorithm*,
                   void* workspace, size_t workspace_bytes, Stream) = nullptr;
};

// The library's description of one call. It lives on the host, and need not outlast the queueing.
class MatmulLibrary::Descriptors {
 public:
  explicit Descriptors(const Functions& library) : library_(library) {}
  Descriptors(const Descriptors&) = delete;
  Descriptors& operator=(const Descriptors&) = delete;
  ~Descriptors() {
    for (const Layout layout : layouts_) {
      if (layout != nullptr) library_.destroy_layout(layout);
    }
    if (operation_ != nullptr) library_.destroy_operation(operation_);
  }

  bool describe(const Call& call, const Key& sizes) {
    using enum lt::OperationAttribute;
    return library_.create_operation(&operation_, call.compute_type, call.scale_type) == kOk &&
           set(library_.set_operation, operation_, transform_of_a, call.transform_of_a) &&
           set(library_.set_operation, operation_, transform_of_b, call.transform_of_b) &&
           std::ranges::all_of(std::array{Call::kA, Call::kB, Call::kD}, [&](Call::Role role) {
             return describe(layouts_[role], call.matrices[role], sizes);
           });
  }

  Operation operation() const { return operation_; }
  Layout layout(Call::Role role) const { return layouts_[role]; }

 private:
  bool describe(Layout& layout, const lt::Matrix& matrix, const Key& sizes) const {
    const auto batches = static_cast<int32_t>(sizes[ir::MatrixProduct::kBatches]);
    return library_.create_layout(&layout, matrix.type, sizes[matrix.rows], sizes[matrix.columns],
                                  sizes[matrix.stride]) == kOk &&
           set(library_.set_layout, layout, lt::LayoutAttribute::batch_count, batches) &&
           set(library_.set_layout, layout, lt::LayoutAttribute::batch_stride, sizes[matrix.batch_stride]);
  }

  const Functions& library_;
  Operation operation_ = nullptr;
  std::array<Layout, Call::kRoles> layouts_{};
};

std::unique_ptr<const MatmulLibrary> MatmulLibrary::open(const Queue& queue, int driver_version) {
  const std::string& named = settings().cublas_lt;
  if (named == "0") return nullptr;
  std::unique_ptr<const Functions> functions;
  try {
    const NoFork no_fork;
    functions = std::make_unique<Functions>(codegen::SharedLibrary(
        named.empty() ? codegen::toolkit_files(lt::kLibraryName, driver_version / 1000, settings().nvrtc)
                      : std::vector{named}));
  } catch (const codegen::MissingLibrary& failure) {
    if (named.empty()) return nullptr;
    throw DeviceFailure(std::string("PLAIT_CUBLASLT names no cuBLASLt (") + failure.what() + ")");
  }
  Handle handle = nullptr;
  Status status = kOk;
  queue.submit("starting cuBLASLt", [&](const Driver&, Stream) {
    status = functions->create(&handle);
    return kSuccess;
  });
  if (status != kOk) return nullptr;
  std::atexit([] { is_exiting = true; });
  return std::unique_ptr<const MatmulLibrary>(new MatmulLibrary(queue, std::move(functions), handle));
}

MatmulLibrary::MatmulLibrary(const Queue& queue, std::unique_ptr<const Functions> functions, Handle handle)
    : queue_(queue), functions_(std::move(functions)), handle_(handle) {}

MatmulLibrary::~MatmulLibrary() = default;

// A matrix is as aligned as the worst of its columns.
MatmulLibrary::Key MatmulLibrary::key_of(const Call& call, std::span<const uint64_t> arguments) {
  Key key{};
  auto rest = std::ranges::copy(arguments.first(ir::MatrixProduct::kArgumentCount), key.begin()).out;
  for (const lt::Matrix& matrix : call.matrices) {
    const uint64_t strides =
        (arguments[matrix.stride] | arguments[matrix.batch_stride]) * matrix.element_bytes;
    key[matrix.address] = 1 << std::countr_zero(arguments[matrix.address] | strides | lt::kMostAlignment);
  }
  for (const Call::Role role : {Call::kA, Call::kD}) *rest++ = static_cast<int>(call.matrices[role].type);
  for (const lt::Transform each : {call.transform_of_a, call.transform_of_b})
    *rest++ = static_cast<int>(each);
  return key;
}

// The heuristic's first answer, and never the fastest in a trial, so that every run gives the same bits.
MatmulLibrary::Choice MatmulLibrary::choose(const Call& call, const Key& key,
                                            const Descriptors& descriptors) const {
  const std::scoped_lock lock(mutex_);
  if (const auto known = choices_.find(key); known != choices_.end()) return known->second;

  const Functions& library = *functions_;
  Preferences preferences = nullptr;
  if (library.create_preferences(&preferences) != kOk) return std::nullopt;
  const absl::Cleanup destroy = [&] { library.destroy_preferences(preferences); };
  const auto prefer = [&](lt::Preference which, auto value) {
    return set(library.set_preference, preferences, which, value);
  };
  const bool is_set =
      prefer(lt::Preference::workspace_bytes, lt::kWorkspaceBytes) &&
      prefer(lt::Preference::reduction_schemes, lt::kReduceInComputeType) &&
      std::ranges::all_of(lt::kAlignmentPreferences, [&](const auto& each) {
        return prefer(each.first, static_cast<uint32_t>(key[call.matrices[each.second].address]));
      });
  if (!is_set) return std::nullopt;

  lt::HeuristicResult best{};
  int found = 0;
  const Layout result = descriptors.layout(Call::kD);
  const Status status =
      library.get_heuristic(handle_, descriptors.operation(), descriptors.layout(Call::kA),
                            descriptors.layout(Call::kB), result, result, preferences, 1, &best, &found);
  if (status != kOk && status != kNoAlgorithm) return std::nullopt;  // which may pass, so it is not kept
  const Choice choice = status == kOk && found > 0 && best.status == kOk ? Choice(best.algorithm) : Choice();
  if (choices_.size() >= kMaxChoices) choices_.clear();
  try {
    choices_.emplace(key, choice);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the plan may be half run, and must go on
  }
  return choice;
}

bool MatmulLibrary::queue_call(const Call& call, const Key& key, std::span<const uint64_t> arguments,
                               std::byte* scratch, Stream stream) const {
  Descriptors descriptors(*functions_);
  if (!descriptors.describe(call, key)) return false;
  const Choice algorithm = choose(call, key, descriptors);
  if (!algorithm) return false;

  const auto data = [&](Call::Role role) { return pointer_to(arguments[call.matrices[role].address]); };
  const uint64_t zero = 0;
  const uint64_t workspace =
      (reinterpret_cast<uintptr_t>(scratch) + lt::kWorkspaceAlignment - 1) & -lt::kWorkspaceAlignment;
  const Layout result = descriptors.layout(Call::kD);
  return functions_->matmul(handle_, descriptors.operation(), &call.one, data(Call::kA),
                            descriptors.layout(Call::kA), data(Call::kB), descriptors.layout(Call::kB), &zero,
                            data(Call::kD), result, data(Call::kD), result, &*algorithm,
                            pointer_to(workspace), lt::kWorkspaceBytes, stream) == kOk;
}

bool MatmulLibrary::multiply(const Call& call, std::span<const uint64_t> arguments,
                             std::byte* scratch) const {
  const Key key = key_of(call, arguments);
  if (is_exiting || !ir::hold(call.conditions, key)) return false;
  bool is_queued = false;
  queue_.submit("calling cuBLASLt", [&](const Driver&, Stream stream) {
    is_queued = queue_call(call, key, arguments, scratch, stream);
    return kSuccess;
  });
  return is_queued;
}

}  // namespace plait::runtime::cuda
