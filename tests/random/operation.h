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

inline int64_t count_of(const Extents& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

// One step, as it is being recorded.
struct Call {
  const Step& step;
  std::string result_name;
  std::vector<const Value*> operands;
  Extents source_shape;  // if there are no operands
  Random random;         // for choices that make the structure, and so are the same in every run
  Random numbers;        // for offsets and scalars, which differ
  bool is_varied = false;
  Device device = cpu;

  // To add to a number whose first value is chosen with care.
  int nudge() { return is_varied ? numbers.below(3) : 0; }

  const Tensor& tensor(size_t position = 0) const { return operands[position]->tensor; }
  const std::string& name(size_t position = 0) const { return operands[position]->name; }
  // Of the first operand.
  Extents shape() const { return operands[0]->shape(); }
  int64_t size(int axis) const { return number_behind(tensor().extent(axis)); }
  int64_t count() const { return count_of(shape()); }
  int rank() const { return tensor().ndim(); }
  int any_axis() {
    require(rank() > 0);
    return random.below(rank());
  }
};

// How many operands there are, and how the others relate to the first. Those that are `arranged` have shapes
// of their own, which the program's opening has made to fit.
enum class Arity : uint8_t { none, one, two_broadcast, three_broadcast, two_alike, many_alike, arranged };

struct Operation {
  std::string name;
  Arity arity;
  int weight;  // how often it is chosen, within its table
  std::function<Value(Call&)> record;
};

// The first source is a stored input.
std::span<const Operation> sources();
std::span<const Operation> movements();
std::span<const Operation> elementwise_operations();
std::span<const Operation> reductions();
std::span<const Operation> contractions();
std::span<const Operation> orderings();
std::span<const Operation> linear_algebra();
std::span<const Operation> transforms();
std::span<const Operation> updates();
std::span<const Operation> lookups();
std::span<const Operation> resamplings();
std::span<const Operation> stencils();
std::span<const Operation> regions();
std::span<const Operation> complex_operations();
// They keep their operand's shape, and fuse into a contraction that reads them.
std::span<const Operation> preparations();
std::span<const Operation> arranged_contractions();
std::span<const Operation> narrow_products();

std::vector<std::span<const Operation>> every_table();
const Operation& operation_named(std::string_view name);

// One element of its operand.
const Operation& element();
// A float reduction far larger than its two operands, which are matrices. It is not stored unasked.
const Operation& table_of_products();

bool can_broadcast(const Extents& a, const Extents& b);

inline bool is_float(const Tensor& x) { return ir::is_float(static_cast<ir::DType>(x.dtype())); }
inline bool is_inexact(const Tensor& x) {
  return ir::is_float(ir::part_dtype(static_cast<ir::DType>(x.dtype())));
}

inline DType any_dtype(Random& random) {
  return static_cast<DType>(ir::kRealDTypes.at(random.below(ir::kRealDTypes.size())));
}

// As C++ spells them.
inline std::string spell(DType dtype) {
  return dtype == boolean ? "boolean" : std::string(ir::name(static_cast<ir::DType>(dtype)));
}
template <class T>
std::string spell(const std::vector<T>& list) {
  return absl::StrCat("{", absl::StrJoin(list, ", "), "}");
}

}  // namespace plait::fuzz
