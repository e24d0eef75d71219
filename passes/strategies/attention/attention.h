// Recognises attention, and has the online softmax that its CPU and GPU trees share.
#pragma once

#include <optional>

#include "passes/strategies/strategy.h"

namespace plait::passes {

// The nest's reduction loops are a softmax_dot, and a dot that its scores are computed from.
struct Attention {
  Nest nest;  // the same, but the scores no longer stand inside the loop over the width

  Nest::ValueId value = 0;
  Nest::ValueId scores = 0;  // depends on no width
  Nest::ValueId values = 0;  // depends on no query
  Nest::ValueId dot = 0;
  Nest::ValueId query = 0;  // depends on no key
  Nest::ValueId key = 0;    // depends on no query

  VariableSet batch;
  std::optional<int> queries;  // the longest of the loops that only the queries depend on; the rest are batch
  int keys = 0;
  int width = 0;
  VariableSet depth;

  // If there is one: every score is -inf from this key on. It depends on the batch, and never falls as the
  // query rises.
  std::optional<Expr> hidden_from;
};

std::optional<Attention> find_attention(const Nest& nest, ir::SizeOracle& sizes);

// The same attention, with its softmax_dot spelled out as three reductions that can take in a block of keys
// at a time: weighted / total, where each weight is exp(score - maximum).
struct OnlineSoftmax {
  Attention attention;  // its value is `weighted`
  Nest::ValueId maximum = 0;
  Nest::ValueId weights = 0;
  Nest::ValueId total = 0;

  // Computes the scores of one block of keys into `buffer`, in the loop `scoring`. It then corrects the sums
  // so far, and computes the weights, in the loop `weighing`, into a stage that the caller puts around this.
  tree::Body take_in_block(int buffer, tree::Loop scoring, tree::Loop weighing, tree::Loop width) const;
  // `body` inside the accumulating stages of the three reductions, which get these buffers.
  tree::Stage accumulate(const tree::Buffer& statistics, int weighted_buffer, ir::Schedule& schedule,
                         tree::Body body) const;
};

OnlineSoftmax spell_out_softmax(Attention attention, ir::SizeOracle& sizes);

}  // namespace plait::passes
