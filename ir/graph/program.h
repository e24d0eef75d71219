// Program: a Graph, and all else that a call of it or a file of it needs. It is what a Function holds.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/graph/graph.h"

namespace plait::ir {

// Where a user's program recorded a node. The line is 0 if that is not known.
struct SourceLine {
  std::string file;
  int line = 0;
  std::string name = {};  // If the file has named items in place of lines, `line` is the item's number.
  bool operator==(const SourceLine&) const = default;
};

// The memory of a constant input, from its lowest element to the end of its highest. It is read on demand,
// because it may be large, or on a GPU.
struct Data {
  size_t first = 0;  // the byte offset of the element at position (0, ..., 0)
  size_t bytes = 0;
  // Fills `to` from that offset on.
  std::function<void(size_t offset, std::span<std::byte> to)> copy;

  // Of host memory, which `owner` keeps alive if anything must.
  static Data of(size_t first, std::span<const std::byte> memory, std::shared_ptr<const void> owner = {});
  std::vector<std::byte> read() const;
};

// Unlike a plain Graph's, its nodes may be empty for some sizes. One that is always empty is no operand.
struct Program {
  // Each input has exactly one node, used or not. Those with no data are the parameters, in their order.
  struct Input {
    std::string name;  // may be empty
    std::optional<Data> data;
    Exprs strides = {};  // of an export's parameter that is not row-major
  };

  struct Size {
    std::string name;
    std::optional<int64_t> typical;  // that plans are tuned for
    bool is_measured = false;        // by a node, so that a call does not give it
  };

  // A call with other sizes is refused. These keep every index inside its axis, and no extent negative. One
  // that mentions a measured size is tested as soon as that is known.
  struct Requirement {
    Expr nonnegative;
    std::string complaint;
    bool is_implied = false;  // by the graph, so that a file need not state it
  };

  Graph graph;
  std::optional<int> gpu;  // the device that it runs on, if not the CPU
  std::vector<Input> inputs;
  std::vector<std::string> result_names;  // empty, or one for each output
  std::vector<Literal> scalars;
  std::vector<Size> sizes;
  std::vector<Requirement> requirements;  // to be tested in order
  std::vector<SourceLine> origins;        // what Node::origin counts in; may be empty
  // Whether the graph has every stop_gradient and every CompositeRule of the code that it was made from.
  bool knows_gradients = false;

  // The node of each input.
  std::vector<NodeId> input_nodes() const;
  std::vector<std::string> size_names() const;
};

// The most that a call may ask for, so that no sum of a few such numbers overflows.
inline constexpr int64_t kMaxMagnitude = int64_t{1} << 60;

// A call is refused, before its requirements are tested, if computing one of these overflows or gives more
// than kMaxMagnitude. After that, no expression of the program's plans overflows.
std::vector<Expr> bounded_expressions(const Program& program);

}  // namespace plait::ir
