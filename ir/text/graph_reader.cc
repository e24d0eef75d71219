#include "ir/text/graph_reader.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>
#include <utility>

#include <absl/strings/str_cat.h>

#include "ir/graph/fourier.h"
#include "ir/graph/graph_verifier.h"
#include "ir/graph/linalg_node.h"
#include "ir/graph/regions.h"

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
  return op == Op::concat || op == Op::reduce || op == Op::scan || op == Op::result || op == Op::measure ||
         has_results(op) || is_marker(op) || (is_elementwise(op) && info(op).typing != Typing::convert);
}

}  // namespace

GraphReader::GraphReader(LineReader& in) : in_(in), scopes_(1) {}

std::string_view GraphReader::read_node() {
  const TextPlace start = in_.place();
  if (places_.size() == kMaxNodes) in_.fail(absl::StrCat("there are more than ", kMaxNodes, " nodes"));
  const std::string_view label = in_.word("a name");
  if (scopes_.back().ids.contains(std::string(label)))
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
  scopes_.back().ids.emplace(label, graph().add(std::move(node)));
  return label;
}

void GraphReader::finish_node() {
  if (is_control(graph().nodes.back().op)) open_region();
}

bool GraphReader::accept_statement() {
  if (in_.accept("output")) {
    read_output();
  } else if (in_.accept("gradient")) {
    read_rule();
  } else if (is_in_region() && in_.accept("}")) {
    close_region();
  } else {
    return false;
  }
  return true;
}

void GraphReader::expect_no_open_region() const {
  if (is_in_region()) in_.fail(absl::StrCat("the '{' of line ", scopes_.back().opening_line, " has no '}'"));
}

void GraphReader::open_region() {
  if (std::ssize(scopes_) > kMaxNesting)
    in_.fail(absl::StrCat("loops and branches are nested more than ", kMaxNesting, " deep"));
  in_.expect("{");
  const Scope& outer = scopes_.back();
  Scope inner{.counters = outer.counters, .opening_line = in_.place().line};
  const Node& owner = outer.graph.nodes.back();
  inner.graph.input_count = static_cast<int>(owner.operands.size());
  if (owner.op == Op::loop && outer.loop.count) inner.counters.insert(outer.loop.counter - kFirstCounter);
  in_.set_counters(inner.counters);
  scopes_.push_back(std::move(inner));
}

void GraphReader::close_region() {
  if (graph().outputs.empty()) in_.fail("the region ends without an 'output' statement");
  Region region(std::move(graph()));
  scopes_.pop_back();
  Scope& scope = scopes_.back();
  in_.set_counters(scope.counters);
  Node& owner = scope.graph.nodes.back();
  if (owner.op == Op::loop) {
    owner.attributes = Iteration{std::move(region), scope.loop.carried, scope.loop.count, scope.loop.counter};
  } else if (scope.first_branch) {
    owner.attributes = Branches{*std::exchange(scope.first_branch, std::nullopt), std::move(region)};
  } else {
    scope.first_branch = std::move(region);
    in_.expect("else");
    open_region();
  }
}

void GraphReader::read_loop(Node& node) {
  if (!in_.accept("carry")) {
    read_operands(node);
    in_.expect("carry");
  }
  LoopHeader& loop = scopes_.back().loop = {.carried = in_.small_number()};
  if (in_.accept("while")) return;
  if (!in_.accept("for")) in_.fail_expecting("'for' or 'while'");
  const TextPlace start = in_.place();
  const std::optional<int> counter = counter_called(in_.word("a counter"));
  if (!counter)
    throw ParseError(start, absl::StrCat("a counter is called t0, t1, ... or t", kMaxVariables - 1));
  loop.counter = *counter;
  in_.expect("below");
  loop.count = in_.expr();
}

void GraphReader::read_measure(Node& node) {
  read_operands(node);
  in_.expect("as");
  const TextPlace start = in_.place();
  const std::optional<int> size = in_.expr().as_size();
  if (!size) throw ParseError(start, "expected the name of a size");
  node.attributes = Measurement{*size};
}

void GraphReader::read_rule() {
  if (++rule_count_ > kMaxNodes) in_.fail(absl::StrCat("there are more than ", kMaxNodes, " gradient rules"));
  CompositeRule rule{std::string(in_.word("the name of a rule"))};
  if (in_.accept("[")) {
    do {
      rule.arguments.push_back(in_.literal(DType::f64).to_double());
      if (std::isnan(rule.arguments.back())) in_.fail("an argument of a rule must not be NaN");
    } while (in_.accept(","));
    in_.expect("]");
  }
  for (const auto& [word, nodes] : {std::pair("of", &rule.outputs), std::pair("by", &rule.inputs)}) {
    in_.expect(word);
    do {
      nodes->push_back(read_operand());
    } while (in_.accept(","));
  }
  graph().rules.push_back(std::move(rule));
}

