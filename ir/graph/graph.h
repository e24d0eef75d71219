// Graph: what to compute. A list in topological order, with no buffers in it. No operand is empty.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <absl/container/inlined_vector.h>

#include "ir/algebra/expr.h"
#include "ir/linalg.h"
#include "ir/literal.h"
#include "ir/op.h"

namespace plait::ir {

inline constexpr int kMaxRank = 32;
// The parts of a complex number become one more axis.
constexpr int max_rank(DType dtype) { return kMaxRank - int{is_complex(dtype)}; }
// Of every buffer that plait allocates, in bytes.
inline constexpr int kBufferAlignment = 64;

using NodeId = int32_t;

struct Input {
  int index = 0;      // the launch binds it to the address of the element at position (0, ..., 0)
  Exprs strides;      // in elements, of any sign
  int alignment = 1;  // of that address, in bytes. 1 promises nothing, not even the element's own alignment
  // Nothing will read its memory after this evaluation, so the plan may overwrite it. Such an input is
  // row-major and fills its buffer, and every other input in that buffer names it in `view_of`.
  bool donated = false;
  std::optional<int> view_of;
  bool operator==(const Input&) const = default;
};

struct Scalar {
  int index = 0;
  bool operator==(const Scalar&) const = default;
};

// Variable k is the position along the view's axis k. Where the conditions hold, the source index is in
// bounds and the view reads it; elsewhere the view is its fill.
struct IndexMap {
  Exprs source_index;
  Conditions conditions;
  bool operator==(const IndexMap&) const = default;
};

struct Concatenation {
  int axis = 0;
  bool operator==(const Concatenation&) const = default;
};

// Where an update puts its value. Variable k is the position along the value's axis k. Each index is linear
// in the variables, and no two elements go to one place.
struct Placement {
  Exprs base_index;
  bool operator==(const Placement&) const = default;
};

// The result drops the reduced axes, of which there is at least one.
struct Reduction {
  Combiner combiner = Combiner::sum;
  VariableSet axes;
  // Combine in an order that depends on the extents alone, so that computing it again gives the same bits.
  bool fixed_order = false;
  bool operator==(const Reduction&) const = default;
};

// A negative index counts from the end of an axis of this extent. One that is out of range is written to the
// run's status word of this number, and is never 0.
struct IndexCheck {
  int word = 0;
  Expr extent;
  bool operator==(const IndexCheck&) const = default;
};

// An element of the first operand, at a position that is partly computed. The other operands have one shape
// or rank 0: that of a scatter's values, or else of the node. The first variables are the position in that
// shape. Then comes one for each limit, which it stays below: what an index operand holds, or the position
// that a search probes. The indices are linear in these.
//
// Each index of a scatter is linear in one variable at most, and no two positions differ only in variables
// that occur and yet go to one element. So values meet only if they differ along axes that do not occur.
struct Lookup {
  Exprs index;
  Exprs limits;
  bool operator==(const Lookup&) const = default;
};

// The combiner is sum, prod, max or min, and the operand is never of a half type.
struct Scan {
  Combiner combiner = Combiner::sum;
  int axis = 0;
  bool operator==(const Scan&) const = default;
};

// NaN is above every number, -0 equals +0, and equal elements keep their order. Along the axis the result
// is no longer than the operand, which is never an 8-bit float.
struct Sorting {
  int axis = 0;
  bool descending = false;
  bool gives_elements = false;  // with all their bits. Else it gives their positions, as i64
  bool operator==(const Sorting&) const = default;
};

// Element k of the result is the sum over j of x[j] * exp(-2 pi i j k / length), or with +2 for `backward`
// and `to_real`. Nothing is scaled. The dtype is f32 or f64, and complex numbers are pairs along a last axis
// of 2. The spectrum of a real signal has only the frequencies from 0 to length / 2. Those are all that
// `to_real` takes, and it ignores the imaginary parts that symmetry makes zero.
struct Fourier {
  enum class Kind : uint8_t { forward, backward, from_real, to_real };

