#include "ir/graph/graph_verifier.h"

#include <algorithm>
#include <bit>
#include <utility>

#include <absl/strings/str_cat.h>

#include "ir/check.h"
#include "ir/graph/fourier.h"
#include "ir/graph/graph.h"
#include "ir/graph/graph_exprs.h"
#include "ir/graph/linalg_node.h"
#include "ir/graph/lookup.h"
#include "ir/graph/regions.h"

namespace plait::ir {
namespace {

bool is_alignment(int bytes) { return bytes > 0 && std::has_single_bit(static_cast<unsigned>(bytes)); }

bool is_well_formed(const Literal& literal) {
  if (literal.dtype == DType::boolean) return literal.bits <= 1;
  return std::cmp_less_equal(std::bit_width(literal.bits), bit_size(part_dtype(literal.dtype)));
}

int sizes_needed(const Expr& expr) {
  int count = 0;
  for (const Term& term : expr.terms()) {
    for (const Atom& atom : term.factors) {
      if (!atom.is_leaf()) count = std::max({count, sizes_needed(atom.left()), sizes_needed(atom.right())});
      if (atom.kind == Atom::Kind::size && atom.id < kFirstCounter) count = std::max(count, atom.id + 1);
    }
  }
  return count;
}

// What a region knows of the graphs around it.
struct Surroundings {
  int size_count = 0;
  // The measured sizes. Those from the next one on are not known yet.
  int first_measured = 0;
  int next_measured = 0;
  int end_measured = 0;
  VariableSet counters;
  int depth = 0;
};

void verify_graph(const Graph& graph, Surroundings around);

// Whether it has a size from `first` to below `end`.
bool mentions_any(const Expr& expr, int first, int end) {
  if (first == end) return false;
  return std::ranges::any_of(expr.terms(), [&](const Term& term) {
    return std::ranges::any_of(term.factors, [&](const Atom& atom) {
      if (!atom.is_leaf())
        return mentions_any(atom.left(), first, end) || mentions_any(atom.right(), first, end);
      return atom.kind == Atom::Kind::size && atom.id >= first && atom.id < end;
    });
  });
}

// ImpliedRequirements sees to it that such extents are equal in every run.
bool may_be_equal(const Expr& a, const Expr& b) { return a == b || !a.is_constant() || !b.is_constant(); }

bool have_one_type(const Node& a, const Node& b) { return a.dtype == b.dtype && a.shape == b.shape; }

class NodeVerifier {
 public:
  NodeVerifier(const Graph& graph, NodeId id, const Surroundings& around)
      : graph_(graph), id_(id), node_(graph[id]), around_(around) {}

  void run() const {
    verify_shape();
    verify_operands();
    switch (node_.op) {
      case Op::input:
        return verify_input(attribute<Input>());
      case Op::scalar:
        return verify_scalar(attribute<Scalar>());
      case Op::constant:
        return verify_constant(attribute<Literal>());
      case Op::iota:
        return verify_iota();
      case Op::view:
        return verify_view(attribute<IndexMap>());
      case Op::concat:
        return verify_concat(attribute<Concatenation>().axis);
      case Op::update:
        return verify_update(attribute<Placement>());
      case Op::reduce:
        return verify_reduce(attribute<Reduction>());
      case Op::scan:
        return verify_scan(attribute<Scan>());
      case Op::sort:
        return verify_sort();
      case Op::fourier:
        return verify_fourier(attribute<Fourier>());
      case Op::check_index:
        return verify_check(attribute<IndexCheck>());
      case Op::gather:
        return verify_gather(attribute<Lookup>());
      case Op::scatter:
      case Op::scatter_add:
      case Op::scatter_max:
      case Op::scatter_min:
        return verify_scatter(attribute<Lookup>());
      case Op::search_left:
      case Op::search_right:
        return verify_search(attribute<Lookup>());
      case Op::loop:
        return verify_loop(attribute<Iteration>());
      case Op::cond:
        return verify_cond(attribute<Branches>());
      case Op::linalg:
        return verify_linalg(attribute<Linalg>());
      case Op::result:
        return verify_result(attribute<Projection>().index);
      case Op::measure:
        return verify_measure(attribute<Measurement>().size);
      case Op::barrier:
      case Op::stop_gradient:
        attribute<std::monostate>();
        return require(have_one_type(node_, operand(0)), "it must have its operand's dtype and shape");
      default:
        return verify_elementwise();
    }
  }

