// Compiled against the upstream header, to which it holds the library's own declarations.
#include <dlpack/dlpack.h>

#include <cstddef>
#include <iostream>

#include <plait/plait.h>

#include "frontend/io/formats/dlpack_abi.h"

using namespace plait::dlpack;

#define SAME_PLACE(Own, own, Theirs, theirs)                     \
  static_assert(sizeof(Own) == sizeof(Theirs));                  \
  static_assert(offsetof(Own, own) == offsetof(Theirs, theirs)); \
  static_assert(sizeof(Own{}.own) == sizeof(Theirs{}.theirs))

SAME_PLACE(Description, data, DLTensor, data);
SAME_PLACE(Description, device_type, DLTensor, device.device_type);
SAME_PLACE(Description, device_id, DLTensor, device.device_id);
SAME_PLACE(Description, ndim, DLTensor, ndim);
SAME_PLACE(Description, dtype.code, DLTensor, dtype.code);
SAME_PLACE(Description, dtype.bits, DLTensor, dtype.bits);
SAME_PLACE(Description, dtype.lanes, DLTensor, dtype.lanes);
SAME_PLACE(Description, shape, DLTensor, shape);
SAME_PLACE(Description, strides, DLTensor, strides);
SAME_PLACE(Description, byte_offset, DLTensor, byte_offset);
SAME_PLACE(Legacy, tensor, DLManagedTensor, dl_tensor);
SAME_PLACE(Legacy, deleter, DLManagedTensor, deleter);
SAME_PLACE(Versioned, major_version, DLManagedTensorVersioned, version.major);
SAME_PLACE(Versioned, deleter, DLManagedTensorVersioned, deleter);
SAME_PLACE(Versioned, flags, DLManagedTensorVersioned, flags);
SAME_PLACE(Versioned, tensor, DLManagedTensorVersioned, dl_tensor);

static_assert(kMajorVersion == DLPACK_MAJOR_VERSION);
static_assert(kReadOnly == DLPACK_FLAG_BITMASK_READ_ONLY && kCopied == DLPACK_FLAG_BITMASK_IS_COPIED);
static_assert(DeviceType::cpu == DeviceType{kDLCPU} && DeviceType::cuda == DeviceType{kDLCUDA});
static_assert(DeviceType::pinned == DeviceType{kDLCUDAHost} &&
              DeviceType::managed == DeviceType{kDLCUDAManaged});
static_assert(Code::signed_int == Code{kDLInt} && Code::unsigned_int == Code{kDLUInt});
static_assert(Code::ieee_float == Code{kDLFloat} && Code::bfloat == Code{kDLBfloat} &&
              Code::boolean == Code{kDLBool});
static_assert(Code::float8_e4m3fn == Code{kDLFloat8_e4m3fn} && Code::float8_e5m2 == Code{kDLFloat8_e5m2});

int main() {
  DLManagedTensorVersioned* managed = plait::to_dlpack(plait::arange(4).reshape({2, 2}));
  std::swap(managed->dl_tensor.strides[0], managed->dl_tensor.strides[1]);
  std::cout << plait::from_dlpack(managed);
}
