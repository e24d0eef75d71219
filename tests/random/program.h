// A random program as data: it can be recorded any number of times, printed as C++, and edited.
#pragma once

#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <vector>

#include <plait/tensor.h>

namespace plait::fuzz {

struct Operation;
using Extents = std::vector<int64_t>;

// Axes, bounds and numbers are not stored. The operation draws them from the seed, to suit the operands that
// it finds, so a step stays valid when those change.
struct Step {
  const Operation* operation = nullptr;
  std::vector<int> operands;  // earlier steps
  uint64_t seed = 0;
  Extents shape;  // of a source
  DType dtype = f32;
};

struct Program {
  std::vector<Step> steps;
  std::vector<int> outputs;  // evaluated together
  int64_t max_elements = 0;  // of any step
};

struct Value {
  Tensor tensor;
  std::string code;  // the C++ expression that gave it
  // Its bits in row-major order, by an eager model that shares nothing with the library. Only small values
  // that just move the elements of inputs have them.
  std::optional<std::vector<uint64_t>> model;
  std::string name;

  Extents shape() const { return {tensor.shape().begin(), tensor.shape().end()}; }
};

// A step that does not suit its operands. Any other exception is a fault of the library's.
struct Inapplicable : std::exception {};

// Records the first step that has no value yet.
void record_next(const Program& program, std::vector<Value>& values);
std::vector<Value> record(const Program& program);

// The body of a test, which needs tests/support/random_tensor.h.
std::string to_string(const Program& program);

}  // namespace plait::fuzz
