#include <algorithm>
#include <array>
#include <memory>
#include <utility>
#include <vector>

#include <plait/creation.h>
#include <plait/dlpack.h>
#include <plait/other_arrays.h>

#include "frontend/engine/devices.h"
#include "frontend/engine/failure.h"
#include "frontend/engine/strides.h"
#include "frontend/io/formats/dlpack_abi.h"
#include "frontend/ops/promotion.h"

namespace plait {
namespace {

using detail::Call, detail::describe;
using dlpack::Code, dlpack::Description, dlpack::DeviceType, dlpack::Legacy, dlpack::Versioned;
using runtime::cuda::Stream;

dlpack::DataType data_type_of(DType dtype) {
  const auto bits = static_cast<uint8_t>(8 * detail::byte_size(dtype));
  if (dtype == boolean) return {Code::boolean, bits};
  if (dtype == bf16) return {Code::bfloat, bits};
  if (dtype == f8e4m3) return {Code::float8_e4m3fn, bits};
  if (dtype == f8e5m2) return {Code::float8_e5m2, bits};
  if (detail::is_complex(dtype)) return {Code::complex, bits};
  if (detail::is_float(dtype)) return {Code::ieee_float, bits};
  return {ir::is_signed(detail::to_ir(dtype)) ? Code::signed_int : Code::unsigned_int, bits};
}

void check_stream(const Call& call, const DLPackOptions& options, Device device) {
  if (options.stream && device == cpu) call.fail<DeviceError>("a tensor on the CPU takes no stream");
}

// Dense elements on the host need no kernel.
Tensor private_copy(const Call& call, const Tensor& x) {
  if (x.device() != cpu || !x.is_evaluated() || !x.is_contiguous() || x.numel() == 0)
    return copy({x, call.caller});
  const auto* first = static_cast<const std::byte*>(x.storage(call.caller).data()) + x.byte_offset();
  return from_bytes({first, x.nbytes()}, x.shape(), x.dtype(), call.caller);
}

// What an exported struct keeps alive. Its Storage counts as a reader, so no update overwrites the memory.
template <class Managed>
class Loan {
 public:
  static Managed* of(const Call& call, const Tensor& given, const DLPackOptions& options) {
    check_stream(call, options, call.readable(given).device());
    detail::check_constant("to_dlpack", given, call.caller);
    return detail::with_public_errors(call, [&] {
      return &(new Loan(call, options.copy ? private_copy(call, given) : given, options.stream))->managed_;
    });
  }

 private:
  Loan(const Call& call, const Tensor& x, std::optional<void*> stream)
      : storage_(x.storage(call.caller)), extents_(x.shape().begin(), x.shape().end()) {
    for (const int64_t stride : x.strides()) extents_.push_back(stride);
    if (stream) {
      queue_ = &queue_of(call, x.device());
      reader_ = static_cast<Stream>(*stream);
      queue_->precede(reader_);
    }
    auto* base = static_cast<std::byte*>(const_cast<void*>(storage_.data()));
    // Some receivers ignore the offset, so it goes into the address.
    managed_.tensor = {.data = x.numel() == 0 ? nullptr : base + x.byte_offset(),
                       .device_type = x.device() == cpu ? DeviceType::cpu : DeviceType::cuda,
                       .device_id = x.device().index,
                       .ndim = x.ndim(),
                       .dtype = data_type_of(x.dtype()),
                       .shape = extents_.data(),
                       .strides = extents_.data() + x.ndim()};
    managed_.context = this;
    managed_.deleter = [](Managed* self) { delete static_cast<Loan*>(self->context); };
  }

  // The pool would hand the memory out again, in the order of plait's stream alone.
  ~Loan() {
    if (queue_ != nullptr) queue_->outlast(reader_);
  }

