#include <algorithm>
#include <bit>
#include <cstdlib>
#include <optional>
#include <ranges>

#include "frontend/engine/encoding.h"
#include "frontend/engine/packing_scalars.h"
#include "frontend/engine/slot_expressions.h"
#include "frontend/extents.h"
#include "frontend/regions/control.h"

namespace plait::detail {
namespace {

// Returns a bit mask of the axes of `result` that the operand does not have, or has with a smaller extent.
inline uint32_t lacking_axes(const Node& operand, const Node& result) {
  int axis = result.rank() - operand.rank();
  auto lacking = static_cast<uint32_t>((uint64_t{1} << axis) - 1);
  if (operand.numel == result.numel) return lacking;
  const int64_t* extents = words_of(result.shape).data();
  for (const int64_t extent : words_of(operand.shape)) {
    if (extent != extents[axis]) lacking |= uint32_t{1} << axis;
    ++axis;
  }
  return lacking;
}

class Encoder {
 public:
  Encoder(const ir::Target& target, Encoding& encoding) : target_(target), encoding_(encoding) {}

  template <class Code>
  void code(Code code) {
    encoding_.structure.push_back(std::bit_cast<uint32_t>(code));
  }

  void header(Form form, const Node& node, std::span<const uint32_t> operands) {
    const auto count = static_cast<uint8_t>(std::min<size_t>(operands.size(), kManyOperands));
    const ir::Op op = form == Form::input ? ir::Op::input : node.op;
    code(Header{static_cast<uint16_t>(form), static_cast<uint16_t>(node.dtype),
                static_cast<uint16_t>(node.rank()), op, count});
    if (count == kManyOperands) code(static_cast<uint32_t>(operands.size()));
    for (const uint32_t operand : operands) code(operand);
  }

  void input(const Node& node, uint32_t place, std::optional<uint32_t> donor) {
    input(node, place,
          {node.address(), donor, node.owner().buffer->origin() == runtime::Buffer::Origin::pooled});
  }

  void input(const Node& node, uint32_t place, const BoundInput& bound) {
    using enum InputCode::Fate;
    slots(node.shape);
    encoding_.inputs.push_back(bound.address);
    const auto fate = !bound.donor ? kept : bound.donor == place ? donated : view_of_donated;
    const int alignment =
        fate == donated && bound.is_pooled ? ir::kBufferAlignment : alignment_of(node, bound.address);
    code(InputCode{static_cast<uint16_t>(alignment), fate});
    if (fate == view_of_donated) code(*bound.donor);
    strides(node, node.layout == nullptr ? nullptr : &node.layout->strides);
  }

  // A parameter is encoded as a row-major input, whose extents may be names or 0.
  void parameter(const Node& node) {
    slots(node.shape);
    code(InputCode{ir::kBufferAlignment, InputCode::Fate::kept});
    for (int axis = 0; axis < node.rank(); ++axis) code(StrideCode{StrideCode::Magnitude::dense, 0});
  }

  void pending(const Node& node, bool fixed_order) {
    switch (node.form) {
      case Form::elementwise:
        return elementwise(node);
      case Form::reduce:
        return reduce(std::get<Reduce>(node.attributes), fixed_order);
      case Form::scan:
        return scan(std::get<ir::Scan>(node.attributes));
      case Form::sort:
        return sort(node, std::get<ir::Sorting>(node.attributes));
      case Form::fourier:
        return fourier(node, std::get<ir::Fourier>(node.attributes));
      case Form::constant:
        return constant(node);
      case Form::scalar:
        return scalar(node);
      case Form::affine:
        slots(node.shape);
        return affine(node, node.shape);
      case Form::update:
        return affine(node, node.operands.back()->shape);
      case Form::indexed:
        return indexed(node);
      case Form::pad:
        return pad(node, *std::get<std::unique_ptr<const Pad>>(node.attributes));
      case Form::concat:
        return concat(node, std::get<ir::Concatenation>(node.attributes).axis);
      case Form::control:
        return control(control_of(node));
      case Form::linalg:
        return linalg(std::get<ir::Linalg>(node.attributes));
      case Form::result:
        code(std::get<std::unique_ptr<const ResultOf>>(node.attributes)->index);
        return slots(node.shape);
      case Form::input:
      case Form::parameter:
      case Form::iota:
      case Form::reshape:
        return slots(node.shape);
    }
  }

  // A region has no scalars of its own. One that is inside it, because its shape varies, is compiled in.
  void constant(const Node& node) {
    slots(node.shape);
    bits(std::get<Filling>(node.attributes).value.bits);
  }

  template <class Entry>
  void outputs(std::span<const Entry> entries, std::span<const ir::Output> all) {
    for (const ir::Output& output : all) {
      code(output.node);
      code(OutputCode{static_cast<uint16_t>(output.alignment), !output.strides.empty()});
      if (output.strides.empty()) [[likely]]
        continue;
      const Strides given(output.strides | std::views::transform(&ir::Expr::constant_term));
      strides(*entries[output.node].node, &given);
    }
  }

