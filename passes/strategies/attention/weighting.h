// How attention takes in a block of keys at a time. Its CPU and GPU trees share this.
#pragma once

#include <optional>

#include "passes/strategies/attention/attention.h"

namespace plait::passes {

// The same attention, spelled out as reductions that can take in a block of keys at a time. For a dot the
// weights are the scores. Otherwise this is the online softmax, in which each is exp(score - maximum): a
// softmax_dot is then weighted / total, and a logsumexp is log(total) + maximum.
struct Weighting {
  struct Statistics {
    Nest::ValueId maximum = 0;
    Nest::ValueId total = 0;
  };

  Attention attention;  // its value is the dot of the weights and the values, or else the total
  Nest::ValueId weights = 0;
  std::optional<Statistics> statistics;

  // Computes the weights of one block of keys, in the loop `weighing`, into a stage that the caller puts
  // around this. The online softmax first computes the scores into `buffer`, in the loop `scoring`, and
  // corrects the sums so far.
  tree::Body take_in_block(int buffer, tree::Loop scoring, tree::Loop weighing, tree::Loop width) const;
  // `body` inside the accumulating stages of the reductions. Each statistic gets a buffer like this one.
  tree::Body accumulate(const tree::Buffer& statistic, std::optional<int> weighted_buffer,
                        ir::Schedule& schedule, tree::Body body) const;
};

Weighting spell_out_weights(Attention attention, const ir::Target& target, ir::SizeOracle& sizes);

}  // namespace plait::passes
