#include "ir/graph_parser.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_cat.h>

#include "ir/graph_verifier.h"
#include "ir/line_reader.h"

namespace plait::ir {
namespace {

// The place in one of the IR's tables of the row that the next word names.
template <class Enum, class Table>
Enum read_name(LineReader& in, const Table& table, std::string_view what) {
  for (size_t row = 0; row < table.size(); ++row) {
    if (in.accept(table[row].name)) return static_cast<Enum>(row);
  }
  in.fail_expecting(what);
}

std::optional<Literal> parse_float(std::string_view text, DType dtype) {
  constexpr std::string_view kNanPrefix = "nan(0x";
  if (text.starts_with(kNanPrefix) && text.ends_with(')')) {
    const auto bits =
        parse_number<uint64_t>(text.substr(kNanPrefix.size(), text.size() - kNanPrefix.size() - 1), 16);
    const Literal nan{dtype, bits.value_or(0)};
    return std::isnan(nan.to_double()) ? std::optional(nan) : std::nullopt;
  }
  // Reading an f32 as a double would round it twice.
  const std::optional<double> value =
      dtype == DType::f32 ? std::optional<double>(parse_number<float>(text)) : parse_number<double>(text);
  return value ? std::optional(Literal::from_double(*value, dtype)) : std::nullopt;
}

std::optional<Literal> parse_literal(std::string_view text, DType dtype) {
  if (is_float(dtype)) return parse_float(text, dtype);
  // An integer or a boolean has one spelling, so a wrong or overflowing one does not print back.
  const Literal literal =
      text.starts_with('-')
          ? Literal::from_int(parse_number<int64_t>(text).value_or(0), dtype)
          : Literal::from_uint(parse_number<uint64_t>(text).value_or(text == "true" ? 1 : 0), dtype);
  return to_string(literal) == text ? std::optional(literal) : std::nullopt;
}

Literal read_literal(LineReader& in, DType dtype) {
  const std::string_view text = in.field();
  const std::optional<Literal> literal = parse_literal(text, dtype);
  if (!literal)
    in.fail(absl::StrCat("'", std::string(text), "' is not a value of ", std::string(name(dtype))));
  return *literal;
}

int read_alignment(LineReader& in) { return in.accept("align") ? in.small_number() : kBufferAlignment; }

Input read_input(LineReader& in, const Exprs& shape) {
  return {.index = in.small_number(),
          .strides = in.accept("strides") ? in.expr_list() : row_major_strides(shape),
          .alignment = read_alignment(in),
          .expendable = in.accept("expendable"),
          .view_of = in.accept("view_of") ? std::optional(in.small_number()) : std::nullopt};
}

VariableSet read_axes(LineReader& in) {
  VariableSet axes;
  in.expect("axes");
  for (const Expr& entry : in.expr_list()) {
    const int64_t axis = entry.as_constant().value_or(-1);
    if (axis < 0 || axis >= kMaxRank) in.fail(absl::StrCat("'", to_string(entry), "' is not an axis"));
    axes.insert(static_cast<int>(axis));
  }
  return axes;
}

bool operands_decide_type(Op op) {
  return op == Op::concat || op == Op::reduce || (is_elementwise(op) && info(op).typing != Typing::convert);
}

class GraphParser {
 public:
  Graph parse(std::string_view text) && {
    for (int line = 1; !text.empty(); ++line) {
      const size_t length = std::min(text.find('\n'), text.size());
      LineReader in(text.substr(0, length), line);
      read_statement(in);
      node_lines_.resize(graph_.nodes.size(), line);
      text.remove_prefix(std::min(length + 1, text.size()));
    }
    const ParameterCounts counts = declared_ ? *declared_ : parameters_needed(graph_);
    graph_.input_count = counts.inputs;
    graph_.scalar_count = counts.scalars;
    graph_.size_count = counts.sizes;
    try {
      verify(graph_);
    } catch (const MalformedNode& error) {
      throw ParseError(node_lines_[error.node()], error.what());
    }
    return std::move(graph_);
  }

 private:
  void read_statement(LineReader& in) {
    if (in.accept("%")) {
      read_node(in);
    } else if (in.accept("output")) {
      graph_.outputs.push_back({.node = read_operand(in), .alignment = read_alignment(in)});
    } else if (in.accept("parameters")) {
      const auto count = [&](std::string_view kind) { return in.accept(kind) ? in.small_number() : 0; };
      declared_ = {.inputs = count("inputs"), .scalars = count("scalars"), .sizes = count("sizes")};
    } else if (!in.at_end()) {
      in.fail_expecting("a node, 'output' or 'parameters'");
    }
    in.expect_end();
  }