 private:
  void slot(Extent value) { encoding_.slots.push_back(ExtentAccess::word(value)); }
  void slots(const Shape& shape) {
    for (const int64_t word : words_of(shape)) encoding_.slots.push_back(word);
  }

  // Returns the alignment that goes into the key. A CPU can load a vector from any address, so declaring more
  // than an element's alignment would only create more plans. A donated buffer is the exception: it may hold
  // a result, and kernels write results with full alignment.
  int alignment_of(const Node& node, const std::byte* first) const {
    const auto address = reinterpret_cast<uintptr_t>(first);
    const auto is_aligned = [&](int bytes) { return (address & (bytes - 1)) == 0; };
    if (target_.is_gpu() && is_aligned(target_.vector_bytes)) return target_.vector_bytes;
    return is_aligned(node.element_alignment()) ? node.element_alignment() : 1;
  }

  // A null `given` means row-major.
  void strides(const Node& node, const Strides* given) {
    int64_t dense = 1;
    for (int axis = node.rank(); axis-- > 0;) {
      const int64_t extent = words_of(node.shape)[axis];
      // Any stride is right for an extent of 1. The dense one results in the same key as a longer extent has.
      const int64_t step = given == nullptr || extent == 1 ? dense : (*given)[axis];
      stride(step, dense);
      if (step != 0) dense = std::abs(step) * extent;
    }
  }

  void stride(int64_t step, int64_t dense_size) {
    using enum StrideCode::Magnitude;
    const int64_t size = std::abs(step);
    const auto magnitude = size == dense_size ? dense : size == 0 ? zero : size == 1 ? one : other;
    code(StrideCode{magnitude, step < 0});
    if (magnitude == other) slot(size);
  }

  void bits(uint64_t value) {
    code(static_cast<uint32_t>(value));
    code(static_cast<uint32_t>(value >> 32));
  }

  void scalar(const Node& node) {
    slots(node.shape);
    encoding_.scalars.push_back(std::get<Filling>(node.attributes).value.bits);
  }

  [[gnu::noinline]] void control(const Control& control) {
    code(control.carried);
    code(control.count ? control.counter : 0);
    if (control.count) slot(*control.count);
    for (const Body& body : control.bodies) {
      const auto& [structure, slots] = body.encoding;
      encoding_.structure.insert(encoding_.structure.end(), structure.begin(), structure.end());
      encoding_.slots.insert(encoding_.slots.end(), slots.begin(), slots.end());
    }
  }

  void linalg(const ir::Linalg& linalg) {
    code(LinalgCode{linalg.routine, linalg.is_complex, linalg.word.has_value()});
  }

  void elementwise(const Node& node) {
    uint32_t lacked_by_all = ~uint32_t{0};
    for (const Node* operand : node.operands) {
      const uint32_t lacking = lacking_axes(*operand, node);
      code(lacking);
      lacked_by_all &= lacking;
    }
    for (const int axis : ir::VariableSet::from_bits(lacked_by_all)) slot(node.shape.extent(axis));
  }

  void reduce(const Reduce& reduce, bool fixed_order) {
    code(ReduceCode{reduce.reduction.combiner, reduce.keep, fixed_order || reduce.reduction.fixed_order});
    code(static_cast<uint32_t>(reduce.reduction.axes.bits()));
  }

  void scan(const ir::Scan& scan) {
    code(static_cast<uint32_t>(scan.combiner));
    code(scan.axis);
  }

  void sort(const Node& node, const ir::Sorting& sorting) {
    code(sorting.axis);
    code(static_cast<uint32_t>(sorting.descending));
    code(static_cast<uint32_t>(sorting.gives_elements));
    slot(node.shape.extent(sorting.axis));
  }

  // The length is part of the structure, so it never becomes a size parameter.
  void fourier(const Node& node, const ir::Fourier& transform) {
    code(static_cast<uint32_t>(transform.kind));
    code(transform.axis);
    code(static_cast<uint32_t>(transform.length));
    slots(node.shape);
  }

  void affine(const Node& node, const Shape& shape) {
    const AffineView& view = std::get<std::unique_ptr<const Affine>>(node.attributes)->view;
    for (const Extent start : view.starts) slot(start);
    code(static_cast<uint32_t>(view.mappings.size()));
    for (const AffineView::AxisMapping& mapping : view.mappings) {
      // Along an axis of extent 1 the step is never taken, and it may be large enough to overflow an index.
      const bool is_taken = mapping.axis >= std::ssize(shape) || !same(shape.extent(mapping.axis), 1);
      const int64_t step = is_taken ? mapping.step : std::clamp<int64_t>(mapping.step, -1, 1);
      code(AxisMappingCode{static_cast<uint8_t>(mapping.axis), static_cast<uint8_t>(mapping.source_axis),
                           step < 0});
      slot(std::abs(step));
    }
  }

  void indexed(const Node& node) {
    if (node.op == ir::Op::check_index) return slot(std::get<IndexLimit>(node.attributes).extent);
    affine(node, node.operands.back()->shape);
  }

