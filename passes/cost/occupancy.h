// How many blocks of a kernel a GPU runs at once, and how well a grid of them fills it.
#pragma once

#include <cstdint>

#include "ir/target.h"

namespace plait::passes {

struct BlockNeeds {
  int threads = 0;
  int registers = 0;  // of each thread
  int64_t shared_bytes = 0;
};

// The blocks that one multiprocessor holds at once; 0 if even one is too much for it.
int resident_blocks(const ir::Target& target, const BlockNeeds& needs);

// The most registers that each thread may have, if a multiprocessor is to hold this many such blocks.
int register_budget(const ir::Target& target, int threads, int blocks);

// The mean number of a grid's blocks that a multiprocessor gets, over the most that one gets. It follows the
// number of multiprocessors, so it must never decide the order of a sum.
double load_balance(const ir::Target& target, double blocks);

}  // namespace plait::passes
