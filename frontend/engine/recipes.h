// Keeps f32 roundings that nobody asked for out of f64 programs.
//
// A node is of the default float if it is f32 because no dtype was given, and no float with a given dtype
// went into it. Where it meets an f64 tensor, its ops are recorded again in f64. While it is pending, those
// ops are its graph. When it is stored and drops that, it keeps the f64 graph as its recipe, unless that
// would cost too much.
//
// Integers and booleans in either graph are taken as they are, since the program may have used them
// elsewhere. So f64 must not contradict them. A fraction has to go with the index that was taken of the same
// value, and a guard such as where(d == 0, 1, sin(d) / d) must not let a NaN through.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "frontend/engine/node.h"
#include "frontend/engine/walk.h"
#include "frontend/errors.h"

namespace plait::detail {

inline bool is_default_float(const Tensor& x) { return TensorAccess::node(x)->is_default_float; }

// For a new f32 node that has its operands.
inline void inherit_default_float(Node& node) {
  const Node* source = nullptr;
  for (const Node* operand : node.operands) {
    if (operand->is_default_float) {
      if (source == nullptr || source->defaulted_at.line() == 0) source = operand;
    } else if (ir::is_float(to_ir(operand->dtype))) {
      return;
    }
  }
  if (source == nullptr) return;
  node.is_default_float = true;
  node.defaulted_at = source->defaulted_at.line() != 0 ? source->defaulted_at : node.where;
}

// For a new boolean node that has its operands.
inline void note_comparison(Node& node) {
  if (!node.operands.empty() && std::ranges::all_of(node.operands, &Node::is_default_float))
    node.follows_a_comparison = true;
}

// For a default float that is cast to an integer. From now on, recipes round the values that went into it to
// the whole numbers that f32 does.
void note_integers_of(const Tensor& x);

// These two take a tensor that was just recorded, and give it back. If it is f32, the first says that nobody
// asked for that, and the second that somebody did.
Tensor defaulted(Tensor fresh, Caller where);
Tensor asked_for(Tensor fresh, Caller where);

// The value of x, which is of the default float, computed in f64. No gradient goes through it. It is nothing
// if a recipe that it needs was dropped.
std::optional<Tensor> recomputed_in_f64(const Call& call, const Tensor& x);

// For a new stored tensor with the elements of `source`, in row-major order, on any device.
void copy_recipe(const Tensor& source, const Tensor& fresh);

// The recipes of an evaluation's results. They share no pending node with the program, so they make none of
// its values look held.
class RecipeBook {
 public:
  // For a claimed node of the default float. It writes none if that would cost too much.
  void write(const Walk& walk, uint32_t place);
  // Its `wide` holds nothing if there is none.
  Recipe take(uint32_t place);
  void clear();

 private:
  // A node of the walk that a recipe needs: in f64, or as it is, as a boolean needs its operands.
  struct Need {
    uint32_t place;
    bool is_wide;
    bool has_steps_of_f32 = false;
  };
  struct Slot {
    std::array<Kept, 2> copies;              // by `is_wide`
    std::array<uint32_t, 2> needed_by = {};  // one more than the place of the latest result that did
    Recipe recipe;
  };

  // Lists the result's needs. It gives nothing if they cost too much.
  std::optional<Recipe> measure(const Walk& walk, uint32_t result);
  Tensor copy(const Walk& walk, const Need& need) const;
  Node* copy_at(const Walk& walk, uint32_t place, bool is_wide) const;

  std::vector<Slot> slots_;  // of each place
  std::vector<Need> needs_;
};

}  // namespace plait::detail
