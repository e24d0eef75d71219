// A walk, written as the plan cache's key and the launch's arguments.
//
// The graph is built from the structure and the slots alone, never from the nodes, so the key cannot lack
// anything that a plan depends on.
//
// The structure is the number of nodes, each node, and then each output: its place, an OutputCode, and any
// strides, written as an input's. A node is a Header, the places of its operands, and what its form adds.
// Slots are in brackets:
//
//   input        [extents] an InputCode, the place of its home if it is a view of a donated input, and
//                for each axis from the last: a StrideCode, and [magnitude] if other
//   constant     [extents] the low and the high half of its bits
//   scalar       [extents]
//   iota         [extent]
//   elementwise  for each operand, the axes that it lacks; [the extents that they all lack]
//   reduce       a ReduceCode, the axes
//   scan         the combiner, the axis
//   sort         whether it descends, [the last extent]
//   affine       [extents] [starts] the number of walks, and for each: a WalkCode, [magnitude of the step]
//   reshape      [extents]
//   pad          [extents] the border, the padded axes, [the amount before each]
//   concat       the axis, [its extent]
//   update       the region, as an affine view of the base without its extents
//   indexed      of a check, [the extent]; else its view, without the extents
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "frontend/engine/donation.h"
#include "frontend/engine/retention.h"
#include "frontend/engine/walk.h"
#include "ir/graph/graph.h"
#include "ir/target.h"

namespace plait::detail {

// The codes are one word each, with no padding.
struct Header {
  Form form : 4;
  DType dtype : 4;
  ir::Op op;
  uint8_t rank;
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
  // A dense stride steps over the whole of the nearest inner axis that is no broadcast, or is 1.
  enum class Magnitude : uint16_t { zero, one, dense, other };
  Magnitude magnitude;
  uint16_t is_negative;
};

struct ReduceCode {
  ir::Combiner combiner;
  KeepDims keep;
  uint16_t fixed_order;
};

struct WalkCode {
  uint8_t axis;
  uint8_t source_axis;
  uint16_t is_negative;
};

struct Encoding {
  std::vector<uint32_t> structure;
  std::vector<int64_t> slots;
  std::vector<const std::byte*> inputs;
  std::vector<uint64_t> scalars;
};

// An output's node is a place in the walk. `encoding` is overwritten, and keeps its capacity.
void encode(const Walk& walk, const Retention& retention, const DonatedInputs& donated_inputs,
            std::span<const ir::Output> outputs, const ir::Target& target, Encoding& encoding);

// For a trace. The slots are the words of extents, and parameters are inputs. `encoding` is empty.
void encode_traced(const Walk& walk, std::span<const ir::Output> outputs, Encoding& encoding);

// Broadcasts, kept axes, reshapes and pads become views. Their indices are not simplified, so the interpreter
// sees what was recorded. A node's origin is the place in the walk that it came from.
ir::Graph decode(std::span<const uint32_t> structure, std::span<const ir::Expr> slots);

}  // namespace plait::detail
