#include "ir/text/graph_reader.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

#include <absl/strings/str_cat.h>

#include "ir/graph/graph_verifier.h"

namespace plait::ir {
namespace {

constexpr int kMaxNodes = 1 << 20;
// So that they can be counted in bytes, whatever their dtype.
constexpr int64_t kMaxElements = (int64_t{1} << 60) - 1;

// The place in one of the IR's tables of the row that the next word names.
template <class Enum, class Table>
Enum read_name(LineReader& in, const Table& table, std::string_view what) {
  for (size_t row = 0; row < table.size(); ++row) {
    if (in.accept(table[row].name)) return static_cast<Enum>(row);
  }
  in.fail_expecting(what);
}

int read_alignment(LineReader& in) {
  if (!in.accept("align")) return kBufferAlignment;
  const TextPlace start = in.place();
  const auto bytes = static_cast<int>(in.number_up_to(kBufferAlignment));
  if (!std::has_single_bit(static_cast<unsigned>(bytes)))
    throw ParseError(start, "an alignment must be a power of two");
  return bytes;
}

VariableSet read_axes(LineReader& in) {
  VariableSet axes;
  in.expect("axes");
  const TextPlace start = in.place();
  for (const Expr& entry : in.expr_list()) {
    const int64_t axis = entry.as_constant().value_or(-1);
    if (axis < 0 || axis >= kMaxRank) throw ParseError(start, excerpt(to_string(entry)) + " is not an axis");
    if (axes.contains(static_cast<int>(axis)))
      throw ParseError(start, absl::StrCat("axis ", axis, " comes twice"));
    axes.insert(static_cast<int>(axis));
  }
  return axes;
}

bool operands_decide_type(Op op) {
  return op == Op::concat || op == Op::reduce || op == Op::scan ||
         (is_elementwise(op) && info(op).typing != Typing::convert);
}

}  // namespace

std::string_view GraphReader::read_node() {
  const TextPlace start = in_.place();
  if (graph_.size() == kMaxNodes) in_.fail(absl::StrCat("there are more than ", kMaxNodes, " nodes"));
  const std::string_view label = in_.word("a name");
  if (ids_.contains(std::string(label)))
    throw ParseError(start, excerpt("%" + std::string(label)) + " is defined twice");
  Node node;
  const bool typed = in_.accept(":");
  if (typed) {
    node.dtype = read_name<DType>(in_, kDTypes, "a dtype");
    node.shape = read_shape();
  }
  in_.expect("=");
  places_.push_back(in_.place());
  node.op = read_name<Op>(in_, kOps, "an op");
  if (!typed && !operands_decide_type(node.op))
    throw ParseError(start, excerpt("%" + std::string(label)) + " needs a type, as in '%x: f32[2, 3] ='");
  read_arguments(node);
  if (!typed) infer_type(node);
  ids_.emplace(label, graph_.add(std::move(node)));
  return label;
}

void GraphReader::read_output() {
  Output& output = graph_.outputs.emplace_back(Output{.node = read_operand()});
  if (in_.accept("strides")) output.strides = in_.expr_list();
  output.alignment = read_alignment(in_);
}

void GraphReader::verify() const {
  try {
    ir::verify(graph_);
  } catch (const MalformedNode& error) {
    throw ParseError(places_[error.node()],
                     absl::StrCat(std::string(name(graph_[error.node()].op)), ": ", error.rule()));
  }
}

Exprs GraphReader::read_shape() {
  const TextPlace start = in_.place();
  Exprs shape = in_.expr_list();
  if (shape.size() > kMaxRank) throw ParseError(start, absl::StrCat("the rank is above ", kMaxRank));
  check_shape(shape, start);
  return shape;
}

// Passes multiply extents freely, so their product has to be an expression within the limits.
void GraphReader::check_shape(const Exprs& shape, const TextPlace& place) {
  int64_t fixed = 1;
  for (const Expr& extent : shape) {
    const int64_t factor = std::max<int64_t>(extent.as_constant().value_or(1), 1);
    if (factor > kMaxElements / fixed) throw ParseError(place, "the shape has 2^60 elements or more");
    fixed *= factor;
  }
  try {
    Expr elements = 1;
    for (auto extent = shape.rbegin(); extent != shape.rend(); ++extent) {
      if (*extent != 0) elements = in_.arithmetic().multiply(elements, *extent);
    }
  } catch (const CheckedArithmetic::Excess& excess) {
    throw ParseError(place, absl::StrCat("in the number of elements, ", excess.what()));
  }
}

void GraphReader::read_arguments(Node& node) {
  switch (node.op) {
    case Op::input:
      node.attributes = read_input(node.shape);
      return;
    case Op::scalar:
      node.attributes = Scalar{read_number(next_scalar_)};
      return;
    case Op::constant:
      node.attributes = in_.literal(node.dtype);
      return;
    case Op::iota:
      return;
    case Op::view:
      return read_view(node);
    case Op::concat:
      read_operands(node);
      in_.expect("axis");
      node.attributes = Concatenation{in_.small_number()};
      return;
    case Op::update:
      read_operands(node);
      in_.expect("at");
      node.attributes = Placement{in_.expr_list()};
      return;
    case Op::reduce: {
      const auto combiner = read_name<Combiner>(in_, kCombiners, "a combiner");
      read_operands(node);
      node.attributes = Reduction{combiner, read_axes(in_), in_.accept("fixed_order")};
      return;
    }
    case Op::scan: {
      const auto combiner = read_name<Combiner>(in_, kCombiners, "a combiner");
      read_operands(node);
      in_.expect("axis");
      node.attributes = Scan{combiner, in_.small_number()};
      return;
    }
    case Op::sort:
      read_operands(node);
      node.attributes = Sorting{in_.accept("descending")};
      return;
    case Op::check_index: {
      const int word = read_number(next_check_);
      read_operands(node);
      in_.expect("extent");
      node.attributes = IndexCheck{word, in_.expr()};
      return;
    }
    case Op::gather:
    case Op::scatter:
    case Op::scatter_add:
    case Op::search_left:
    case Op::search_right:
      return read_lookup(node);
    default:
      return read_operands(node);
  }
}

// An input, a scalar or a check that has no number follows the one before it.
int GraphReader::read_number(int& next) {
  if (in_.at_number()) next = static_cast<int>(in_.number_up_to(kMaxNodes));
  return next++;
}

Input GraphReader::read_input(const Exprs& shape) {
  return {.index = read_number(next_input_),
          .strides = in_.accept("strides") ? in_.expr_list() : row_major_strides(shape),
          .alignment = read_alignment(in_),
          .donated = in_.accept("expendable"),
          .view_of = in_.accept("view_of") ? std::optional(in_.small_number()) : std::nullopt};
}

void GraphReader::read_view(Node& node) {
  node.operands.push_back(read_operand());
  IndexMap map{in_.expr_list(), {}};
  if (in_.accept("if")) {
    map.conditions = in_.conditions();
    in_.expect("else");
    node.operands.push_back(read_operand());
  }
  node.attributes = std::move(map);
}

void GraphReader::read_lookup(Node& node) {
  read_operands(node);
  in_.expect("at");
  Exprs index = in_.expr_list();
  in_.expect("below");
  node.attributes = Lookup{std::move(index), read_shape()};
}

NodeId GraphReader::read_operand() {
  const TextPlace start = in_.place();
  in_.expect("%");
  const std::string label(in_.word("a name"));
  const auto found = ids_.find(label);
  if (found == ids_.end()) throw ParseError(start, excerpt("%" + label) + " is not defined above");
  return found->second;
}

void GraphReader::read_operands(Node& node) {
  node.operands.push_back(read_operand());
  while (in_.accept(",")) node.operands.push_back(read_operand());
}

// Where the operands are wrong, so is the type, and the verifier says why.
void GraphReader::infer_type(Node& node) {
  for (const NodeId id : node.operands) {
    node.dtype = info(node.op).typing == Typing::compare ? DType::boolean : graph_[id].dtype;
    if (node.shape.empty()) node.shape = graph_[id].shape;
  }
  if (const auto* reduction = std::get_if<Reduction>(&node.attributes)) {
    node.shape = reduced_shape(node.shape, reduction->axes);
    if (finds_position(reduction->combiner)) node.dtype = DType::i64;
  } else if (const auto* join = std::get_if<Concatenation>(&node.attributes);
             join != nullptr && join->axis < node.rank()) {
    Exprs parts;
    for (const NodeId id : node.operands) {
      if (join->axis < graph_[id].rank()) parts.push_back(graph_[id].shape[join->axis]);
    }
    try {
      node.shape[join->axis] = in_.arithmetic().sum(parts);
    } catch (const CheckedArithmetic::Excess& excess) {
      throw ParseError(places_.back(), excess.what());
    }
  }
  check_shape(node.shape, places_.back());
}

}  // namespace plait::ir