  Kind kind = Kind::forward;
  int axis = 0;
  int64_t length = 1;
  bool operator==(const Fourier&) const = default;
};

struct Graph;

// A graph that a node owns. Its input k is the node's operand k, and each has a node, with no layout to speak
// of. It has no scalars or sizes of its own: its expressions use the sizes of the graph around it, and the
// counters of the loops around it. Copies share the graph, which never changes.
class Region {
 public:
  explicit Region(Graph graph);
  const Graph& operator*() const { return *graph_; }
  const Graph* operator->() const { return graph_.get(); }
  bool operator==(const Region& other) const;

 private:
  std::shared_ptr<const Graph> graph_;
};

// The first `carried` inputs of the body are the state, and its first `carried` outputs are the next state,
// with the same types. The loop's results are the last state and then, for each further output, its values in
// all iterations, along a new first axis.
//
// With a count, the size `counter` runs from 0 to below it. Its number is from kFirstCounter on. With none,
// the first carried value is a boolean, and the loop runs while any of its elements is true. Its shape begins
// the shape of every carried value, and where it is false the state stays as it is. Such a loop has no
// further outputs.
struct Iteration {
  Region body;
  int carried = 0;
  std::optional<Expr> count;
  int counter = kFirstCounter;

  bool operator==(const Iteration&) const = default;
};

// Only the chosen region is computed. The outputs of the two have the same types, and are the results.
struct Branches {
  Region if_true;
  Region if_false;

  bool operator==(const Branches&) const = default;
};

struct Projection {
  int index = 0;

  bool operator==(const Projection&) const = default;
};

// The size takes the operand's value, and only later nodes may mention it. A run fails if that is negative.
// Measured sizes are the graph's last, in the order of their nodes, and no launch binds them. A region
// measures nothing.
struct Measurement {
  int size = 0;

  bool operator==(const Measurement&) const = default;
};

// What a node was made from, as its maker counts such things. It never makes two nodes differ.
struct Origin {
  int32_t id = -1;
  bool operator==(const Origin& /*other*/) const { return true; }
};

// An operand of an elementwise node has the node's shape or rank 0. Other broadcasts are views.
struct Node {
  Op op = Op::constant;
  DType dtype = DType::f32;
  Exprs shape;
  absl::InlinedVector<NodeId, 4> operands;
  std::variant<std::monostate, Input, Scalar, Literal, IndexMap, Concatenation, Placement, IndexCheck, Lookup,
               Reduction, Scan, Sorting, Fourier, Iteration, Branches, Linalg, Projection, Measurement>
      attributes;
  Origin origin;

  int rank() const { return static_cast<int>(shape.size()); }
  template <class Attribute>
  const Attribute& as() const {
    return std::get<Attribute>(attributes);
  }
  bool operator==(const Node&) const = default;
};

// In memory of its own. Any node may be an output, and more than once. A row-major output that is fully
// aligned is plait's to allocate, so the plan may give it the memory of a donated input.
struct Output {
  NodeId node = 0;
  int alignment = kBufferAlignment;
  // As an input's, but no two elements share a place. Empty means row-major. A plan only writes a strided
  // output, and touches no memory between its elements.
  Exprs strides = {};
  bool operator==(const Output&) const = default;
};

// The outputs are the results of a composite op, such as relu or a custom_gradient. Its gradient goes to the
// inputs by a rule of its own, and not through the nodes between. Only the frontend knows the names.
struct CompositeRule {
  std::string name;
  std::vector<double> arguments;
  std::vector<NodeId> outputs;
  std::vector<NodeId> inputs;
  Origin origin;
  bool operator==(const CompositeRule&) const = default;
};

struct Graph {
  std::vector<Node> nodes;
  std::vector<Output> outputs;
  // How many of each a launch binds. Passes keep the numbering, even of those that fall out of use.
  int input_count = 0;
  int scalar_count = 0;
  int size_count = 0;
  // Of several for one output, the last counts. Passes do not keep these, and so are given a graph with none.
  std::vector<CompositeRule> rules = {};

  const Node& operator[](NodeId id) const { return nodes[id]; }
  NodeId size() const { return static_cast<NodeId>(nodes.size()); }
  NodeId add(Node node) {
    nodes.push_back(std::move(node));
    return size() - 1;
  }
  bool operator==(const Graph&) const = default;
};

// Throws InternalError, naming the node.
void verify(const Graph& graph);

std::string to_string(const Graph& graph);

}  // namespace plait::ir