 private:
  void require(bool holds, std::string_view rule) const {
    if (!holds) [[unlikely]]
      throw MalformedNode(graph_, id_, rule);
  }

  const Node& operand(size_t position) const { return graph_[node_.operands[position]]; }

  template <class Attribute>
  const Attribute& attribute() const {
    require(std::holds_alternative<Attribute>(node_.attributes), "its attributes must be those of its op");
    return node_.as<Attribute>();
  }

  void verify_expr(const Expr& expr, int variable_count) const {
    require(VariableSet::below(variable_count).includes(expr.variables()),
            "a variable must name an axis of a view");
    require(sizes_needed(expr) <= around_.size_count, "a size must be one of the graph's");
    require(!mentions_any(expr, around_.next_measured, around_.end_measured),
            "a size must be measured before it is used");
    require(around_.counters.includes(counters_in(expr)), "a counter must be that of a loop around it");
  }

  void verify_shape() const {
    require(node_.rank() <= max_rank(node_.dtype), "its rank must not exceed the limit");
    for (const Expr& extent : node_.shape) {
      verify_expr(extent, 0);
      require(extent.as_constant().value_or(0) >= 0, "an extent must not be negative");
    }
  }

  void verify_operands() const {
    const int arity = info(node_.op).arity;
    require(arity == kVariadic ? !node_.operands.empty() || node_.op == Op::loop
                               : std::ssize(node_.operands) == arity,
            "it must have as many operands as its op takes");
    for (const NodeId operand : node_.operands) {
      require(operand >= 0 && operand < id_, "an operand must come before its user");
      require(std::ranges::count(graph_[operand].shape, Expr(0)) == 0, "an operand must not be empty");
      require(has_results(graph_[operand].op) == (node_.op == Op::result),
              "a result, and nothing else, must have a loop or a cond as its operand, or a linalg");
    }
  }

  void verify_input(const Input& input) const {
    require(input.index >= 0 && input.index < graph_.input_count, "an input must be one of the graph's");
    require(input.strides.size() == node_.shape.size(), "it must have a stride for each axis");
    require(is_alignment(input.alignment), "an alignment must be a power of two");
    for (const Expr& stride : input.strides) verify_expr(stride, 0);
    const auto is_given = [&](const Expr& expr) {
      return !mentions_any(expr, around_.first_measured, around_.end_measured);
    };
    // One that is always empty has no memory to bind. It stands for an empty result.
    require(around_.depth > 0 || std::ranges::count(node_.shape, Expr(0)) > 0 ||
                (std::ranges::all_of(node_.shape, is_given) && std::ranges::all_of(input.strides, is_given)),
            "an input's shape and strides must not have a measured size");
    require(!input.view_of || (!input.donated && *input.view_of >= 0 && *input.view_of < graph_.input_count),
            "it must be a view of another of the graph's inputs");
  }

  void verify_scalar(const Scalar& scalar) const {
    require(scalar.index >= 0 && scalar.index < graph_.scalar_count, "a scalar must be one of the graph's");
    require(node_.rank() == 0, "a scalar must have rank 0");
  }

  void verify_constant(const Literal& literal) const {
    require(literal.dtype == node_.dtype && is_well_formed(literal), "its literal must be of its dtype");
    require(node_.rank() == 0, "a constant must have rank 0");
  }

