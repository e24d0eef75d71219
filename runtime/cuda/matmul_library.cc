#include "runtime/cuda/matmul_library.h"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <new>
#include <string>
#include <vector>

#include "codegen/cuda/cublas_lt.h"
#include "codegen/cuda/toolkit.h"
#include "codegen/shared_library.h"
#include "runtime/errors.h"
#include "runtime/fork.h"
#include "runtime/settings.h"

namespace plait::runtime::cuda {
namespace {

namespace lt = codegen::cublas_lt;

constexpr size_t kMaxChoices = 4096;

// The library's own exit handlers may run before a program's static destructors.
constinit std::atomic<bool> is_exiting = false;

void warn_once_of_no_cublas_lt(const std::string& reason) {
  static constinit std::atomic<bool> has_warned = false;
  if (has_warned.exchange(true)) return;
  const std::string text =
      "plait: cuBLASLt " + reason +
      ", so large matrix products run in slower kernels. PyPI's nvidia-cublas has it, and "
      "PLAIT_CUBLASLT=0 silences this.\n";
  std::fputs(text.c_str(), stderr);
}

class LoadedMatmul final : public LoadedRoutine {
 public:
  LoadedMatmul(const MatmulLibrary& library, const ir::MatrixProduct& product)
      : library_(library), product_(lt::describe(product)) {}

  size_t scratch_bytes() const override { return kPlaitCublasLtScratchBytes; }
  bool accepts(std::span<const uint64_t> arguments) const override {
    return library_.accepts(product_, arguments);
  }
  bool try_call(std::span<const uint64_t> arguments, std::byte* scratch) const override {
    return library_.multiply(product_, arguments, scratch);
  }

 private:
  const MatmulLibrary& library_;
  PlaitMatmul product_;
};

}  // namespace

std::unique_ptr<const MatmulLibrary> MatmulLibrary::open(const Queue& queue, int driver_version) {
  const std::string& named = settings().cublas_lt;
  if (named == "0") return nullptr;
  PlaitCublasLt functions{};
  try {
    const NoFork no_fork;
    const codegen::SharedLibrary library(
        named.empty() ? codegen::toolkit_files(lt::kLibraryName, driver_version / 1000, settings().nvrtc)
                      : std::vector{named});
    for (int index = 0; index < kPlaitCublasLtFunctionCount; ++index)
      library.bind(functions.functions[index], kPlaitCublasLtNames[index]);
  } catch (const codegen::MissingLibrary& failure) {
    if (!named.empty())
      throw DeviceFailure(std::string("PLAIT_CUBLASLT names no cuBLASLt (") + failure.what() + ")");
    warn_once_of_no_cublas_lt(std::string("is missing (") + failure.what() + ")");
    return nullptr;
  }
  void* handle = nullptr;
  queue.submit("starting cuBLASLt", [&](const Driver&, Stream) {
    handle = plait_create_cublas_lt(&functions);
    return kSuccess;
  });
  if (handle == nullptr) {
    warn_once_of_no_cublas_lt("does not start on this device");
    return nullptr;
  }
  std::atexit([] { is_exiting = true; });
  return std::unique_ptr<const MatmulLibrary>(new MatmulLibrary(queue, functions, handle));
}

std::unique_ptr<const LoadedRoutine> MatmulLibrary::load(const ir::MatrixProduct& product) const {
  return std::make_unique<LoadedMatmul>(*this, product);
}

MatmulLibrary::Key MatmulLibrary::key_of(const PlaitMatmul& product, std::span<const uint64_t> arguments) {
  Key key{};
  auto rest = std::ranges::copy(arguments.last(ir::MatrixProduct::kSizes), key.begin()).out;
  for (const PlaitMatrix& matrix : product.matrices)
    *rest++ = plait_matrix_alignment(&matrix, arguments.data());
  std::ranges::copy(
      std::array{product.matrices[kPlaitMatrixA].type, product.matrices[kPlaitMatrixD].type,
                 product.compute_type, product.transform_of_a, product.transform_of_b, product.bias},
      rest);
  return key;
}

PlaitMatmulChoice MatmulLibrary::recall(const Key& key) const {
  const std::scoped_lock lock(mutex_);
  const auto known = choices_.find(key);
  return known != choices_.end() ? known->second : PlaitMatmulChoice();
}

void MatmulLibrary::remember(const Key& key, const PlaitMatmulChoice& choice) const noexcept {
  const std::scoped_lock lock(mutex_);
  if (choices_.size() >= kMaxChoices) choices_.clear();
  try {
    choices_.emplace(key, choice);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the plan may be half run, and must go on
  }
}

bool MatmulLibrary::accepts(const PlaitMatmul& product, std::span<const uint64_t> arguments) const {
  if (is_exiting || !plait_suits_cublas_lt(&product, arguments.data())) return false;
  const Key key = key_of(product, arguments);
  PlaitMatmulChoice choice = recall(key);
  if (choice.state == kPlaitNotChosen) {
    queue_.submit("calling cuBLASLt", [&](const Driver&, Stream) {
      const PlaitMatmulCall call{&functions_, handle_, &product, arguments.data(), 0, nullptr};
      plait_choose_matmul(&call, &choice);
      return kSuccess;
    });
    if (choice.state != kPlaitNotChosen) remember(key, choice);
  }
  return choice.state == kPlaitChosen;
}

bool MatmulLibrary::multiply(const PlaitMatmul& product, std::span<const uint64_t> arguments,
                             std::byte* scratch) const {
  if (is_exiting || !plait_suits_cublas_lt(&product, arguments.data())) return false;
  const Key key = key_of(product, arguments);
  PlaitMatmulChoice choice = recall(key);
  const PlaitChoiceState before = choice.state;
  bool is_queued = false;
  queue_.submit("calling cuBLASLt", [&](const Driver&, Stream stream) {
    const PlaitMatmulCall call{
        &functions_, handle_, &product, arguments.data(), reinterpret_cast<uintptr_t>(scratch), stream};
    is_queued = plait_queue_matmul(&call, &choice);
    return kSuccess;
  });
  if (choice.state != before) remember(key, choice);
  return is_queued;
}

}  // namespace plait::runtime::cuda
