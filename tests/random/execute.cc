#include "tests/random/execute.h"

#include <algorithm>
#include <functional>
#include <stdexcept>
#include <utility>

#include <plait/plait.h>

#include "tests/random/bits.h"
#include "tests/random/operation.h"

namespace plait::fuzz {
namespace {

// The destination is not aligned for vectors, and lies between elements that must stay as they are.
template <class T>
std::vector<T> copied(const Tensor& tensor) {
  constexpr int kMargin = 33;
  constexpr T kUntouched = 77;
  std::vector<T> memory(tensor.numel() + 2 * kMargin, kUntouched);
  tensor.copy_to(std::span(memory.data() + kMargin, tensor.numel()));
  for (int i = 0; i < kMargin; ++i) {
    if (memory[i] != kUntouched || memory.rbegin()[i] != kUntouched)
      throw std::runtime_error("copy_to wrote outside its destination");
  }
  return {memory.begin() + kMargin, memory.end() - kMargin};
}

// The destination has its axes in any order, some of them backwards, and gaps that must stay as they are.
Bits copied_strided(const Tensor& tensor) {
  constexpr auto kUntouched = std::byte{77};
  Random random(tensor.numel() + tensor.ndim());
  std::vector<int64_t> strides(tensor.ndim());
  int64_t span = random.pick({1, 1, 1, 2}), first = 0;
  std::vector<int> axes = random.permutation(tensor.ndim());
  if (random.one_in(2)) std::ranges::sort(axes, std::greater());
  for (const int axis : axes) {
    strides[axis] = random.one_in(4) ? -span : span;
    if (strides[axis] < 0) first += span * std::max<int64_t>(tensor.size(axis) - 1, 0);
    span = span * std::max<int64_t>(tensor.size(axis), 1) + random.pick({0, 1, 5});
  }
  if (tensor.numel() == 0) return read_bits(tensor);
  const auto size = static_cast<int64_t>(tensor.nbytes()) / tensor.numel();
  std::vector<std::byte> memory((span + 2) * size, kUntouched);
  tensor.copy_to(&memory[(first + 1) * size], tensor.dtype(), strides);

  std::vector<std::byte> elements;
  for (int64_t element = 0; element < tensor.numel(); ++element) {
    int64_t offset = first + 1;
    for (int64_t axis = tensor.ndim(), rest = element; axis-- > 0; rest /= tensor.size(axis))
      offset += rest % tensor.size(axis) * strides[axis];
    for (std::byte& each : std::span(memory).subspan(offset * size, size))
      elements.push_back(std::exchange(each, kUntouched));
  }
  if (std::ranges::count(memory, kUntouched) != std::ssize(memory))
    throw std::runtime_error("copy_to wrote between its elements");
  return bits_of(elements, size);
}

template <class T>
Bits read_as(const Tensor& tensor, Read::Way way) {
  const std::vector<T> elements = way == Read::Way::copy_to ? copied<T>(tensor)
                                  : tensor.numel() == 1     ? std::vector<T>{tensor.item<T>()}
                                                            : tensor.to_vector<T>();
  return bits_of(std::as_bytes(std::span(elements)), sizeof(T));
}

Bits read_elements(const Tensor& tensor, Read::Way way) {
  if (way == Read::Way::copy_strided) return copied_strided(tensor);
  switch (tensor.dtype()) {
    case f32:
      return read_as<float>(tensor, way);
    case f64:
      return read_as<double>(tensor, way);
    case i32:
      return read_as<int32_t>(tensor, way);
    case u8:
      return read_as<uint8_t>(tensor, way);
    default:
      return read_bits(tensor);
  }
}

// Holds that much of the tensor, and reads all of it later.
std::function<Bits()> keep(const Tensor& tensor, Keep what) {
  if (what == Keep::storage) {
    return [storage = tensor.storage(), dtype = tensor.dtype(), shape = Shape(tensor.shape()),
            strides = tensor.strides(), offset = tensor.byte_offset()] {
      return read_bits(from_storage(storage, dtype, shape, strides, offset));
    };
  }
  if (what == Keep::view) {
    return [reversed = tensor.flip(Random(0).permutation(tensor.ndim()))] {
      const Bits bits = read_bits(reversed);
      return Bits(bits.rbegin(), bits.rend());
    };
  }
  return [tensor] { return read_bits(tensor); };
}

class Executor {
 public:
  explicit Executor(const Program& program) : program_(program) {}

  Readings run(Variation variation) && {
    for (int step = 0; step < std::ssize(program_.steps); ++step) {
      record_next(program_, values_, variation);
      values_.back().model.reset();  // so that no later one is computed
      for (const Event& event : events_after(program_, step)) {
        event.way ? read(event.step, *event.way) : release(event.step);
      }
    }
    Tensors outputs;
    for (const int output : program_.outputs) outputs.push_back(values_[output].tensor);
    eval(outputs);
    for (const int output : program_.outputs) read(output, Read::Way::to_vector);
    for (const auto& [step, read_kept] : kept_) readings_.push_back({step, read_kept()});
    return std::move(readings_);
  }

 private:
  void read(int step, Read::Way way) {
    const Tensor& tensor = values_[step].tensor;
    if (way == Read::Way::eval) tensor.eval();
    readings_.push_back({step, read_elements(tensor, way)});
  }

  void release(int step) {
    const Tensor tensor = std::exchange(values_[step].tensor, {});
    const Keep what = program_.steps[step].keep;
    if (what != Keep::nothing) kept_.emplace_back(step, keep(tensor, what));
  }

  const Program& program_;
  std::vector<Value> values_;
  std::vector<std::pair<int, std::function<Bits()>>> kept_;
  Readings readings_;
};

}  // namespace

Readings execute(const Program& program, Variation variation) { return Executor(program).run(variation); }

}  // namespace plait::fuzz