  void verify_iota() const {
    attribute<std::monostate>();
    require(node_.rank() == 1 && node_.dtype == DType::i64, "an iota must be i64 of rank 1");
  }

  void verify_view(const IndexMap& map) const {
    const bool has_fill = !map.conditions.empty();
    require(node_.operands.size() == (has_fill ? 2 : 1), "it must have a fill exactly if it has conditions");
    require(operand(0).dtype == node_.dtype, "it must have its source's dtype");
    require(map.source_index.size() == operand(0).shape.size(), "it must index each axis of its source");
    require(!has_fill || (operand(1).dtype == node_.dtype && operand(1).rank() == 0),
            "a fill must have the view's dtype and rank 0");
    for (const Expr& index : map.source_index) verify_expr(index, node_.rank());
    for (const Expr& condition : map.conditions) verify_expr(condition, node_.rank());
  }

  void verify_concat(int axis) const {
    require(axis >= 0 && axis < node_.rank(), "its axis must be one of its own");
    uint64_t total = 0;
    bool all_constant = node_.shape[axis].is_constant();
    for (const NodeId id : node_.operands) {
      const Node& part = graph_[id];
      require(part.dtype == node_.dtype && part.rank() == node_.rank(),
              "a part must have its dtype and rank");
      for (int other = 0; other < node_.rank(); ++other) {
        require(other == axis || part.shape[other] == node_.shape[other],
                "parts must differ along one axis only");
      }
      all_constant = all_constant && part.shape[axis].is_constant();
      total += part.shape[axis].constant_term();
    }
    require(!all_constant || std::cmp_equal(total, node_.shape[axis].constant_term()),
            "its extent must be the total of its parts'");
  }

  void verify_update(const Placement& placement) const {
    require(operand(0).dtype == node_.dtype && operand(1).dtype == node_.dtype,
            "it must have its operands' dtype");
    require(operand(0).shape == node_.shape, "it must have its base's shape");
    require(placement.base_index.size() == node_.shape.size(), "it must index each axis of its base");
    for (const Expr& index : placement.base_index) {
      verify_expr(index, operand(1).rank());
      for (const int axis : index.variables()) require(is_linear_in(index, axis), "an index must be linear");
    }
  }

  void verify_reduce(const Reduction& reduction) const {
    const Node& source = operand(0);
    require(std::ssize(node_.operands) == info(reduction.combiner).arity,
            "it must have as many operands as its combiner takes");
    const Node& last = graph_[node_.operands.back()];
    require(last.dtype == source.dtype && last.shape == source.shape,
            "its operands must have one dtype and one shape");
    require(!reduction.axes.empty() && VariableSet::below(source.rank()).includes(reduction.axes),
            "it must reduce some of its operand's axes");
    require(accepts(reduction.combiner, source.dtype) && !is_narrow_float(source.dtype),
            "its operand's dtype must be one that the combiner takes");
    require(node_.dtype == (finds_position(reduction.combiner) ? DType::i64 : source.dtype),
            "it must have the dtype that the combiner gives");
    require(node_.shape == reduced_shape(source.shape, reduction.axes),
            "its shape must be its operand's without the reduced axes");
  }

  void verify_scan(const Scan& scan) const {
    using enum Combiner;
    require(scan.combiner == sum || scan.combiner == prod || scan.combiner == max || scan.combiner == min,
            "its combiner must be sum, prod, max or min");
    require(scan.axis >= 0 && scan.axis < node_.rank(), "its axis must be one of its own");
    require(operand(0).dtype == node_.dtype && operand(0).shape == node_.shape,
            "it must have its operand's dtype and shape");
    require(accepts(scan.combiner, node_.dtype) && !is_narrow_float(node_.dtype),
            "its operand's dtype must be one that the combiner takes");
  }

