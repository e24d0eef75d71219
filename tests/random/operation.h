// The things that a step can do. To cover a new op, add a row to one of the tables.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "ir/dtype.h"
#include "tests/random/program.h"
#include "tests/random/random.h"

namespace plait::fuzz {

inline void require(bool suits) {
  if (!suits) throw Inapplicable();
}

// One step, as it is being recorded.
struct Call {
  const Step& step;
  std::vector<const Value*> operands;
  Random random;

  const Tensor& tensor(size_t position = 0) const { return operands[position]->tensor; }
  const std::string& name(size_t position = 0) const { return operands[position]->name; }
  // Of the first operand.
  Extents shape() const { return operands[0]->shape(); }
  int rank() const { return tensor().ndim(); }
  int any_axis() {
    require(rank() > 0);
    return random.below(rank());
  }
};

enum class Kind : uint8_t { source, movement, elementwise, reduction };

// How many operands there are, and how the others relate to the first.
enum class Arity : uint8_t { none, one, two_broadcast, three_broadcast, two_alike, many_alike };

struct Operation {
  std::string name;
  Kind kind;
  Arity arity;
  int weight;  // how often it is chosen, among its kind
  std::function<Value(Call&)> record;
};

// The first source is a stored input.
std::span<const Operation> sources();
std::span<const Operation> movements();
std::span<const Operation> elementwise_operations();
std::span<const Operation> reductions();

bool can_broadcast(const Extents& a, const Extents& b);

inline int64_t count_of(const Extents& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

inline DType any_dtype(Random& random) { return static_cast<DType>(random.below(ir::kDTypes.size())); }

// As C++ spells them.
inline std::string spell(DType dtype) {
  return dtype == boolean ? "boolean" : std::string(ir::name(static_cast<ir::DType>(dtype)));
}
template <class T>
std::string spell(const std::vector<T>& list) {
  return absl::StrCat("{", absl::StrJoin(list, ", "), "}");
}

}  // namespace plait::fuzz
