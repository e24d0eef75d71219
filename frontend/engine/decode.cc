#include <bit>
#include <utility>

#include "frontend/engine/encoding.h"
#include "frontend/engine/slot_expressions.h"
#include "ir/check.h"
#include "ir/graph/fourier.h"
#include "ir/graph/reshape.h"

namespace plait::detail {
namespace {

using ir::Expr, ir::Exprs, ir::NodeId, ir::Op, ir::VariableSet;

// What a graph and its regions number in common.
struct Numbering {
  int checks = 0;
  int32_t origins = 0;
};

class Decoder {
 public:
  Decoder(std::span<const uint32_t> structure, std::span<const Expr> slots, Numbering& numbering)
      : structure_(structure), slots_(slots), numbering_(numbering) {}

  ir::Graph decode() && {
    const auto count = code<uint32_t>();
    const int32_t first_origin = std::exchange(numbering_.origins, numbering_.origins + count);
    while (nodes_.size() < count) {
      read_header();
      const NodeId first = graph_.size();
      const ir::Origin origin{first_origin + static_cast<int32_t>(nodes_.size())};
      nodes_.push_back(read_node());
      for (ir::Node& node : std::span(graph_.nodes).subspan(first)) node.origin = origin;
    }
    for (const auto& [view, home] : views_) {
      std::get<ir::Input>(graph_.nodes[view].attributes).view_of = graph_[nodes_[home]].as<ir::Input>().index;
    }
    while (next_word_ < structure_.size()) graph_.outputs.push_back(output());
    ir::check(next_slot_ == slots_.size(), "decoding uses every slot");
    return std::move(graph_);
  }

 private:
  template <class Code>
  Code code() {
    return std::bit_cast<Code>(structure_[next_word_++]);
  }
  VariableSet axes() { return VariableSet::from_bits(code<uint32_t>()); }
  const Expr& slot() { return slots_[next_slot_++]; }
  Exprs slots(int count) {
    Exprs values;
    while (std::ssize(values) < count) values.push_back(slot());
    return values;
  }

  Form form() const { return static_cast<Form>(header_.form); }
  ir::DType dtype() const { return static_cast<ir::DType>(header_.dtype); }
  Exprs shape_of(NodeId node) const { return graph_[node].shape; }

  NodeId add_view(NodeId source, Exprs shape, Exprs source_index) {
    return graph_.add({Op::view,
                       graph_[source].dtype,
                       std::move(shape),
                       {source},
                       ir::IndexMap{std::move(source_index), {}}});
  }

  void read_header() {
    header_ = code<Header>();
    operands_.resize(header_.operand_count == kManyOperands ? code<uint32_t>() : header_.operand_count);
    for (NodeId& operand : operands_) operand = nodes_[code<uint32_t>()];
  }

  NodeId read_node() {
    switch (form()) {
      case Form::input:
      case Form::parameter:
        return input();
      case Form::constant:
      case Form::scalar:
        return literal();
      case Form::iota:
        return graph_.add({Op::iota, dtype(), slots(1)});
      case Form::elementwise:
        return elementwise();
      case Form::reduce:
        return reduce();
      case Form::scan:
        return scan();
      case Form::sort:
        return sort();
      case Form::fourier:
        return fourier();
      case Form::affine:
        return affine();
      case Form::reshape:
        return reshape();
      case Form::pad:
        return pad();
      case Form::concat:
        return concat();
      case Form::update:
        return update();
      case Form::indexed:
        return indexed();
      case Form::control:
        return control();
      case Form::linalg:
        return linalg();
      case Form::result:
        return result();
    }
    ir::fail("a node has one of the forms");
  }

  NodeId input() {
    Exprs shape = slots(header_.rank);
    const auto [alignment, fate] = code<InputCode>();
    if (fate == InputCode::Fate::view_of_donated) views_.emplace_back(graph_.size(), code<uint32_t>());
    ir::Input input{graph_.input_count++, strides(shape), alignment, fate == InputCode::Fate::donated};
    return graph_.add({Op::input, dtype(), std::move(shape), {}, std::move(input)});
  }

  ir::Output output() {
    const NodeId node = nodes_[code<uint32_t>()];
    const auto [alignment, is_strided] = code<OutputCode>();
    return {node, alignment, is_strided != 0 ? strides(graph_[node].shape) : Exprs()};
  }

  Exprs strides(const Exprs& shape) {
    Exprs steps(shape.size());
    Expr dense_size = 1;
    for (size_t axis = shape.size(); axis-- > 0;) {
      using enum StrideCode::Magnitude;
      const auto [magnitude, is_negative] = code<StrideCode>();
      if (magnitude == zero) continue;
      const Expr size = magnitude == dense ? dense_size : magnitude == one ? Expr(1) : slot();
      steps[axis] = is_negative != 0 ? -size : size;
      dense_size = size * shape[axis];
    }
    return steps;
  }

