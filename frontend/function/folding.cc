#include "frontend/function/folding.h"

#include <cstring>

#include "frontend/engine/graph_walk.h"
#include "frontend/engine/strides.h"
#include "frontend/function/folded_value.h"
#include "frontend/function/recording.h"

namespace plait::detail {
namespace {

using ir::Op;
using Position = absl::InlinedVector<int64_t, 4>;

struct Element {
  std::optional<FoldedValue> value;
  Node* source = nullptr;  // as in FoldedElement
  int64_t position = 0;
  // If it has no value, it may yet be an i64 element with none, plus a formula. Two of one base have a
  // difference.
  struct Offset {
    std::pair<Node*, int64_t> base;
    Extent amount;
  };
  std::optional<Offset> offset = none;

  Offset as_offset() const { return offset.value_or(Offset{{source, position}, 0}); }
};
using Elements = std::vector<Element>;

bool is_small(const Node& node) { return node.numel >= 0 && node.numel <= kMaxFoldedElements; }

bool can_fold(const Node& node) {
  if (!is_small(node) || ir::is_complex(to_ir(node.dtype))) return false;
  switch (node.form) {
    case Form::constant:
    case Form::scalar:
    case Form::iota:
    case Form::elementwise:
    case Form::reduce:
    case Form::affine:
    case Form::reshape:
    case Form::concat:
      return true;
    default:
      return node.op == Op::gather || node.op == Op::check_index;
  }
}

Position position_in(const Shape& shape, int64_t flat) {
  Position position(shape.size());
  for (auto axis = std::ssize(shape); axis-- > 0; flat /= shape[axis]) position[axis] = flat % shape[axis];
  return position;
}

// Of the element that broadcasts to the position, or -1 if it is outside the shape.
int64_t flat_position(const Shape& shape, std::span<const int64_t> position) {
  int64_t flat = 0;
  position = position.last(shape.size());
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (position[axis] < 0 || position[axis] >= shape[axis]) return -1;
    flat = flat * shape[axis] + position[axis];
  }
  return flat;
}

std::optional<int64_t> number_in(const Element& element) {
  if (!element.value || !element.value->numerator.is_number() || !element.value->conditions.empty())
    return none;
  return element.value->numerator.value();
}

std::optional<Op> op_of(ir::Combiner combiner) {
  if (combiner == ir::Combiner::sum) return Op::add;
  if (combiner == ir::Combiner::prod) return Op::mul;
  if (combiner == ir::Combiner::max) return Op::maximum;
  return combiner == ir::Combiner::min ? std::optional(Op::minimum) : none;
}

// A sum or a difference of which an operand has no value.
Element moved(Op op, const Element& a, const Element& b) {
  if (a.value) return op == Op::add ? moved(op, b, a) : Element();
  if (a.source == nullptr || (b.value ? !b.value->conditions.empty() : b.source == nullptr)) return {};
  const Element::Offset from = a.as_offset();
  if (!b.value && (op == Op::add || b.as_offset().base != from.base)) return {};
  const FoldedValue other = b.value.value_or(FoldedValue{b.as_offset().amount});
  const std::optional<FoldedValue> amount =
      fold_op(op, ir::DType::i64, std::array{FoldedValue{from.amount}, other});
  if (!amount || !b.value) return {amount};
  return {.offset = Element::Offset{from.base, amount->numerator}};
}

// Gives each small node of a walk its elements, in topological order.
class Folder {
 public:
  explicit Folder(const GraphWalk& walk) : walk_(walk) {
    for (const GraphWalk::Entry& entry : walk.entries()) {
      Node& node = *entry.node;
      Elements elements;
      for (int64_t flat = 0; is_small(node) && flat < node.numel; ++flat) {
        Element element = element_of(entry, flat);
        if (!element.value && element.source == nullptr)
          element = {measured(node, flat), &node, flat, element.offset};
        elements.push_back(std::move(element));
      }
      const bool is_whole =
          std::ranges::all_of(elements, [](const Element& each) { return each.value.has_value(); });
      if (!is_whole && !node.is_traced && !node.is_materialized())
        to_compute.push_back(TensorAccess::handle_to(&node));
      elements_.push_back(std::move(elements));
    }
  }

