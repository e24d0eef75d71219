// Recognises attention: a softmax_dot, or the dot or the logsumexp that ends a chain (ir/graph/chain.h).
//
// Here the keys are the side of the scores that is reduced, and the queries the side that is kept. In the
// gradient by a model's keys, the two therefore change places.
#pragma once

#include <optional>
#include <vector>

#include "passes/strategies/strategy.h"

namespace plait::passes {

// The nest's last reduction loop takes in scores, and the others are dots that those are computed from.
struct Attention {
  struct Dot {
    Nest::ValueId value = 0;
    Nest::ValueId query = 0;  // depends on no key
    Nest::ValueId key = 0;    // depends on no query
    VariableSet depth;
  };

  Nest nest;  // the same, but the scores no longer stand inside the loop over the width

  ir::Combiner combiner = ir::Combiner::softmax_dot;
  Nest::ValueId value = 0;
  Nest::ValueId scores = 0;             // depends on no width
  std::optional<Nest::ValueId> values;  // depends on no query. A logsumexp has none
  std::vector<Dot> dots;                // a softmax_dot has one

  VariableSet batch;
  // The longest of the loops that only the queries depend on; the rest are batch. Only a softmax_dot may
  // lack it.
  std::optional<int> queries;
  int keys = 0;
  VariableSet around_keys;  // the other loops that it reduces. A softmax_dot has none
  VariableSet width;        // one loop, if there are values

  // No score before the first of these keys, or from the second on, adds to the result. Both depend on the
  // batch, and never fall as the query rises.
  std::optional<Expr> visible_from;
  std::optional<Expr> hidden_from;

  // Such as "a chain of products".
  const char* in_words() const;
  // Whether it is a softmax_dot with too few queries for tiles, as in decoding.
  bool takes_single_queries(ir::SizeOracle& sizes) const;
  // Over tiles of the keys that some query in range sees. They begin at a multiple of `grain`. If that is
  // the tile, the order of a sum does not depend on which queries are in range.
  tree::Loop visible_keys(int64_t tile, int64_t grain) const;
};

std::optional<Attention> find_attention(const Nest& nest, ir::SizeOracle& sizes);

}  // namespace plait::passes
