#include "frontend/errors.h"

#include <absl/strings/str_join.h>
#include <plait/lambdas.h>

#include "frontend/attribution.h"
#include "frontend/engine/node.h"
#include "frontend/tracing.h"
#include "runtime/cuda/devices.h"
#include "runtime/errors.h"
#include "runtime/execute/source_lines.h"

namespace plait::detail {

std::string describe(DType dtype) { return std::string(ir::name(to_ir(dtype))); }

std::string describe(std::span<const int64_t> extents) {
  return absl::StrCat("[", absl::StrJoin(extents, ", "), "]");
}

std::string describe(const Shape& shape) {
  const auto append = [](std::string* text, Extent extent) { *text += describe(extent); };
  return absl::StrCat("[", absl::StrJoin(extents_of(shape), ", ", append), "]");
}

std::string describe(const Tensor& x) { return describe(x.dtype()) + describe(x.shape()); }

std::string describe(Device device) {
  if (device == cpu) return "cpu";
  return absl::StrCat(device.kind == Device::Kind::cpu ? "cpu:" : "cuda:", device.index);
}

ir::SourceLine source_line(Caller place) {
  return {place.file_name(), static_cast<int>(place.line()), place.name()};
}

std::string describe(Caller place) { return runtime::short_name(source_line(place)); }

std::string Call::message(std::string_view problem) const {
  std::string text = std::string(op).append(": ").append(problem);
  const Caller place = attributed(caller);
  return place.line() == 0 ? text : absl::StrCat(describe(place), ": ", text);
}

const Tensor& Call::readable(const Tensor& x) const {
  const Node& node = *TensorAccess::node(defined(x));
  if (!node.is_traced) return x;
  // An operator cannot learn its caller's line, and the line that made the value is the next best.
  Call{op, caller.line() != 0 ? caller : node.where}.fail<Error>(
      describe(x),
      " is traced, and has no elements until its function is called or its loop runs: to choose by a value, "
      "use where or cond");
}

void Call::check_tracing(Extent named) const {
  if (Trace::current() == nullptr)
    fail<ShapeError>("the named extent '", describe(named), "' is used outside trace");
}

bool Call::defer(Extent nonnegative, absl::FunctionRef<std::string()> complaint) const {
  if (nonnegative.is_number()) return false;
  check_tracing(nonnegative);
  const Certainty holds = is_nonnegative(nonnegative);
  if (holds == Certainty::always) return true;
  // What never holds inside a loop does no harm if the loop never runs.
  if (holds == Certainty::never && ir::counters_in(expression_of(nonnegative)).empty()) return false;
  return Trace::current()->require(expression_of(nonnegative), [&] { return message(complaint()); });
}

bool Call::agree_when_called(Extent a, Extent b) const {
  if (!may_agree(a, b)) return false;
  require_equal<ShapeError>(a, b, [&] {
    return absl::StrCat("the extents ", describe(a), " and ", describe(b),
                        " differ (a named extent is never broadcast, and narrow gives a plain 1)");
  });
  return true;
}

void Call::check_device(Device device) const {
  if (device == cpu) return;
  if (device.kind != Device::Kind::cuda) fail<DeviceError>(describe(device), " does not exist");
  try {
    runtime::cuda_backend(device.index);
  } catch (const runtime::DeviceFailure& failure) {
    fail<DeviceError>(describe(device), " is not available: ", failure.what());
  } catch (const runtime::BadSetting& failure) {
    fail<Error>(failure.what());
  }
}

void Call::check_same_device(const Tensor& a, const Tensor& b) const {
  if (a.device() == b.device()) return;
  fail<DeviceError>(describe(a), " is on ", describe(a.device()), " and ", describe(b), " is on ",
                    describe(b.device()));
}

void Call::refuse_complex(const std::string& what) const {
  fail<DTypeError>("a real number is needed in place of ", what, ": use real, imag or abs");
}

void Call::check_dtype(DType dtype) const {
  if (static_cast<size_t>(dtype) >= ir::kDTypes.size())
    fail<DTypeError>("there is no dtype number ", static_cast<int>(dtype));
}

Extent Call::check_shape(const Shape& shape, DType dtype) const {
  check_dtype(dtype);
  if (const int limit = ir::max_rank(to_ir(dtype)); std::ssize(shape) > limit)
    fail<ShapeError>("rank ", shape.size(), " is above the limit of ", limit);
  int64_t bytes = ir::byte_size(to_ir(dtype));
  int64_t count = 1;
  bool has_names = false;
  for (const int64_t word : words_of(shape)) {
    if (word < 0) [[unlikely]] {
      require<ShapeError>(ExtentAccess::from_word(word),
                          [&] { return "the shape " + describe(shape) + " has a negative extent"; });
      has_names = true;
      continue;
    }
    if (word != 0 && __builtin_mul_overflow(bytes, word, &bytes)) {
      fail<ShapeError>("the size of ", describe(dtype), describe(shape), " does not fit in 63 bits");
    }
    count *= word;
  }
  return has_names ? element_count(shape) : count;
}

int Call::axis(const Tensor& x, int64_t axis, int added) const {
  const int rank = x.ndim() + added;
  if (axis < -rank || axis >= rank) fail<ShapeError>("axis ", axis, " is out of range for ", describe(x));
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

ir::VariableSet Call::axes(const Tensor& x, const Axes& axes) const {
  ir::VariableSet set;
  for (const int64_t given : axes) {
    const int found = axis(x, given);
    if (set.contains(found))
      fail<ShapeError>("axis ", found, " of ", describe(x), " comes twice in ",
                       describe(std::span(axes.begin(), axes.end())));
    set.insert(found);
  }
  return set;
}

Extent Call::add(Extent a, Extent b) const {
  int64_t sum = 0;
  if (!are_numbers(a, b)) return a + b;
  if (__builtin_add_overflow(a.value(), b.value(), &sum))
    fail<ShapeError>(a.value(), " + ", b.value(), " does not fit in 63 bits");
  return sum;
}

Extent Call::multiply(Extent a, Extent b) const {
  int64_t product = 0;
  if (!are_numbers(a, b)) return a * b;
  if (__builtin_mul_overflow(a.value(), b.value(), &product))
    fail<ShapeError>(a.value(), " * ", b.value(), " does not fit in 63 bits");
  return product;
}

void check_argument_count(const char* op, size_t wanted, size_t given, Caller caller) {
  if (wanted != given)
    Call{op, caller}.fail<Error>("the function does not fit: the number of its parameters is ", wanted,
                                 ", and not ", given);
}

}  // namespace plait::detail

namespace plait {

Tensors Error::arguments() const { return arguments_ == nullptr ? Tensors() : *arguments_; }

}  // namespace plait