  void verify_sort() const {
    const auto& sorting = attribute<Sorting>();
    const Node& source = operand(0);
    require(node_.dtype == (sorting.gives_elements ? source.dtype : DType::i64),
            "it must be i64, or have its operand's dtype if it gives elements");
    require(!is_float8(source.dtype) && !is_complex(source.dtype),
            "its operand must not be complex, or an 8-bit float");
    require(sorting.axis >= 0 && sorting.axis < std::min(node_.rank(), source.rank()),
            "its axis must be one of its own");
    Exprs whole = node_.shape;
    whole[sorting.axis] = source.shape[sorting.axis];
    require(whole == source.shape, "its shape must be its operand's, but for its axis");
    const std::optional<int64_t> count = node_.shape[sorting.axis].as_constant();
    require(!count || *count <= whole[sorting.axis].as_constant().value_or(*count),
            "its axis must be no longer than its operand's");
  }

  void verify_fourier(const Fourier& fourier) const {
    const Node& source = operand(0);
    require(source.dtype == node_.dtype && (node_.dtype == DType::f32 || node_.dtype == DType::f64),
            "it and its operand must both be f32, or both f64");
    require(fourier.length >= 1 && fourier.length <= kMaxFourierLength, "its length must be from 1 to 2^30");
    const FourierSide side = operand_side(fourier);
    require(!side.is_complex || (source.rank() > 0 && source.shape.back() == 2),
            "a complex operand must have a last axis of 2");
    require(fourier.axis >= 0 && fourier.axis < source.rank() - int{side.is_complex},
            "its axis must be one of its operand's, and not that of the complex parts");
    require(source.shape[fourier.axis] == side.extent, "its operand's extent must suit its length");
    require(node_.shape == result_shape(fourier, source.shape),
            "its shape must be that of its operand's transform");
  }

  void verify_check(const IndexCheck& check) const {
    require(node_.dtype == DType::i64 && operand(0).dtype == DType::i64, "it and its operand must be i64");
    require(operand(0).shape == node_.shape, "it must have its operand's shape");
    require(check.word >= 0, "a status word's number must not be negative");
    verify_expr(check.extent, 0);
  }

  // Returns the variables that occur.
  VariableSet verify_lookup(const Lookup& lookup) const {
    const Exprs& domain = domain_of(graph_, node_);
    require(!lookup.limits.empty() && lookup.limits.size() <= kMaxRank,
            "it must have from one limit to as many as a rank may be");
    require(is_search(node_.op) || lookup.limits.size() == index_operands(node_).size(),
            "it must have a limit for each index operand");
    for (const Expr& limit : lookup.limits) {
      verify_expr(limit, 0);
      require(limit.as_constant().value_or(1) > 0, "a limit must be positive");
    }
    for (const NodeId id : index_operands(node_)) {
      require(graph_[id].dtype == DType::i64 && (graph_[id].rank() == 0 || graph_[id].shape == domain),
              "an index operand must be i64, with an element for each position or with rank 0");
    }
    require(lookup.index.size() == operand(0).shape.size(), "it must index each axis of its first operand");
    VariableSet occurring;
    for (const Expr& index : lookup.index) {
      verify_expr(index, static_cast<int>(domain.size() + lookup.limits.size()));
      for (const int variable : index.variables()) {
        require(is_linear_in(index, variable) || (variable < std::ssize(domain) && !is_scatter(node_.op)),
                "an index must be linear");
      }
      occurring |= index.variables();
    }
    return occurring;
  }

  void verify_gather(const Lookup& lookup) const {
    require(operand(0).dtype == node_.dtype, "it must have its source's dtype");
    verify_lookup(lookup);
  }

  void verify_scatter(const Lookup& lookup) const {
    require(node_.operands.size() > 2, "it must have a base, values and indices");
    require(operand(0).dtype == node_.dtype && operand(1).dtype == node_.dtype,
            "it must have the dtype of its base and its values");
    require(operand(0).shape == node_.shape, "it must have its base's shape");
    require(node_.op == Op::scatter || (accepts(node_.op, node_.dtype) && !is_narrow_float(node_.dtype)),
            "its dtype must be one that the op takes");
    const VariableSet computed = verify_lookup(lookup) - VariableSet::below(operand(1).rank());
    require(computed.size() == std::ssize(lookup.limits), "each index operand must occur in an index");
  }