  NodeId literal() {
    Exprs shape = slots(header_.rank);
    NodeId value = 0;
    if (form() == Form::scalar) {
      value = graph_.add({Op::scalar, dtype(), {}, {}, ir::Scalar{graph_.scalar_count++}});
    } else {
      const uint64_t low = code<uint32_t>();
      const uint64_t high = code<uint32_t>();
      value = graph_.add({Op::constant, dtype(), {}, {}, ir::Literal{dtype(), high << 32 | low}});
    }
    return shape.empty() ? value : add_view(value, std::move(shape), {});
  }

  NodeId elementwise() {
    absl::InlinedVector<VariableSet, 4> lacking;
    VariableSet lacked_by_all = VariableSet::below(header_.rank);
    Exprs shape(header_.rank);
    for (const NodeId operand : operands_) {
      lacking.push_back(axes());
      const int added = header_.rank - graph_[operand].rank();
      for (const int axis : lacked_by_all - lacking.back()) shape[axis] = graph_[operand].shape[axis - added];
      lacked_by_all = lacked_by_all & lacking.back();
    }
    for (const int axis : lacked_by_all) shape[axis] = slot();
    for (size_t position = 0; position < operands_.size(); ++position) {
      operands_[position] = broadcast(operands_[position], shape, lacking[position]);
    }
    return graph_.add({header_.op, dtype(), std::move(shape), operands_});
  }

  NodeId broadcast(NodeId operand, const Exprs& shape, VariableSet lacking) {
    const int rank = graph_[operand].rank();
    if (rank == 0 || lacking.empty()) return operand;
    Exprs index;
    for (int axis = header_.rank - rank; axis < header_.rank; ++axis) {
      index.push_back(lacking.contains(axis) ? Expr(0) : Expr::variable(axis));
    }
    return add_view(operand, shape, std::move(index));
  }

  NodeId reduce() {
    const auto [combiner, keep, fixed_order] = code<ReduceCode>();
    const VariableSet reduced = axes();
    Exprs kept_shape = shape_of(operands_.front());
    Exprs shape;
    Exprs index;
    for (int axis = 0; axis < std::ssize(kept_shape); ++axis) {
      if (reduced.contains(axis)) {
        kept_shape[axis] = 1;
      } else {
        shape.push_back(kept_shape[axis]);
        index.push_back(Expr::variable(axis));
      }
    }
    const NodeId result = graph_.add({Op::reduce, dtype(), std::move(shape), operands_,
                                      ir::Reduction{combiner, reduced, fixed_order != 0}});
    return keep == KeepDims::yes ? add_view(result, std::move(kept_shape), std::move(index)) : result;
  }

  NodeId scan() {
    const ir::Scan scan{static_cast<ir::Combiner>(code<uint32_t>()), code<int>()};
    return graph_.add({Op::scan, dtype(), shape_of(operands_.front()), operands_, scan});
  }

  NodeId sort() {
    const ir::Sorting sorting{code<int>(), code<uint32_t>() != 0, code<uint32_t>() != 0};
    Exprs shape = shape_of(operands_.front());
    shape[sorting.axis] = slot();
    return graph_.add({Op::sort, dtype(), std::move(shape), operands_, sorting});
  }

  // The same elements, with extents that are equal but may be other expressions.
  NodeId restated(NodeId source, Exprs shape) {
    if (shape == graph_[source].shape) return source;
    Exprs index;
    for (int axis = 0; axis < std::ssize(shape); ++axis) index.push_back(Expr::variable(axis));
    return add_view(source, std::move(shape), std::move(index));
  }

  // The node's own extents are constants, even where the graph around it has parameters for them.
  NodeId fourier() {
    const ir::Fourier transform{static_cast<ir::Fourier::Kind>(code<uint32_t>()), code<int>(),
                                code<uint32_t>()};
    Exprs shape = shape_of(operands_.front());
    shape[transform.axis] = operand_side(transform).extent;
    if (operand_side(transform).is_complex) shape.back() = 2;
    const NodeId operand = restated(operands_.front(), shape);
    return restated(graph_.add({Op::fourier, dtype(), result_shape(transform, shape), {operand}, transform}),
                    slots(header_.rank));
  }

  // Decodes an affine view, and returns its index into the first operand.
  Exprs affine_index() {
    Exprs index = slots(graph_[operands_.front()].rank());
    for (auto mappings = code<uint32_t>(); mappings > 0; --mappings) {
      const auto [axis, source_axis, is_negative] = code<AxisMappingCode>();
      const Expr distance = slot() * Expr::variable(axis);
      index[source_axis] = index[source_axis] + (is_negative != 0 ? -distance : distance);
    }
    return index;
  }

  NodeId affine() {
    Exprs shape = slots(header_.rank);
    return add_view(operands_.front(), std::move(shape), affine_index());
  }

  NodeId update() {
    return graph_.add(
        {Op::update, dtype(), shape_of(operands_.front()), operands_, ir::Placement{affine_index()}});
  }

