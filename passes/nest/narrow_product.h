// Rewrites a product of narrow operands for the target's dot instructions. The innermost loop of its depth
// then counts words, and each operand is a pack of the two or four elements in one.
//
// An operand is narrow if it was widened from bf16, or is a small integer in any dtype, perhaps times a
// scale. The integers are then summed exactly, over as much of the depth as shares its scales, and each sum
// is scaled.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "ir/target.h"
#include "passes/nest/product.h"

namespace plait::passes {

struct NarrowProduct {
  Nest nest;
  Product product;  // of the packs
  // The instruction may need the right operand moved into another range, by adding a number to it. This is
  // the left operand's dot with that number, which the nest subtracts again.
  std::optional<Nest::ValueId> correction;

  // If the scales change along the depth: its loops that they depend on, and the dot that adds up the scaled
  // sums. The product's own depth is then only the other loops.
  struct Groups {
    VariableSet loops;
    Nest::ValueId total;
    Nest::ValueId left_scale;
    Nest::ValueId right_scale;
  };
  std::optional<Groups> groups;

  // After a rewrite of the nest, which numbers its values anew.
  void find_values();
};

// Nothing, if the target has no instruction for these operands. Words take the elements of the innermost
// loops of the depth, or else those `along` one.
std::optional<NarrowProduct> narrow_product(const Nest& nest, const Product& product,
                                            const ir::Target& target, ir::SizeOracle& sizes,
                                            std::optional<int> along = std::nullopt);

// The same for those of these dots that have bf16 operands and one loop of an even extent, in a nest that has
// other reductions too. Its loops keep their numbers. Nothing, if there is none.
std::optional<Nest> pack_bf16_dots(const Nest& nest, std::span<const Nest::ValueId> dots,
                                   const ir::Target& target, ir::SizeOracle& sizes);

// For a launch's summary, such as ", with dot instructions on i8 and u8". Empty if the operands are no packs.
std::string describe_dots(const NarrowProduct& narrow);

}  // namespace plait::passes
