// Keeps f32 roundings that nobody asked for out of f64 programs.
//
// A node is a default float if it is f32 because no dtype was given, and no float with an explicit dtype went
// into it. When it meets an f64 tensor, its ops are recorded again in f64. While it is pending, those ops are
// still in its graph. Materializing it drops that graph, so it then keeps an f64 copy of the graph, called
// its recipe, unless that would cost too much. The same holds for a c64, whose f64 version is a c128.
//
// Integer and boolean nodes are never recomputed from f64 values, since the program may already have used
// them. So the f64 graph must stay consistent with them. For example, the fraction x - floor(x) must match an
// index that was cast from the same x, and where(d == 0, 1, sin(d) / d) must not let a NaN through.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "frontend/engine/graph_walk.h"
#include "frontend/engine/node.h"
#include "frontend/errors.h"

namespace plait::detail {

inline bool is_default_float(const Tensor& x) { return TensorAccess::node(x)->is_default_float; }

// Whether x is traced in a body, such as that of a map, which may be replayed on a default float.
bool may_stand_for_default_float(const Tensor& x);

// Marks a new f32 node as a default float if it has float operands and all of them are default floats.
inline void inherit_default_float(Node& node) {
  const Node* source = nullptr;
  for (const Node* operand : node.operands) {
    if (operand->is_default_float) {
      if (source == nullptr || source->defaulted_at.line() == 0) source = operand;
    } else if (ir::is_float(part_dtype(to_ir(operand->dtype)))) {
      return;
    }
  }
  if (source == nullptr) return;
  node.is_default_float = true;
  node.defaulted_at = source->defaulted_at.line() != 0 ? source->defaulted_at : node.where;
}

// Marks a new boolean node if all of its operands are default floats.
inline void note_comparison(Node& node) {
  if (!node.operands.empty() && std::ranges::all_of(node.operands, &Node::is_default_float))
    node.follows_a_comparison = true;
}

// Call this when a default float is cast to an integer. From then on, wherever a recipe rounds one of the
// values that went into x, it rounds to the same whole number as f32 does.
void note_integers_of(const Tensor& x);

// Both return `fresh`, which must just have been recorded. If it is f32, `defaulted` marks it as a default
// float, and `asked_for` marks its dtype as explicit.
Tensor defaulted(Tensor fresh, Caller where);
Tensor asked_for(Tensor fresh, Caller where);
// Whether a traced node went through asked_for, and so must again when it is replayed.
inline bool was_asked_for(const Node& node) {
  return node.is_traced && !node.is_default_float && node.defaulted_at.line() != 0;
}

// Returns the default float x, recomputed in f64, or nullopt if a recipe that it needs was dropped. No
// gradient flows through the result.
std::optional<Tensor> recomputed_in_f64(const Call& call, const Tensor& x);

// Copies the recipe of `source` to `fresh`, a new materialized tensor on any device that has the same
// elements in row-major order.
void copy_recipe(const Tensor& source, const Tensor& fresh);

// Builds the recipes of an evaluation's results. They are copies that share no pending node with the
// program's graph, because an edge from a recipe would make the laziness policy take that node for held.
class RecipeBook {
 public:
  // Builds the recipe of a claimed default float, unless it would cost too much.
  void write(const GraphWalk& walk, uint32_t place);
  // If the node has no recipe, the result's `wide` is undefined.
  Recipe take(uint32_t place);
  void clear();

 private:
  // A node of the walk that a recipe needs, either widened to f64 or in its own dtype. The operands of a
  // comparison are an example of the latter.
  struct Need {
    uint32_t place;
    bool is_wide;
    bool rounds_as_f32 = false;
  };
  struct Slot {
    std::array<Tensor, 2> copies;            // Both arrays are indexed by Need::is_wide.
    std::array<uint32_t, 2> needed_by = {};  // 1 plus the place of the last result that needed it, or 0.
    Recipe recipe;
  };

  // Fills `needs_` for a result, and returns a Recipe with only its costs set, or nullopt if they are too
  // high.
  std::optional<Recipe> measure(const GraphWalk& walk, uint32_t result);
  Tensor copy(const GraphWalk& walk, const Need& need) const;
  Node* copy_at(const GraphWalk& walk, uint32_t place, bool is_wide) const;

  std::vector<Slot> slots_;  // One for each place in the walk.
  std::vector<Need> needs_;
};

}  // namespace plait::detail
