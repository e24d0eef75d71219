// The decisions that the schedules of products and of attention are made of.
#pragma once

#include <span>
#include <vector>

#include "ir/algebra/size_oracle.h"
#include "ir/target.h"
#include "passes/nest/nest.h"

namespace plait::passes {

// Several loops, taken as one and cut into blocks. A block takes one iteration of the outer loops, a part of
// one loop, and all of those inside it.
struct Blocking {
  struct Loop {
    int variable = 0;
    Expr step;
  };
  std::vector<Loop> loops;  // the outermost first
  int64_t capacity = 1;     // no block has more iterations
};

// Blocks of at most `limit` iterations and of like sizes, and where it can be, of a multiple of `unit`.
Blocking block_loops(const Nest& nest, VariableSet loops, int64_t limit, int64_t unit, ir::SizeOracle& sizes);
Expr block_count(const Nest& nest, const Blocking& blocking);

// How the iterations of a block are visited.
struct Sweep {
  int joined = 1;  // so many of the innermost loops run as one, because every index does
  int lanes = 1;
};

Sweep sweep_of_stores(const Nest& nest, VariableSet loops, int lanes, ir::SizeOracle& sizes);

// So many steps across, for an access that is adjacent `along` one loop and far apart `across` another; else
// 0. The hardware follows each such run only once it has missed in it.
Expr prefetch_distance(const Expr& index, DType dtype, int along, int across, int steps,
                       ir::SizeOracle& sizes);
// Notes that distance for each load of the value.
void prefetch_ahead(const Nest& nest, Nest::ValueId value, int along, int across, int steps,
                    ir::SizeOracle& sizes, std::vector<Expr>& prefetch);

// How an operand gets into scratch memory. Vectors run along its depth or along its side, which is its rows
// or its columns.
struct Packing {
  Sweep side;
  Sweep depth;
  bool transposes = false;  // so that in scratch memory the vectors run the other way
  double cost = 0;          // for an element, in cycles

  bool is_along_depth() const { return depth.lanes > 1; }
};

// The elements of a row operand are broadcast one by one, so it may lie either way round. Those of a column
// operand are read as vectors, and vectors along its depth must be transposed.
enum class Operand : uint8_t { rows, columns };
Packing choose_packing(const Nest& nest, Nest::ValueId value, Operand operand, VariableSet side,
                       VariableSet depth, const ir::Target& target, ir::SizeOracle& sizes);

// The sums that stay in registers while the depth runs.
struct RegisterTile {
  int rows = 1;
  int lanes = 1;
  int registers = 1;  // that the lanes take
  bool has_fma = false;

  // For a step of the depth, on a core that starts two multiplications and two loads a cycle.
  double cycles() const;
};

// Those that fill the target's registers, the best of them first.
std::vector<RegisterTile> register_tiles(DType dtype, const ir::Target& target);

}  // namespace plait::passes
