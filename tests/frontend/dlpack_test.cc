#include <array>

#include <plait/plait.h>

#include "frontend/io/formats/dlpack_abi.h"
#include "tests/frontend/costs.h"
#include "tests/frontend/expectations.h"

namespace plait {
namespace {

using dlpack::Code, dlpack::DeviceType, dlpack::Legacy, dlpack::Versioned;

struct Deleter {
  void operator()(Versioned* managed) const { managed->deleter(managed); }
};
using Export = std::unique_ptr<Versioned, Deleter>;

constexpr DLPackOptions kShared{.copy = false};

Export exported(const Tensor& x, const DLPackOptions& options = kShared) {
  return Export(reinterpret_cast<Versioned*>(to_dlpack(x, options)));
}

const void* address_of(const Tensor& x) {
  return static_cast<const std::byte*>(x.storage().data()) + x.byte_offset();
}

TEST(DLPackExport, DescribesAViewWithoutCopyingIt) {
  const Tensor view = counting({3, 4}).t().flip(1)[Slice(1)];
  Export managed;
  EXPECT_EQ(cost_of([&] { managed = exported(view); }).bytes_allocated, 0);
  const dlpack::Description& tensor = managed->tensor;
  EXPECT_EQ(managed->major_version, 1);
  EXPECT_EQ(managed->flags, dlpack::kReadOnly);
  EXPECT_EQ(tensor.device_type, DeviceType::cpu);
  EXPECT_EQ(tensor.dtype, (dlpack::DataType{Code::ieee_float, 32}));
  EXPECT_EQ(Shape(std::span<const int64_t>(tensor.shape, tensor.ndim)), Shape({3, 3}));
  EXPECT_EQ(Shape(std::span<const int64_t>(tensor.strides, tensor.ndim)), Shape({1, -4}));
  EXPECT_EQ(tensor.byte_offset, 0);
  EXPECT_EQ(*static_cast<const float*>(tensor.data), 9);
}

TEST(DLPackExport, KeepsItsValueThroughUpdatesAndOutlivesTheTensor) {
  Tensor x = ones({4096}).eval();
  const Export managed = exported(x);
  x.set(0, 5);
  x += 1;
  x.eval();
  x = {};
  zeros({4096}).eval();
  EXPECT_EQ(*static_cast<const float*>(managed->tensor.data), 1);
}

TEST(DLPackExport, OfACopyIsTheReceiversToWrite) {
  const Tensor x = counting({2});
  const Export managed = exported(x, {});
  EXPECT_EQ(managed->flags, dlpack::kCopied);
  *static_cast<float*>(managed->tensor.data) = 7;
  EXPECT_TRUE(holds(x, {0, 1}));
}

TEST(DLPackExport, OfNoElementsHasNoAddress) { EXPECT_EQ(exported(zeros({2, 0}))->tensor.data, nullptr); }

TEST(DLPackExport, RefusesWhatHasNoElementsToGive) {
  EXPECT_REFUSED(Error, "holds nothing", to_dlpack(Tensor()));
  EXPECT_REFUSED(DeviceError, "takes no stream", to_dlpack(ones({1}), {.stream = nullptr}));
  EXPECT_THROW(to_dlpack(take(counting({2}), tensor({5}))), IndexError);
}

TEST(DLPack, RoundTripsShareEveryDType) {
  for (const DType dtype : kAllDTypes) {
    for (const Tensor& x : {counting({2, 3}, dtype).t(), counting({}, dtype), counting({5}, dtype).flip(0)}) {
      for (const Tensor& back : {from_dlpack(to_dlpack(x, kShared), kShared),
                                 from_dlpack(to_legacy_dlpack(x, kShared), kShared)}) {
        EXPECT_TRUE(equal(back, x)) << dtype;
        EXPECT_EQ(address_of(back), address_of(x)) << dtype;
      }
    }
  }
}

class DLPackImport : public testing::Test {
 protected:
  DLManagedTensorVersioned* given() { return reinterpret_cast<DLManagedTensorVersioned*>(&managed); }