// A region's outputs, like its inputs, have no layout.
void GraphReader::read_output() {
  Output& output = graph().outputs.emplace_back(Output{.node = read_operand()});
  if (is_in_region()) return;
  if (in_.accept("strides")) output.strides = in_.expr_list();
  output.alignment = read_alignment(in_);
}

void GraphReader::verify() const {
  const Graph& graph = scopes_.front().graph;
  try {
    ir::verify(graph);
  } catch (const MalformedNode& error) {
    const TextPlace* place = places_.data();
    const auto blame = [&](const Node& node, auto /*counters*/) {
      if (&node == &error.node())
        throw ParseError(*place, absl::StrCat(std::string(name(node.op)), ": ", error.rule()));
      ++place;
    };
    for (const Node& node : graph.nodes) for_each_nested_node(node, blame);
    throw;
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
      node.attributes = Sorting{in_.accept("axis") ? in_.small_number() : node.rank() - 1,
                                in_.accept("descending"), in_.accept("elements")};
      return;
    case Op::fourier: {
      const auto kind = read_name<Fourier::Kind>(in_, kFourierKinds, "a kind of transform");
      read_operands(node);
      if (node.rank() > kMaxFourierRank)
        in_.fail(absl::StrCat("a transform has at most ", kMaxFourierRank, " axes"));
      in_.expect("axis");
      const int axis = in_.small_number();
      in_.expect("length");
      node.attributes = Fourier{kind, axis, static_cast<int64_t>(in_.number_up_to(kMaxFourierLength))};
      return;
    }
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
    case Op::scatter_max:
    case Op::scatter_min:
    case Op::search_left:
    case Op::search_right:
      return read_lookup(node);
    case Op::loop:
      return read_loop(node);
    case Op::linalg: {
      Linalg linalg{read_name<LinalgRoutine>(in_, kLinalgRoutines, "a routine")};
      read_operands(node);
      linalg.is_complex = in_.accept("complex");
      if (in_.accept("check")) linalg.word = read_number(next_check_);
      node.attributes = linalg;
      return;
    }
    case Op::result:
      node.attributes = Projection{in_.small_number()};
      return read_operands(node);
    case Op::measure:
      return read_measure(node);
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
  const int index = read_number(scopes_.back().next_input);
  if (is_in_region()) return {index, row_major_strides(shape), kBufferAlignment};
  return {.index = index,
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
  const auto found = scopes_.back().ids.find(label);
  if (found == scopes_.back().ids.end()) {
    throw ParseError(start, absl::StrCat(excerpt("%" + label), " is not defined above",
                                         is_in_region() ? ", in this region" : ""));
  }
  return found->second;
}

void GraphReader::read_operands(Node& node) {
  node.operands.push_back(read_operand());
  while (in_.accept(",")) node.operands.push_back(read_operand());
}

void GraphReader::infer_result_type(Node& node) {
  const Node& control = graph()[node.operands.front()];
  const int index = node.as<Projection>().index;
  if (const auto* linalg = std::get_if<Linalg>(&control.attributes)) {
    const Node &a = graph()[control.operands.front()], &b = graph()[control.operands.back()];
    if (a.rank() < (linalg->is_complex ? 3 : 2) || b.rank() != a.rank()) return;
    const std::vector<LinalgResult> results = linalg_results(graph(), control);
    node.dtype = a.dtype;
    if (index < std::ssize(results)) node.shape = results[index].shape;
  }
  if (!is_control(control.op)) return;
  const Graph& region = **regions_of(control).front();
  const auto* loop = std::get_if<Iteration>(&control.attributes);
  if (index >= std::ssize(region.outputs) || (loop != nullptr && !loop->count && index >= loop->carried))
    return;
  node.dtype = region[region.outputs[index].node].dtype;
  node.shape = result_shape(control, index);
}

// Where the operands are wrong, so is the type, and the verifier says why.
void GraphReader::infer_type(Node& node) {
  if (has_results(node.op)) {
    node.dtype = DType::u8;
    return;
  }
  for (const NodeId id : node.operands) {
    node.dtype = info(node.op).typing == Typing::compare ? DType::boolean : graph()[id].dtype;
    if (node.shape.empty()) node.shape = graph()[id].shape;
  }
  if (node.op == Op::result) {
    infer_result_type(node);
  } else if (const auto* reduction = std::get_if<Reduction>(&node.attributes)) {
    node.shape = reduced_shape(node.shape, reduction->axes);
    if (finds_position(reduction->combiner)) node.dtype = DType::i64;
  } else if (const auto* join = std::get_if<Concatenation>(&node.attributes);
             join != nullptr && join->axis < node.rank()) {
    Exprs parts;
    for (const NodeId id : node.operands) {
      if (join->axis < graph()[id].rank()) parts.push_back(graph()[id].shape[join->axis]);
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