  Managed managed_{};
  Storage storage_;
  std::vector<int64_t> extents_;  // the shape, and then the strides
  const runtime::cuda::Queue* queue_ = nullptr;
  Stream reader_ = nullptr;
};

DType dtype_in(const Call& call, const Description& tensor) {
  for (int number = 0; number < std::ssize(ir::kDTypes); ++number) {
    if (data_type_of(static_cast<DType>(number)) == tensor.dtype) return static_cast<DType>(number);
  }
  call.fail<DTypeError>("no dtype holds DLPack's type code ", static_cast<int>(tensor.dtype.code), " of ",
                        static_cast<int>(tensor.dtype.bits), " bits and ", tensor.dtype.lanes, " lanes");
}

Device device_in(const Call& call, const Description& tensor) {
  if (tensor.device_type == DeviceType::cpu || tensor.device_type == DeviceType::pinned) return cpu;
  if (tensor.device_type == DeviceType::cuda || tensor.device_type == DeviceType::managed)
    return {Device::Kind::cuda, tensor.device_id};
  call.fail<DeviceError>("DLPack's device type ", static_cast<int>(tensor.device_type),
                         " is neither a CPU nor a CUDA device");
}

Shape list_in(const Call& call, const int64_t* numbers, int count) {
  const std::span list(numbers, count);
  // They would be taken for named extents.
  if (std::ranges::any_of(list, detail::is_name)) call.fail<ShapeError>(describe(list), " is out of range");
  return list;
}

// The bytes that a layout with elements covers, on either side of its first element's start.
struct Reach {
  int64_t below = 0;
  int64_t above = 0;
};

Reach reach_of(const Call& call, const Shape& shape, const Strides& strides, DType dtype) {
  const int64_t size = detail::byte_size(dtype);
  Reach reach{0, size};
  for (std::ptrdiff_t axis = 0; axis < std::ssize(shape); ++axis) {
    const bool descends = strides[axis] < 0;
    int64_t& side = descends ? reach.below : reach.above;
    int64_t bytes = 0;
    if (__builtin_mul_overflow(strides[axis], (shape[axis] - 1) * (descends ? -size : size), &bytes) ||
        __builtin_add_overflow(side, bytes, &side) || reach.below > INT64_MAX - reach.above) {
      call.fail<ShapeError>("the strides ", describe(strides), " reach further than 63 bits");
    }
  }
  return reach;
}

// Dropping the last copy of `owner` calls the deleter.
Tensor borrow(const Call& call, const Description& tensor, std::shared_ptr<void> owner,
              const DLPackOptions& options) {
  const DType dtype = dtype_in(call, tensor);
  const Device device = device_in(call, tensor);
  call.check_device(device);
  check_stream(call, options, device);
  if (tensor.ndim < 0 || tensor.ndim > detail::kMaxRank)
    call.fail<ShapeError>("the rank ", tensor.ndim, " is not from 0 to ", detail::kMaxRank);
  if (tensor.ndim > 0 && tensor.shape == nullptr) call.fail<ShapeError>("the shape is null");
  const Shape shape = list_in(call, tensor.shape, tensor.ndim);
  const bool is_empty = call.check_shape(shape, dtype).value() == 0;
  if (!is_empty && tensor.data == nullptr) call.fail<Error>("the address of the elements is null");
  const Strides strides = tensor.strides == nullptr || is_empty ? detail::row_major_strides(shape)
                                                                : list_in(call, tensor.strides, tensor.ndim);
  const Reach reach = is_empty ? Reach() : reach_of(call, shape, strides, dtype);
  const std::byte* lowest =
      is_empty ? nullptr : static_cast<const std::byte*>(tensor.data) + tensor.byte_offset - reach.below;

  return detail::with_public_errors(call, [&] {
    if (options.stream) queue_of(call, device).follow(static_cast<Stream>(*options.stream));
    Storage storage = Storage::borrow(
        lowest, reach.below + reach.above, [kept = std::move(owner)]() mutable { kept.reset(); }, device,
        call.caller);
    const Tensor borrowed = from_storage(std::move(storage), dtype, shape, strides, reach.below, call.caller);
    return options.copy ? private_copy(call, borrowed) : borrowed;
  });
}

template <class Managed>
void discard(Managed* managed) {
  if (managed != nullptr && managed->deleter != nullptr) managed->deleter(managed);
}

template <class Managed>
std::shared_ptr<Managed> take_over(const Call& call, void* managed) {
  if (managed == nullptr) call.fail<Error>("the tensor is null");
  return {static_cast<Managed*>(managed), discard<Managed>};
}

}  // namespace

DLManagedTensorVersioned* to_dlpack(const Tensor& x, const DLPackOptions& options, Caller caller) {
  Versioned* managed = Loan<Versioned>::of({"to_dlpack", caller}, x, options);
  managed->major_version = dlpack::kMajorVersion;
  managed->flags = options.copy ? dlpack::kCopied : dlpack::kReadOnly;
  return reinterpret_cast<DLManagedTensorVersioned*>(managed);
}

DLManagedTensor* to_legacy_dlpack(const Tensor& x, const DLPackOptions& options, Caller caller) {
  return reinterpret_cast<DLManagedTensor*>(Loan<Legacy>::of({"to_legacy_dlpack", caller}, x, options));
}

Tensor from_dlpack(DLManagedTensorVersioned* managed, const DLPackOptions& options, Caller caller) {
  const Call call{"from_dlpack", caller};
  const std::shared_ptr<Versioned> owner = take_over<Versioned>(call, managed);
  if (owner->major_version != dlpack::kMajorVersion)
    call.fail<Error>("the tensor is of DLPack ", owner->major_version, ", and plait reads version 1");
  return borrow(call, owner->tensor, owner, options);
}

Tensor from_dlpack(DLManagedTensor* managed, const DLPackOptions& options, Caller caller) {
  const Call call{"from_dlpack", caller};
  const std::shared_ptr<Legacy> owner = take_over<Legacy>(call, managed);
  return borrow(call, owner->tensor, owner, options);
}

void discard_dlpack(DLManagedTensorVersioned* managed) noexcept {
  discard(reinterpret_cast<Versioned*>(managed));
}
void discard_dlpack(DLManagedTensor* managed) noexcept { discard(reinterpret_cast<Legacy*>(managed)); }

}  // namespace plait