  void pad(const Node& node, const Pad& pad) {
    const uint32_t padded = lacking_axes(*node.operands.front(), node);
    slots(node.shape);
    code(static_cast<uint32_t>(pad.border));
    code(padded);
    for (const int axis : ir::VariableSet::from_bits(padded)) slot(pad.before.extent(axis));
  }

  void concat(const Node& node, int axis) {
    code(axis);
    slot(node.shape.extent(axis));
  }

  const ir::Target& target_;
  Encoding& encoding_;
};

}  // namespace

void encode(const GraphWalk& walk, const laziness::OutputSelection& selection,
            const DonatedInputs& donated_inputs, std::span<const ir::Output> outputs,
            const ir::Target& target, Encoding& encoding) {
  encoding.clear();
  Encoder encoder(target, encoding);
  encoder.code(static_cast<uint32_t>(walk.entries().size()));
  const std::vector<bool> compiled_in = find_packing_scalars(
      walk.entries(), [&](const GraphWalk::Entry& entry) { return walk.operands(entry); });
  uint32_t place = 0;
  for (const GraphWalk::Entry& entry : walk.entries()) {
    const bool is_compiled_in = !compiled_in.empty() && compiled_in[place];
    encoder.header(entry.is_input   ? Form::input
                   : is_compiled_in ? Form::constant
                                    : entry.node->form,
                   *entry.node, walk.operands(entry));
    if (entry.is_input) {
      encoder.input(*entry.node, place, donated_inputs.donor_of(place));
    } else if (is_compiled_in) {
      encoder.constant(*entry.node);
    } else {
      encoder.pending(*entry.node, selection.needs_fixed_order(place));
    }
    ++place;
  }
  encoder.outputs(walk.entries(), outputs);
}

[[gnu::flatten]] void encode_listed(std::span<const ListedNode> nodes, std::span<const uint32_t> operands,
                                    std::span<const BoundInput> inputs, std::span<const ir::Output> outputs,
                                    const ir::Target& target, Encoding& encoding) {
  encoding.clear();
  Encoder encoder(target, encoding);
  encoder.code(static_cast<uint32_t>(nodes.size()));
  const BoundInput* input = inputs.data();
  const auto operands_of = [&](const ListedNode& listed) {
    return operands.subspan(listed.first_operand, listed.operand_count);
  };
  const std::vector<bool> compiled_in = find_packing_scalars(nodes, operands_of);
  uint32_t index = 0;
  for (const ListedNode& listed : nodes) {
    const Node& node = *listed.node;
    const bool is_compiled_in = !compiled_in.empty() && compiled_in[index];
    encoder.header(listed.is_input  ? Form::input
                   : is_compiled_in ? Form::constant
                                    : node.form,
                   node, operands_of(listed));
    if (listed.is_input) {
      encoder.input(node, index, *input++);
    } else if (is_compiled_in) {
      encoder.constant(node);
    } else {
      encoder.pending(node, listed.fixed_order);
    }
    ++index;
  }
  encoder.outputs(nodes, outputs);
}

void encode_traced(const GraphWalk& walk, std::span<const ir::Output> outputs, Encoding& encoding) {
  // A GPU target makes use of the most alignment, so this keeps all that any target could need of a constant.
  const ir::Target target = ir::gpu_target("");
  Encoder encoder(target, encoding);
  encoder.code(static_cast<uint32_t>(walk.entries().size()));
  uint32_t place = 0;
  for (const GraphWalk::Entry& entry : walk.entries()) {
    const Node& node = *entry.node;
    const bool is_bare = node.form == Form::parameter || node.numel == 0;
    encoder.header(is_bare || entry.is_input ? Form::input : node.form, node, walk.operands(entry));
    if (is_bare) {
      encoder.parameter(node);
    } else if (entry.is_input) {
      encoder.input(node, place, std::nullopt);
    } else {
      encoder.pending(node, false);
    }
    ++place;
  }
  encoder.outputs(walk.entries(), outputs);
}

RegionEncoding encode_region(const GraphWalk& walk, std::span<const uint32_t> outputs) {
  const ir::Target target;
  Encoding own;
  Encoder encoder(target, own);
  encoder.code(static_cast<uint32_t>(walk.entries().size()));
  for (const GraphWalk::Entry& entry : walk.entries()) {
    const Node& node = *entry.node;
    const Form form = entry.is_input ? Form::input : node.form == Form::scalar ? Form::constant : node.form;
    encoder.header(form, node, walk.operands(entry));
    if (form == Form::input) {
      encoder.parameter(node);
    } else if (form == Form::constant) {
      encoder.constant(node);
    } else {
      encoder.pending(node, false);
    }
  }
  std::vector<ir::Output> all;
  for (const uint32_t place : outputs) all.push_back({static_cast<ir::NodeId>(place)});
  encoder.outputs(walk.entries(), all);

  RegionEncoding region{{static_cast<uint32_t>(own.slots.size())}, {}};
  for (const int64_t word : own.slots) encode_expression(ExtentAccess::from_word(word), region);
  region.structure.push_back(own.structure.size());
  region.structure.insert(region.structure.end(), own.structure.begin(), own.structure.end());
  return region;
}

}  // namespace plait::detail