  void verify_search(const Lookup& lookup) const {
    require(node_.dtype == DType::i64 && operand(1).shape == node_.shape,
            "it must be i64, with the shape of its values");
    require(operand(0).dtype == operand(1).dtype && !is_complex(operand(0).dtype),
            "its operands must have one real dtype");
    require(lookup.limits.size() == 1, "it must have one limit");
    verify_lookup(lookup);
  }

  void verify_region(const Graph& region, Surroundings inside) const {
    require(node_.dtype == DType::u8 && node_.rank() == 0, "its own type must be u8 of rank 0");
    require(++inside.depth <= kMaxNesting, "regions must not be nested more deeply than the limit");
    require(region.input_count == std::ssize(node_.operands) && region.scalar_count == 0,
            "a region must have an input for each operand, and no scalars");
    verify_graph(region, inside);
    std::vector<int> uses(node_.operands.size());
    for (const Node& inner : region.nodes) {
      const auto* input = std::get_if<Input>(&inner.attributes);
      if (input == nullptr) continue;
      require(have_one_type(inner, operand(input->index)), "a region's input must have its operand's type");
      ++uses[input->index];
    }
    require(std::ranges::count(uses, 1) == std::ssize(uses), "each input of a region must have one node");
    for (const Output& output : region.outputs) {
      require(output.strides.empty(), "a region's output must have no strides");
      require(std::ranges::count(region[output.node].shape, Expr(0)) == 0,
              "a region's output must not be empty");
    }
  }

  void verify_loop(const Iteration& loop) const {
    const Graph& body = *loop.body;
    Surroundings inside = around_;
    if (loop.count) {
      verify_expr(*loop.count, 0);
      require(loop.count->as_constant().value_or(0) >= 0, "a count must not be negative");
      const int counter = loop.counter - kFirstCounter;
      require(counter < 0 ? loop.counter >= 0 && loop.counter < around_.size_count
                          : counter < kMaxVariables && !inside.counters.contains(counter),
              "its counter must differ from those of the loops around it");
      if (counter >= 0) inside.counters.insert(counter);
    }
    verify_region(body, inside);
    require(loop.carried >= 0 && loop.carried <= body.input_count && loop.carried <= std::ssize(body.outputs),
            "each carried value must have an operand and an output");
    for (int k = 0; k < std::ssize(body.outputs); ++k) {
      const Node& output = body[body.outputs[k].node];
      require(k >= loop.carried || have_one_type(output, operand(k)), "a carried value must keep its type");
      const auto varies = [&](const Expr& extent) {
        return loop.count && mentions_size(extent, loop.counter);
      };
      require(std::ranges::none_of(output.shape, varies), "an output's shape must not depend on the counter");
    }
    if (!loop.count) verify_condition(loop);
  }

  void verify_condition(const Iteration& loop) const {
    require(loop.carried > 0 && operand(0).dtype == DType::boolean,
            "with no count, its first carried value must be boolean");
    require(std::ssize(loop.body->outputs) == loop.carried, "with no count, all its outputs must be carried");
    const Exprs& batch = operand(0).shape;
    for (int k = 1; k < loop.carried; ++k) {
      require(std::ranges::mismatch(batch, operand(k).shape).in1 == batch.end(),
              "the shape of its condition must begin that of each carried value");
    }
  }

  void verify_cond(const Branches& branches) const {
    require(operand(0).dtype == DType::boolean && operand(0).rank() == 0,
            "its predicate must be a boolean of rank 0");
    const Graph& yes = *branches.if_true;
    const Graph& no = *branches.if_false;
    verify_region(yes, around_);
    verify_region(no, around_);
    const auto agree = [&](const Output& a, const Output& b) {
      return have_one_type(yes[a.node], no[b.node]);
    };
    require(std::ranges::equal(yes.outputs, no.outputs, agree),
            "its regions' outputs must have the same types");
  }

