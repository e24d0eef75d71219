// A random program as data: it can be recorded any number of times, printed as C++, and edited.
#pragma once

#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <vector>

#include <plait/tensor.h>

#include "tests/support/machines.h"
#include "tests/support/random_tensor.h"

namespace plait::fuzz {

struct Operation;
using Extents = std::vector<int64_t>;
using Bits = std::vector<uint64_t>;  // of a tensor's elements, in row-major order

struct Read {
  // `to_vector` stands for `item` too, where there is one element.
  enum class Way : uint8_t { eval, to_vector, copy_to, copy_strided };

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
  std::optional<Elements> elements;  // of a stored source, if its seed is not to choose them
  std::string equation;              // of an einsum whose operands were made for it
  std::vector<Read> reads;           // of this step or earlier ones, before the next is recorded
  Keep keep = Keep::nothing;
};

// Seeds the extents, offsets and scalars of one run. The structure does not depend on it.
using Variation = uint64_t;
inline constexpr Variation kAsWritten = 0;

// An exported program is traced too. Neither kind reads or keeps values along the way.
enum class Mode : uint8_t { eager, traced, exported };

struct Program {
  std::vector<Step> steps;
  std::vector<int> outputs;  // evaluated together, after the last step
  int64_t max_elements = 0;  // of any step
  std::vector<Variation> runs = {kAsWritten};
  Mode mode = Mode::eager;
  bool is_differentiated = false;  // its results are then the gradients of its outputs
  Machine machine;
  std::optional<int> other_cores;  // with which it must give the same bits
  Device device = cpu;
};

struct Value {
  Tensor tensor;
  std::string code;  // the C++ expression that gave it
  // By an eager model that shares nothing with the library. Only small values that just move the elements of
  // inputs have them.
  std::optional<Bits> model;
  bool depends_on_order = false;     // of a summation, so that equal operands need not give equal bits
  bool is_computed_at_once = false;  // by eager code, so that an error comes at the call
  std::string name;

  // A named extent counts as the number that it was named after.
  Extents shape() const;
};

// Traced programs name an extent after its number, so that steps can draw their bounds as they do eagerly.
std::string name_of_extent(int64_t extent);
int64_t number_behind(Extent extent);

// A step that does not suit its operands. Any other exception is a fault of the library's.
struct Inapplicable : std::exception {};

// Records the first step that has no value yet.
void record_next(const Program& program, std::vector<Value>& values, Variation variation = kAsWritten);
std::vector<Value> record(const Program& program, Variation variation = kAsWritten);

// The same elements as the source's, at another shape.
Value record_source(const Program& program, int step, const Extents& shape);
// What an extent becomes in a run.
int64_t vary(const Program& program, int64_t extent, Variation variation);

// A value is read in some way, or else its handle goes.
struct Event {
  int step = 0;
  std::optional<Read::Way> way;
};

// What happens between recording this step and the next. A handle goes as soon as nothing needs it.
std::vector<Event> events_after(const Program& program, int step);

// The body of a test, which needs random_tensor.h and machines.h of tests/support/.
std::string to_string(const Program& program);

}  // namespace plait::fuzz