  const Elements& of(uint32_t place) const { return elements_[place]; }

  // Pending constants that did not fold. Once they are computed, their elements can be read.
  Tensors to_compute;

 private:
  static std::optional<FoldedValue> measured(const Node& node, int64_t flat) {
    const FunctionRecording* const recording = FunctionRecording::current();
    const std::optional<Extent> size = recording == nullptr ? none : recording->size_of_element(node, flat);
    return size ? std::optional(FoldedValue{*size}) : none;
  }

  const Node& operand(const GraphWalk::Entry& entry, size_t number) const {
    return *walk_.entries()[walk_.operands(entry)[number]].node;
  }

  // The position may have more axes than the operand, and an operand's axis of extent 1 broadcasts.
  Element operand_at(const GraphWalk::Entry& entry, size_t number, Position position) const {
    const Node& source = operand(entry, number);
    if (!is_small(source)) return {};
    for (int axis = -source.rank(); axis < 0; ++axis) {
      if (entry.node->form == Form::elementwise && source.shape[axis] == 1) position.end()[axis] = 0;
    }
    const int64_t flat = flat_position(source.shape, position);
    return flat < 0 ? Element() : of(walk_.operands(entry)[number])[flat];
  }

  static Element stored(const Node& node, const Position& position) {
    if (node.device != cpu || node.is_in_doubt() || ir::is_complex(to_ir(node.dtype))) return {};
    const Strides strides = strides_of(node);
    const std::byte* address = node.address();
    for (int axis = 0; axis < node.rank(); ++axis)
      address += position[axis] * strides[axis] * node.element_size();
    ir::Literal literal{to_ir(node.dtype)};
    std::memcpy(&literal.bits, address, node.element_size());
    return {fold_literal(literal)};
  }

  // For a view, and for a gather, whose position goes on with the values of its indices.
  Element viewed(const GraphWalk::Entry& entry, const Position& position) const {
    const AffineView& view = std::get<std::unique_ptr<const Affine>>(entry.node->attributes)->view;
    ExtentList index(view.starts.begin(), view.starts.end());
    for (const auto& [axis, source_axis, step] : view.mappings)
      index[source_axis] = index[source_axis] + Extent(position[axis]) * step;
    if (operand(entry, 0).form == Form::iota) return {FoldedValue{index.front()}};
    Position numbers;
    for (const Extent each : index) {
      if (!each.is_number()) return {};
      numbers.push_back(each.value());
    }
    return operand_at(entry, 0, numbers);
  }

  Element gathered(const GraphWalk::Entry& entry, const Position& position) const {
    Position extended = position;
    for (size_t number = 1; number < entry.operand_count; ++number) {
      const std::optional<int64_t> index = number_in(operand_at(entry, number, position));
      if (!index || operand(entry, 0).form == Form::iota) return {};
      extended.push_back(*index);
    }
    return viewed(entry, extended);
  }

  // A bad index does not fold, so a call reports it.
  Element checked(const GraphWalk::Entry& entry, const Position& position) const {
    const Extent extent = std::get<IndexLimit>(entry.node->attributes).extent;
    const std::optional<int64_t> index = number_in(operand_at(entry, 0, position));
    if (!index || !extent.is_number() || *index < -extent.value() || *index >= extent.value()) return {};
    return {FoldedValue{from_start(*index, extent)}};
  }

  Element joined(const GraphWalk::Entry& entry, Position position) const {
    const int axis = std::get<ir::Concatenation>(entry.node->attributes).axis;
    for (size_t part = 0; part < entry.operand_count && is_small(operand(entry, part)); ++part) {
      const int64_t length = operand(entry, part).shape[axis];
      if (position[axis] < length) return operand_at(entry, part, position);
      position[axis] -= length;
    }
    return {};
  }

