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
using Bits = std::vector<uint64_t>;  // of a tensor's elements, in row-major order

struct Read {
  // `to_vector` stands for `item` too, where there is one element.
  enum class Way : uint8_t { eval, to_vector, copy_to };

  int step = 0;
  Way way = Way::eval;
};

// What the program holds of a value after its last use. It reads that when it ends.
enum class Keep : uint8_t { nothing, handle, view, storage };

// Axes, bounds and numbers are not stored. The operation draws them from the seed, to suit the operands that
// it finds, so a step stays valid when those change.
struct Step {
  const Operation* operation = nullptr;
  std::vector<int> operands;  // earlier steps
  uint64_t seed = 0;
  Extents shape;  // of a source
  DType dtype = f32;
  std::vector<Read> reads;  // of this step or earlier ones, before the next is recorded
  Keep keep = Keep::nothing;
};

// Seeds the extents, offsets and scalars of one run. The structure does not depend on it.
using Variation = uint64_t;
inline constexpr Variation kAsWritten = 0;

inline constexpr const char* kNarrowerCpu = "x86-64-v3";

struct Program {
  std::vector<Step> steps;
  std::vector<int> outputs;  // evaluated together, after the last step
  int64_t max_elements = 0;  // of any step
  std::vector<Variation> runs = {kAsWritten};
  bool is_for_narrower_cpu = false;  // where this machine can run that
  Device device = cpu;
};

struct Value {
  Tensor tensor;
  std::string code;  // the C++ expression that gave it
  // By an eager model that shares nothing with the library. Only small values that just move the elements of
  // inputs have them.
  std::optional<Bits> model;
  bool depends_on_order = false;  // of a summation, so that equal operands need not give equal bits
  std::string name;

  Extents shape() const { return {tensor.shape().begin(), tensor.shape().end()}; }
};

// A step that does not suit its operands. Any other exception is a fault of the library's.
struct Inapplicable : std::exception {};

// Records the first step that has no value yet.
void record_next(const Program& program, std::vector<Value>& values, Variation variation = kAsWritten);
std::vector<Value> record(const Program& program, Variation variation = kAsWritten);

// A value is read in some way, or else its handle goes.
struct Event {
  int step = 0;
  std::optional<Read::Way> way;
};

// What happens between recording this step and the next. A handle goes as soon as nothing needs it.
std::vector<Event> events_after(const Program& program, int step);

// The body of a test, which needs tests/support/random_tensor.h.
std::string to_string(const Program& program);

}  // namespace plait::fuzz