  void verify_linalg(const Linalg& linalg) const {
    const LinalgInfo& routine = info(linalg.routine);
    require(node_.dtype == DType::u8 && node_.rank() == 0, "its own type must be u8 of rank 0");
    require(std::ssize(node_.operands) == routine.arity,
            "it must have as many operands as its routine takes");
    const Node &a = operand(0), &b = graph_[node_.operands.back()];
    require((a.dtype == DType::f32 || a.dtype == DType::f64) && b.dtype == a.dtype,
            "its operands must be all f32 or all f64");
    const int rows = a.rank() - (linalg.is_complex ? 3 : 2);
    require(rows >= 0 && b.rank() == a.rank(), "its operands must be batches of matrices, of one rank");
    require(!linalg.is_complex || (may_be_equal(a.shape.back(), 2) && may_be_equal(b.shape.back(), 2)),
            "a complex operand's last extent must be 2");
    require(std::equal(a.shape.begin(), a.shape.begin() + rows + 1, b.shape.begin()),
            "its operands must have the same batch and rows");
    require(!routine.is_square || a.shape[rows] == a.shape[rows + 1], "its matrix must be square");
    require(!linalg.word || (*linalg.word >= 0 && !routine.failure.empty()),
            "only a routine that can fail may have a status word, whose number must not be negative");
  }

  void verify_linalg_result(int index) const {
    const std::vector<LinalgResult> results = linalg_results(graph_, operand(0));
    require(index >= 0 && index < std::ssize(results), "it must be one of its operand's results");
    require(node_.dtype == graph_[operand(0).operands.front()].dtype &&
                std::ranges::equal(node_.shape, results[index].shape, may_be_equal),
            "it must have the type of that result");
  }

  void verify_result(int index) const {
    if (operand(0).op == Op::linalg) return verify_linalg_result(index);
    const Graph& region = **regions_of(operand(0)).front();
    require(index >= 0 && index < std::ssize(region.outputs), "it must be one of its operand's results");
    require(node_.dtype == region[region.outputs[index].node].dtype &&
                node_.shape == result_shape(operand(0), index),
            "it must have the type of that result");
  }

  void verify_measure(int size) const {
    require(node_.dtype == DType::i64 && node_.rank() == 0 && have_one_type(node_, operand(0)),
            "it and its operand must be i64 of rank 0");
    require(around_.depth == 0, "it must not be inside a region");
    require(size >= 0 && size == around_.next_measured,
            "the measured sizes must be the last, and be measured once each and in order");
  }

  void verify_elementwise() const {
    attribute<std::monostate>();
    const Typing typing = info(node_.op).typing;
    const DType common = graph_[node_.operands.back()].dtype;
    for (size_t position = 0; position < node_.operands.size(); ++position) {
      const Node& source = operand(position);
      require(source.rank() == 0 || source.shape == node_.shape, "an operand must have its shape or rank 0");
      if (typing == Typing::select && position == 0) {
        require(source.dtype == DType::boolean, "a condition must be boolean");
      } else {
        require(source.dtype == common, "its operands must have one dtype");
      }
    }
    require(accepts(node_.op, common), "its operands' dtype must be one that the op takes");
    require(typing == Typing::convert || node_.dtype == (typing == Typing::compare ? DType::boolean : common),
            "it must have the dtype that the op gives");
    require(node_.op != Op::bitcast ||
                (accepts(Op::bitcast, node_.dtype) && byte_size(node_.dtype) == byte_size(common)),
            "a bitcast must give a number of the same size");
    require(node_.op != Op::cast || !is_complex(common) || is_complex(node_.dtype) ||
                node_.dtype == DType::boolean,
            "a cast must not drop an imaginary part");
    require(!takes_a_part(node_.op) || node_.dtype == part_dtype(common),
            "it must have the dtype of its operand's parts");
    require(node_.op != Op::make_complex || (is_complex(node_.dtype) && part_dtype(node_.dtype) == common),
            "its operands must have the dtype of its parts");
    require(node_.op != Op::philox || (common == DType::i64 && node_.dtype == DType::u32),
            "it must take i64 and give u32");
  }