  Element computed(const GraphWalk::Entry& entry, const Position& position) const {
    if (entry.node->op == Op::select) {
      if (const std::optional<int64_t> condition = number_in(operand_at(entry, 0, position)))
        return operand_at(entry, *condition != 0 ? 1 : 2, position);
    }
    if (entry.node->dtype == i64 && (entry.node->op == Op::add || entry.node->op == Op::sub)) {
      const Element a = operand_at(entry, 0, position);
      const Element b = operand_at(entry, 1, position);
      if (!a.value || !b.value) return moved(entry.node->op, a, b);
    }
    std::vector<FoldedValue> values;
    for (size_t number = 0; number < entry.operand_count; ++number) {
      std::optional<FoldedValue> value = operand_at(entry, number, position).value;
      if (!value) return {};
      values.push_back(*std::move(value));
    }
    return {fold_op(entry.node->op, to_ir(entry.node->dtype), values)};
  }

  Element reduced(const GraphWalk::Entry& entry, int64_t flat) const {
    const ir::Reduction& reduction = std::get<Reduce>(entry.node->attributes).reduction;
    const std::optional<Op> op = op_of(reduction.combiner);
    const Node& source = operand(entry, 0);
    if (!op || !is_small(source) || ir::is_float(to_ir(source.dtype))) return {};
    ExtentList kept = extents_of(source.shape);
    for (int axis = 0; axis < source.rank(); ++axis) {
      if (reduction.axes.contains(axis)) kept[axis] = 1;
    }
    Position position = position_in(Shape(kept), flat);
    std::optional<FoldedValue> total;
    for (int64_t term = 0; term < source.numel / entry.node->numel; ++term) {
      for (int64_t axis = source.rank(), rest = term; axis-- > 0;) {
        if (!reduction.axes.contains(static_cast<int>(axis))) continue;
        position[axis] = rest % source.shape[axis];
        rest /= source.shape[axis];
      }
      const std::optional<FoldedValue> value = operand_at(entry, 0, position).value;
      total = total && value ? fold_op(*op, to_ir(source.dtype), std::array{*total, *value}) : value;
      if (!total) return {};
    }
    return {total};
  }

  Element element_of(const GraphWalk::Entry& entry, int64_t flat) const {
    const Node& node = *entry.node;
    const Position position = position_in(node.shape, flat);
    if (entry.is_input) return node.is_materialized() ? stored(node, position) : Element();
    if (const auto* filling = std::get_if<Filling>(&node.attributes)) return {fold_literal(filling->value)};
    if (node.op == Op::gather) return gathered(entry, position);
    if (node.op == Op::check_index) return checked(entry, position);
    switch (node.form) {
      case Form::iota:
        return {FoldedValue{flat}};
      case Form::affine:
        return viewed(entry, position);
      case Form::reshape:
        return is_small(operand(entry, 0)) ? of(walk_.operands(entry)[0])[flat] : Element();
      case Form::concat:
        return joined(entry, position);
      case Form::reduce:
        return reduced(entry, flat);
      default:
        return computed(entry, position);
    }
  }

  const GraphWalk& walk_;
  std::vector<Elements> elements_;
};

}  // namespace

std::vector<FoldedElement> fold_elements(const Call& call, const Tensor& x) {
  for (bool may_compute = true;; may_compute = false) {
    std::vector<FoldedElement> folded;
    std::vector<Extent> conditions;
    Tensors to_compute;
    {
      ScopedGraphWalk walk;
      walk.start(std::array{TensorAccess::node(x)}, [](const Node& node) { return !can_fold(node); });
      Folder folder(walk);
      for (const auto& [value, source, position, offset] : folder.of(walk.roots().front())) {
        if (value) conditions.insert(conditions.end(), value->conditions.begin(), value->conditions.end());
        folded.push_back(value ? FoldedElement{value->numerator}
                               : FoldedElement{none, TensorAccess::handle_to(source), position});
      }
      to_compute = std::move(folder.to_compute);
    }
    if (may_compute && !to_compute.empty() &&
        !std::ranges::all_of(folded, [](const FoldedElement& each) { return each.formula.has_value(); })) {
      eval(to_compute, call.caller);
      continue;
    }
    for (const Extent condition : conditions) {
      call.require<ShapeError>(condition,
                               [] { return "a size is too large for the dtype that it is computed in"; });
    }
    return folded;
  }
}

}  // namespace plait::detail
