#include "tests/random/operation.h"

#include <algorithm>

#include "ir/check.h"

namespace plait::fuzz {

std::vector<std::span<const Operation>> every_table() {
  return {sources(),
          movements(),
          elementwise_operations(),
          reductions(),
          contractions(),
          orderings(),
          linear_algebra(),
          updates(),
          lookups(),
          resamplings(),
          preparations(),
          stencils(),
          narrow_products(),
          arranged_contractions(),
          regions(),
          complex_operations(),
          transforms()};
}

const Operation& operation_named(std::string_view name) {
  for (const std::span<const Operation> table : every_table()) {
    const auto found = std::ranges::find(table, name, &Operation::name);
    if (found != table.end()) return *found;
  }
  ir::fail("there is no operation called " + std::string(name));
}

}  // namespace plait::fuzz
