#include "tests/random/execute.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <stdexcept>
#include <utility>

#include <plait/plait.h>

#include "tests/random/operation.h"

namespace plait::fuzz {
namespace {

Bits bits_of(std::span<const std::byte> bytes, size_t width) {
  Bits bits(bytes.size() / width);
  for (size_t i = 0; i < bits.size(); ++i) std::memcpy(bits.data() + i, bytes.data() + i * width, width);
  return bits;
}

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

template <class T>
Bits read_as(const Tensor& tensor, Read::Way way) {
  const std::vector<T> elements = way == Read::Way::copy_to ? copied<T>(tensor)
                                  : tensor.numel() == 1     ? std::vector<T>{tensor.item<T>()}
                                                            : tensor.to_vector<T>();
  return bits_of(std::as_bytes(std::span(elements)), sizeof(T));
}

Bits read_elements(const Tensor& tensor, Read::Way way) {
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

  Execution run(Variation variation) && {
    for (int step = 0; step < std::ssize(program_.steps); ++step) {
      record_next(program_, values_, variation);
      values_.back().model.reset();  // so that no later one is computed
      for (const Event& event : events_after(program_, step)) {
        event.way ? read(event.step, *event.way) : release(event.step);
      }
    }
    Tensors outputs;
    for (const int output : program_.outputs) outputs.push_back(values_[output].tensor);
    evaluate(outputs);
    for (const int output : program_.outputs) read(output, Read::Way::to_vector);
    for (const auto& [step, read_kept] : kept_) execution_.readings.push_back({step, read_kept()});
    return std::move(execution_);
  }

 private:
  // A contiguous result that got no memory of its own lies where an input did.
  void evaluate(const Tensors& tensors) {
    int64_t needed = 0;
    for (const Tensor& tensor : tensors) {
      if (!tensor.is_evaluated() && tensor.is_contiguous())
        needed = std::max(needed, static_cast<int64_t>(tensor.nbytes()));
    }
    const Counters before = counters();
    eval(tensors);
    const Counters cost = counters() - before;
    execution_.wrote_in_place |= cost.kernels_launched > 0 && cost.bytes_allocated < needed;
  }

  void read(int step, Read::Way way) {
    const Tensor& tensor = values_[step].tensor;
    if (way == Read::Way::eval) evaluate({tensor});
    execution_.readings.push_back({step, read_elements(tensor, way)});
  }

  void release(int step) {
    const Tensor tensor = std::exchange(values_[step].tensor, {});
    const Keep what = program_.steps[step].keep;
    if (what != Keep::nothing) kept_.emplace_back(step, keep(tensor, what));
  }

  const Program& program_;
  std::vector<Value> values_;
  std::vector<std::pair<int, std::function<Bits()>>> kept_;
  Execution execution_;
};

}  // namespace

Execution execute(const Program& program, Variation variation) { return Executor(program).run(variation); }

Bits read_bits(const Tensor& tensor) {
  return bits_of(tensor.to_bytes(), ir::byte_size(static_cast<ir::DType>(tensor.dtype())));
}

}  // namespace plait::fuzz