  int deletions = 0;
  std::array<float, 7> memory = {0, 1, 2, 3, 4, 5, 6};
  std::array<int64_t, 2> shape = {2, 3};
  std::array<int64_t, 2> strides = {-1, 2};
  Versioned managed = {.major_version = 1,
                       .minor_version = 99,
                       .context = &deletions,
                       .deleter = [](Versioned* self) { ++*static_cast<int*>(self->context); },
                       .tensor = {.data = memory.data(),
                                  .device_type = DeviceType::cpu,
                                  .ndim = 2,
                                  .dtype = {Code::ieee_float, 32},
                                  .shape = shape.data(),
                                  .strides = strides.data(),
                                  .byte_offset = 8}};
};

TEST_F(DLPackImport, FollowsStridesAndOffset) {
  EXPECT_TRUE(holds(from_dlpack(given()), {2, 4, 6, 1, 3, 5}));
}

TEST_F(DLPackImport, TakesNullStridesAndANullDeleter) {
  managed.tensor.strides = nullptr;
  managed.tensor.byte_offset = 4;
  managed.deleter = nullptr;
  EXPECT_TRUE(holds(from_dlpack(given()), {1, 2, 3, 4, 5, 6}));
}

TEST_F(DLPackImport, IsReleasedWhenTheLastReaderHasBeenComputed) {
  const Tensor pending = from_dlpack(given(), kShared) + 1;
  EXPECT_EQ(deletions, 0);
  pending.eval();
  EXPECT_EQ(deletions, 1);
}

TEST_F(DLPackImport, OfACopyIsReleasedAtOnce) {
  const Tensor x = from_dlpack(given());
  EXPECT_EQ(deletions, 1);
  memory.fill(0);
  EXPECT_TRUE(holds(x, {2, 4, 6, 1, 3, 5}));
}

TEST_F(DLPackImport, IsNeverWritten) {
  std::vector<float> large(4096, 1);
  shape = {2, 2048};
  managed.tensor.data = large.data();
  managed.tensor.strides = nullptr;
  managed.tensor.byte_offset = 0;
  Tensor x = from_dlpack(given(), kShared);
  x.set(0, 9);
  EXPECT_EQ(x.eval().sum().item<int>(), 10 * 2048);
  EXPECT_EQ(large[0], 1);
}

TEST_F(DLPackImport, OfNoElementsNeedsNoAddress) {
  shape = {0, 3};
  managed.tensor.data = nullptr;
  EXPECT_EQ(from_dlpack(given()).shape(), Shape({0, 3}));
  EXPECT_EQ(deletions, 1);
}

TEST_F(DLPackImport, IsReleasedOnceWhenItIsRefused) {
  const Versioned good = managed;
  int refusals = 0;
  const auto expect_refused = [&](const std::type_info& type, std::string_view text) {
    EXPECT_TRUE(is_refused([&] { from_dlpack(given()); }, type, text, __FILE__));
    EXPECT_EQ(deletions, ++refusals) << text;
    managed = good;
  };
  managed.major_version = 2;
  expect_refused(typeid(Error), "DLPack 2");
  managed.tensor.dtype = {Code::complex, 32};
  expect_refused(typeid(DTypeError), "type code 5 of 32 bits");
  managed.tensor.dtype.lanes = 4;
  expect_refused(typeid(DTypeError), "4 lanes");
  managed.tensor.device_type = static_cast<DeviceType>(4);
  expect_refused(typeid(DeviceError), "device type 4");
  managed.tensor.ndim = -1;
  expect_refused(typeid(ShapeError), "rank -1");
  managed.tensor.shape = nullptr;
  expect_refused(typeid(ShapeError), "shape is null");
  managed.tensor.data = nullptr;
  expect_refused(typeid(Error), "elements is null");
  strides = {1, int64_t{1} << 61};
  expect_refused(typeid(ShapeError), "63 bits");
  shape = {-2, 3};
  expect_refused(typeid(ShapeError), "negative");
  EXPECT_REFUSED(Error, "null", from_dlpack(static_cast<DLManagedTensor*>(nullptr)));
}

}  // namespace
}  // namespace plait
