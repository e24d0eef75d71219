// Decides which values of an evaluation are stored.
//
// A handle is no reason to store: C++ locals outlive their use, and storing them all would be the end of
// fusion. Besides what was asked for, a value that stays reachable is stored only if it is
//  - a reduction that is not a table, which is to say far larger than every input;
//  - a loop's state: built on values that earlier evaluations computed, and that nothing else holds now;
//  - computed along with a stored value in any case, and either frees an input of its size, or is tiny and
//  has
//    been computed before.
// A float reduction that stays reachable and pending gets a fixed order, so that it has one value for life.
#pragma once

#include <cstdint>
#include <vector>

#include "frontend/engine/walk.h"

namespace plait::detail {

// What is to become of a walk's roots.
enum class Purpose : uint8_t {
  store,
  read,  // into the caller's memory
};

class Retention {
 public:
  // It changes no node.
  void decide(const Walk& walk, Purpose purpose);

  bool is_stored(uint32_t place) const { return facts_[place].is_stored; }
  bool needs_fixed_order(uint32_t place) const { return facts_[place].needs_fixed_order; }

 private:
  struct Facts {
    // From the node's consumers.
    bool is_held = false;       // from outside the walk, directly or through strided views
    bool is_reachable = false;  // once the stored nodes have dropped their edges
    bool is_in_step = false;    // each element is computed once, in the loops of an output
    bool is_read = false;

    // From its operands. Those that it owns are the ones that it reaches through no held node.
    uint8_t owned_evaluations = 0;  // the most that an owned node has seen
    int64_t owned_bytes = 0;        // of the largest buffer that only owned nodes use
    int64_t input_elements = 0;     // of the largest input

    bool is_stored = false;
    bool needs_fixed_order = false;
  };

  bool find_held(const Walk& walk);
  void look_at_operands(const Walk& walk);
  void choose(const Walk& walk);
  static bool is_worth_storing(const Node& node, const Facts& facts);

  std::vector<Facts> facts_;
};

}  // namespace plait::detail
