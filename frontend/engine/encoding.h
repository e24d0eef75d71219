// Encodes the nodes of a walk as the plan cache's key and the launch's arguments. The key has a structure,
// which is a list of 32-bit words, and slots, which are the integers that may become size parameters.
//
// The graph is built from the structure and the slots alone, never from the nodes, so the key cannot lack
// anything that a plan depends on.
//
// The structure is the number of nodes, each node, and then each output: its place, an OutputCode, and any
// strides, written as an input's. A node is a Header, the places of its operands, and what its form adds.
// Slots are in brackets:
//
//   input        [extents] an InputCode, the place of its donor if it is a view of a donated input, and
//                for each axis from the last: a StrideCode, and [magnitude] if other
//   constant     [extents] the low and the high half of its bits
//   scalar       [extents]
//   iota         [extent]
//   elementwise  for each operand, the axes that it lacks; [the extents that they all lack]
//   reduce       a ReduceCode, the axes
//   scan         the combiner, the axis
//   sort         axis, whether it descends, whether it gives elements, [the extent along the axis]
//   affine       [extents] [starts] the number of mappings, and for each: an AxisMappingCode,
//                [magnitude of the step]
//   reshape      [extents]
//   pad          [extents] the border, the padded axes, [the amount before each]
//   concat       the axis, [its extent]
//   update       the region, as an affine view of the base without its extents
//   indexed      for a check, [the extent]; otherwise its view, without the extents
//   control      the number of carried values, the counter or 0, [the count, if it has a counter], and each
//                region: the number of its slots, each as slot_expressions.h writes it, the length of its
//                structure, and that
//   linalg       a LinalgCode
//   result       its number, [extents]
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "frontend/engine/donation.h"
#include "frontend/engine/graph_walk.h"
#include "frontend/engine/laziness/policy.h"
#include "ir/graph/graph.h"
#include "ir/target.h"

namespace plait::detail {

// Each of these structs is one word of the structure, and has no padding.
struct Header {
  uint16_t form : 5;
  uint16_t dtype : 5;
  uint16_t rank : 6;
  ir::Op op;
  uint8_t operand_count;  // kManyOperands if it is in the next word
};
inline constexpr uint8_t kManyOperands = 255;

struct InputCode {
  enum class Fate : uint16_t { kept, donated, view_of_donated };
  uint16_t alignment;
  Fate fate;
};

struct OutputCode {
  uint16_t alignment;
  uint16_t is_strided;
};

struct StrideCode {
  // A stride is dense if it equals the stride times the extent of the nearest inner axis that is not
  // broadcast, or is 1 if there is no such axis.
  enum class Magnitude : uint16_t { zero, one, dense, other };
  Magnitude magnitude;
  uint16_t is_negative;
};

struct ReduceCode {
  ir::Combiner combiner;
  KeepDims keep;
  uint16_t fixed_order;
};

struct LinalgCode {
  ir::LinalgRoutine routine;
  uint8_t is_complex;
  uint16_t is_checked;
};

struct AxisMappingCode {
  uint8_t axis;
  uint8_t source_axis;
  uint16_t is_negative;
};

struct Encoding {
  std::vector<uint32_t> structure;
  std::vector<int64_t> slots;
  std::vector<const std::byte*> inputs;
  std::vector<uint64_t> scalars;

  void clear() {
    structure.clear();
    slots.clear();
    inputs.clear();
    scalars.clear();
  }
};

// Each output names its node by its place in the walk. This overwrites `encoding`, and reuses its capacity.
void encode(const GraphWalk& walk, const laziness::OutputSelection& selection,
            const DonatedInputs& donated_inputs, std::span<const ir::Output> outputs,
            const ir::Target& target, Encoding& encoding);

// A node of a graph that is only a part of a walk.
struct ListedNode {
  const Node* node;
  uint32_t place;  // in the walk
  uint32_t first_operand;
  uint32_t operand_count;
  bool is_input;
  bool fixed_order;
};

// Where an input of such a graph lies. Its node may still be pending.
struct BoundInput {
  const std::byte* address;
  std::optional<uint32_t> donor;  // as DonatedInputs::donor_of has it
  bool is_pooled;
};

// The same as `encode` for such a graph. Operands, donors and outputs name a node by its index in `nodes`.
void encode_listed(std::span<const ListedNode> nodes, std::span<const uint32_t> operands,
                   std::span<const BoundInput> inputs, std::span<const ir::Output> outputs,
                   const ir::Target& target, Encoding& encoding);

// Encodes a traced graph into an empty `encoding`. Its parameters become inputs, and its slots are encoded
// Extents, which may be names.
void encode_traced(const GraphWalk& walk, std::span<const ir::Output> outputs, Encoding& encoding);

// A body, ready to be appended to the encoding of its node.
struct RegionEncoding {
  std::vector<uint32_t> structure;
  std::vector<int64_t> slots;
};

// Everything that the walk takes for an input becomes one of the region's.
RegionEncoding encode_region(const GraphWalk& walk, std::span<const uint32_t> outputs);

// Returns the position that a padded border reads from, for a position outside [0, extent).
ir::Expr fold_into(const ir::Expr& position, const ir::Expr& extent, Border border);

// Builds the Graph. Broadcasts, kept axes, reshapes and pads all become views. Their indices are not
// simplified, so the interpreter sees what was recorded. A node's origin is its place in the walk. The
// origins of the nodes in regions follow those, in the order of source_lines.
ir::Graph decode(std::span<const uint32_t> structure, std::span<const ir::Expr> slots);

}  // namespace plait::detail