  const Graph& graph_;
  NodeId id_;
  const Node& node_;
  const Surroundings& around_;
};

void verify_rule(const Graph& graph, const CompositeRule& rule) {
  check(!rule.outputs.empty(), "a composite rule has an output");
  for (const std::vector<NodeId>* nodes : {&rule.outputs, &rule.inputs}) {
    for (const NodeId id : *nodes) {
      check(id >= 0 && id < graph.size(), "a composite rule speaks of nodes of the graph");
      if (has_results(graph[id].op))
        throw MalformedNode(graph, id, "only its results may be in a gradient rule");
    }
  }
}

void verify_graph(const Graph& graph, Surroundings around) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    NodeVerifier(graph, id, around).run();
    if (graph[id].op == Op::measure) ++around.next_measured;
  }
  for (const CompositeRule& rule : graph.rules) verify_rule(graph, rule);
  for (const Output& output : graph.outputs) {
    check(output.node >= 0 && output.node < graph.size(), "an output is a node of the graph");
    const auto require = [&](bool holds, std::string_view rule) {
      if (!holds) throw MalformedNode(graph, output.node, rule);
    };
    require(!has_results(graph[output.node].op), "only its results may be outputs");
    require(is_alignment(output.alignment), "an output's alignment must be a power of two");
    const auto is_size = [&](const Expr& stride) {
      return stride.variables().empty() && counters_in(stride).empty() &&
             sizes_needed(stride) <= around.size_count;
    };
    require(output.strides.empty() || (output.strides.size() == graph[output.node].shape.size() &&
                                       std::ranges::all_of(output.strides, is_size)),
            "an output's strides must be a size expression for each axis");
  }
}

}  // namespace

MalformedNode::MalformedNode(const Graph& graph, NodeId id, std::string_view rule)
    : InternalError(absl::StrCat("malformed graph: %", id, " (", std::string(name(graph[id].op)),
                                 "): ", std::string(rule))),
      node_(&graph[id]),
      rule_(rule) {}

ParameterCounts parameters_needed(const Graph& graph) {
  ParameterCounts counts;
  const auto count_sizes = [&](const Expr& expr) {
    counts.sizes = std::max(counts.sizes, sizes_needed(expr));
  };
  for (const Node& node : graph.nodes) {
    for_each_nested_node(node,
                         [&](const Node& each, auto /*counters*/) { for_each_own_expr(each, count_sizes); });
    if (const auto* input = std::get_if<Input>(&node.attributes))
      counts.inputs = std::max(counts.inputs, input->index + 1);
    if (const auto* scalar = std::get_if<Scalar>(&node.attributes))
      counts.scalars = std::max(counts.scalars, scalar->index + 1);
    if (const auto* measured = std::get_if<Measurement>(&node.attributes))
      counts.sizes = std::max(counts.sizes, measured->size + 1);
  }
  for (const Output& output : graph.outputs) std::ranges::for_each(output.strides, count_sizes);
  return counts;
}

int measured_size_count(const Graph& graph) {
  return static_cast<int>(std::ranges::count(graph.nodes, Op::measure, &Node::op));
}

Exprs reduced_shape(const Exprs& shape, VariableSet axes) {
  Exprs kept;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (!axes.contains(axis)) kept.push_back(shape[axis]);
  }
  return kept;
}

void verify(const Graph& graph) {
  const int given = graph.size_count - measured_size_count(graph);
  verify_graph(graph, {graph.size_count, given, given, graph.size_count});
}

}  // namespace plait::ir