  NodeId indexed() {
    Exprs domain = shape_of(operands_.back());
    if (header_.op == Op::check_index)
      return graph_.add(
          {header_.op, dtype(), domain, operands_, ir::IndexCheck{numbering_.checks++, slot()}});
    const Exprs source_shape = shape_of(operands_.front());
    ir::Lookup lookup{affine_index(), Exprs(operands_.size() - (is_scatter(header_.op) ? 2 : 1))};
    for (size_t axis = 0; axis < source_shape.size(); ++axis) {
      for (const int variable : lookup.index[axis].variables() - VariableSet::below(std::ssize(domain)))
        lookup.limits[variable - domain.size()] = source_shape[axis];
    }
    return graph_.add(
        {header_.op, dtype(), is_scatter(header_.op) ? source_shape : domain, operands_, std::move(lookup)});
  }

  NodeId reshape() {
    Exprs shape = slots(header_.rank);
    Exprs index = ir::reshape_index(shape, shape_of(operands_.front()));
    return add_view(operands_.front(), std::move(shape), std::move(index));
  }

  NodeId pad() {
    Exprs shape = slots(header_.rank);
    const auto border = static_cast<Border>(code<uint32_t>());
    const Exprs source_shape = shape_of(operands_.front());
    const bool has_fill = operands_.size() == 2;
    ir::IndexMap map;
    for (int axis = 0; axis < header_.rank; ++axis) map.source_index.push_back(Expr::variable(axis));
    for (const int axis : axes()) {
      const Expr position = Expr::variable(axis) - slot();
      map.source_index[axis] = has_fill ? position : fold_into(position, source_shape[axis], border);
      if (has_fill)
        map.conditions.insert(map.conditions.end(), {position, source_shape[axis] - 1 - position});
    }
    return graph_.add({Op::view, dtype(), std::move(shape), operands_, std::move(map)});
  }

  ir::Region region() {
    std::vector<Expr> own(code<uint32_t>());
    std::span<const uint32_t> words = structure_.subspan(next_word_);
    std::span<const Expr> outer = slots_.subspan(next_slot_);
    for (Expr& expr : own) expr = decode_expression(words, outer);
    const std::span<const uint32_t> structure = words.subspan(1, words.front());
    next_word_ = structure_.size() - words.size() + 1 + structure.size();
    next_slot_ = slots_.size() - outer.size();
    return ir::Region(Decoder(structure, own, numbering_).decode());
  }

  NodeId control() {
    const int carried = code<int>();
    const int counter = code<int>();
    const std::optional<Expr> count = counter != 0 ? std::optional(slot()) : std::nullopt;
    ir::Node node{header_.op, dtype(), {}, operands_};
    if (header_.op == Op::cond) {
      node.attributes = ir::Branches{region(), region()};
    } else {
      node.attributes = ir::Iteration{region(), carried, count, std::max(counter, ir::kFirstCounter)};
    }
    return graph_.add(std::move(node));
  }

  NodeId linalg() {
    const auto [routine, is_complex, is_checked] = code<LinalgCode>();
    ir::Linalg linalg{routine, is_complex != 0};
    if (is_checked != 0) linalg.word = numbering_.checks++;
    return graph_.add({Op::linalg, ir::DType::u8, {}, operands_, linalg});
  }

  NodeId result() {
    const ir::Projection projection{code<int>()};
    return graph_.add({Op::result, dtype(), slots(header_.rank), operands_, projection});
  }

  NodeId concat() {
    const int axis = code<int>();
    Exprs shape = shape_of(operands_.front());
    shape[axis] = slot();
    return graph_.add({Op::concat, dtype(), std::move(shape), operands_, ir::Concatenation{axis}});
  }

  std::span<const uint32_t> structure_;
  std::span<const Expr> slots_;
  Numbering& numbering_;
  size_t next_word_ = 0;
  size_t next_slot_ = 0;

  ir::Graph graph_;
  std::vector<NodeId> nodes_;  // for each place in the walk
  // Each view of a donated input, with the place of that input.
  std::vector<std::pair<NodeId, uint32_t>> views_;
  Header header_{};
  absl::InlinedVector<NodeId, 4> operands_;
};

}  // namespace

Expr fold_into(const Expr& position, const Expr& extent, Border border) {
  if (border == Border::edge) return min(max(position, 0), extent - 1);
  if (border == Border::wrap) return mod(position, extent);
  const bool repeats_edge = border == Border::symmetric;
  const Expr period = repeats_edge ? 2 * extent : max(2 * extent - 2, 1);
  const Expr phase = mod(position, period);
  return min(phase, period - phase - int{repeats_edge});
}

ir::Graph decode(std::span<const uint32_t> structure, std::span<const ir::Expr> slots) {
  Numbering numbering;
  return Decoder(structure, slots, numbering).decode();
}

}  // namespace plait::detail