  void read_node(LineReader& in) {
    const std::string label(in.word("a name"));
    Node node;
    const bool typed = in.accept(":");
    if (typed) {
      node.dtype = read_name<DType>(in, kDTypes, "a dtype");
      node.shape = in.expr_list();
      if (node.rank() > kMaxRank) in.fail("the rank exceeds the limit");
    }
    in.expect("=");
    node.op = read_name<Op>(in, kOps, "an op");
    if (!typed && !operands_decide_type(node.op)) in.fail(absl::StrCat("%", label, " needs a type"));
    read_arguments(in, node);
    if (!typed) infer_type(node);
    if (!ids_.emplace(label, graph_.add(std::move(node))).second) {
      in.fail(absl::StrCat("%", label, " is defined twice"));
    }
  }

  void read_arguments(LineReader& in, Node& node) const {
    switch (node.op) {
      case Op::input:
        node.attributes = read_input(in, node.shape);
        return;
      case Op::scalar:
        node.attributes = Scalar{in.small_number()};
        return;
      case Op::constant:
        node.attributes = read_literal(in, node.dtype);
        return;
      case Op::iota:
        return;
      case Op::view:
        return read_view(in, node);
      case Op::concat:
        read_operands(in, node);
        in.expect("axis");
        node.attributes = Concatenation{in.small_number()};
        return;
      case Op::update:
        read_operands(in, node);
        in.expect("at");
        node.attributes = Placement{in.expr_list()};
        return;
      case Op::reduce: {
        const auto combiner = read_name<Combiner>(in, kCombiners, "a combiner");
        read_operands(in, node);
        node.attributes = Reduction{combiner, read_axes(in), in.accept("fixed_order")};
        return;
      }
      default:
        return read_operands(in, node);
    }
  }

  void read_view(LineReader& in, Node& node) const {
    node.operands.push_back(read_operand(in));
    IndexMap map{in.expr_list(), {}};
    if (in.accept("if")) {
      map.conditions = in.conditions();
      in.expect("else");
      node.operands.push_back(read_operand(in));
    }
    node.attributes = std::move(map);
  }

  NodeId read_operand(LineReader& in) const {
    in.expect("%");
    const std::string label(in.word("a name"));
    const auto found = ids_.find(label);
    if (found == ids_.end()) in.fail(absl::StrCat("%", label, " is not defined above"));
    return found->second;
  }

  void read_operands(LineReader& in, Node& node) const {
    node.operands.push_back(read_operand(in));
    while (in.accept(",")) node.operands.push_back(read_operand(in));
  }

  // Where the operands are wrong, so is the type, and the verifier says why.
  void infer_type(Node& node) const {
    for (const NodeId id : node.operands) {
      node.dtype = info(node.op).typing == Typing::compare ? DType::boolean : graph_[id].dtype;
      if (node.shape.empty()) node.shape = graph_[id].shape;
    }
    if (const auto* reduction = std::get_if<Reduction>(&node.attributes)) {
      node.shape = reduced_shape(node.shape, reduction->axes);
      if (finds_position(reduction->combiner)) node.dtype = DType::i64;
    } else if (const auto* join = std::get_if<Concatenation>(&node.attributes);
               join != nullptr && join->axis < node.rank()) {
      Expr total;
      for (const NodeId id : node.operands) {
        if (join->axis < graph_[id].rank()) total = total + graph_[id].shape[join->axis];
      }
      node.shape[join->axis] = total;
    }
  }

  Graph graph_;
  absl::flat_hash_map<std::string, NodeId> ids_;
  std::vector<int> node_lines_;
  std::optional<ParameterCounts> declared_;
};

}  // namespace

ParseError::ParseError(int line, std::string_view message)
    : std::runtime_error(absl::StrCat("line ", line, ": ", std::string(message))) {}

Graph parse_graph(std::string_view text) { return GraphParser().parse(text); }

Expr parse_expr(std::string_view text) {
  LineReader in(text, 1);
  Expr expr = in.expr();
  in.expect_end();
  return expr;
}

}  // namespace plait::ir
