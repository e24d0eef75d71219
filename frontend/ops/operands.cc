#include "frontend/ops/operands.h"

#include <algorithm>
#include <array>

#include "frontend/ops/promotion.h"
#include "frontend/record.h"

namespace plait::detail {
namespace {

bool are_compatible(int64_t a, int64_t b) { return a == b || a == 1 || b == 1; }

// Accumulates the shape and the device of an op's tensors.
class Broadcaster {
 public:
  Broadcaster(const Call& call, Common& common) : call_(call), common_(common) {}

  void add(const Tensor& x) {
    const Shape& shape = call_.defined(x).shape();
    if (count_ == 0) {
      common_.shape = shape;
      common_.device = x.device();
    } else {
      if (x.device() != common_.device) call_.check_same_device(*seen_.front(), x);
      if (shape != common_.shape) widen(x);
    }
    seen_.at(count_++) = &x;
  }

 private:
  void widen(const Tensor& x) {
    if (std::optional<Shape> shape = broadcast(common_.shape, x.shape())) {
      common_.shape = *std::move(shape);
      return;
    }
    const Tensor& other = **std::find_if(seen_.begin(), seen_.begin() + count_, [&](const Tensor* seen) {
      return !broadcast(seen->shape(), x.shape());
    });
    call_.fail<ShapeError>("cannot broadcast ", describe(other), " with ", describe(x), ": ",
                           describe_mismatch(other.shape(), x.shape()));
  }

  const Call& call_;
  Common& common_;
  std::array<const Tensor*, 3> seen_{};
  size_t count_ = 0;
};

}  // namespace

std::optional<Shape> broadcast(const Shape& a, const Shape& b) {
  const auto [shorter, longer] = a.size() < b.size() ? std::pair(&a, &b) : std::pair(&b, &a);
  const int64_t* aligned = longer->end() - shorter->size();
  if (!std::equal(shorter->begin(), shorter->end(), aligned, are_compatible)) return std::nullopt;
  const auto is_covered = [](int64_t extent, int64_t other) { return extent == other || extent == 1; };
  if (std::equal(shorter->begin(), shorter->end(), aligned, is_covered)) return *longer;

  ExtentList extents(longer->begin(), aligned);
  for (const int64_t extent : *shorter) {
    extents.push_back(extent == 1 ? *aligned : extent);
    ++aligned;
  }
  return Shape(extents);
}

std::string describe_mismatch(const Shape& a, const Shape& b) {
  int axis = -1;
  while (are_compatible(a[axis], b[axis])) --axis;
  const std::string which = axis == -1 ? "the last axes" : absl::StrCat("axes ", axis);
  return absl::StrCat(which, " are ", a[axis], " and ", b[axis]);
}

Common unify(const Call& call, std::initializer_list<const Operand*> operands, const Tensor* condition) {
  Common common;
  Broadcaster broadcaster(call, common);
  if (condition != nullptr) broadcaster.add(*condition);
  NumberKind numbers = NumberKind::boolean;
  for (const Operand* operand : operands) {
    if (const Tensor* x = operand->tensor()) {
      broadcaster.add(*x);
      common.dtype = promote(call, common.dtype, x->dtype());
    } else {
      numbers = std::max(numbers, kind_of(*operand));
    }
  }
  if (numbers > kind_of(common.dtype)) common.dtype = default_dtype(numbers);
  return common;
}

Tensor cast(const Call& call, const Tensor& x, DType dtype) {
  if (x.dtype() == dtype) return x;
  call.check_shape(x.shape(), dtype);
  return record_elementwise(ir::Op::cast, dtype, x.shape(), {&x}, call.caller);
}

Converted::Converted(const Call& call, const Operand& operand, const Common& common)
    : given_(operand.tensor()) {
  if (given_ == nullptr) {
    made_ =
        record_scalar(convert_number(call, OperandAccess::number(operand), common.dtype), {}, common.device);
  } else if (given_->dtype() != common.dtype) {
    made_ = cast(call, *given_, common.dtype);
  }
}

}  // namespace plait::detail
