// The parts that a CPU's strategies for GEMM, GEMV and attention build their trees from.
#pragma once

#include <span>
#include <vector>

#include "ir/algebra/size_oracle.h"
#include "ir/target.h"
#include "passes/nest/narrow_product.h"
#include "passes/nest/product.h"
#include "passes/strategies/strategy.h"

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
// Over the blocks, as tasks or as tiles. There are none if one block takes everything.
std::vector<tree::Loop> loops_over(const Nest& nest, const Blocking& blocking, tree::Loop::Kind kind);

// How the iterations of a block are visited.
struct Sweep {
  int joined = 1;  // so many of the innermost loops run as one, because every index does
  int lanes = 1;
  bool fused = false;  // or else because the inner ones are too short to fill a vector, as tree::Loop has it
};

// Over the iterations of a block. The last of them is `innermost`, with the sweep's variables and lanes.
std::vector<tree::Loop> loops_over(VariableSet loops, const Sweep& sweep = {}, tree::Loop innermost = {});

Sweep sweep_of_stores(const Nest& nest, VariableSet loops, int lanes, ir::SizeOracle& sizes);

// The load that an operand is, or that it only converts or packs, and so can be read where it lies.
struct PlainRead {
  Nest::ValueId load = 0;
  int64_t bytes = 0;      // in memory, of one of the operand's elements
  bool converts = false;  // it takes instructions besides the load
  Expr index;             // in bytes

  // In the operand's elements, if it is a whole number of them.
  std::optional<int64_t> stride(int variable) const;
};
std::optional<PlainRead> find_plain_read(const Nest& nest, Nest::ValueId operand);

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

// Vectors along these loops of a value: their joined innermost ones, or as many as fill the lanes.
Sweep sweep_along(const Nest& nest, Nest::ValueId value, VariableSet loops, int lanes, ir::SizeOracle& sizes);

// One dimension of a matrix in scratch memory.
struct PanelSide {
  VariableSet loops;
  int64_t capacity = 1;
  int overrun = 0;  // room past the end, for a last vector or register tile
  int tile = 1;     // as in tree::Buffer::Dimension
};

// Adds such a matrix to the schedule's buffers, and gives its number.
int add_panel(ir::Schedule& schedule, DType dtype, const PanelSide& slow, const PanelSide& adjacent,
              const ir::Target& target);

// Stages a block of a dot's operand in a new panel. A register tile takes `tile` of its side at once.
tree::Stage pack(ir::Schedule& schedule, Nest::ValueId operand, const Packing& packing, PanelSide side,
                 PanelSide depth, const ir::Target& target);

// The sums that stay in registers while the depth runs.
struct RegisterTile {
  int rows = 1;
  int lanes = 1;
  int registers = 1;  // that the lanes take

  // For a step of the depth, on a core that starts two multiplications and two loads a cycle.
  double cycles() const;
};

// So many steps of the depth in one iteration leave few of its instructions to counting and addressing.
inline constexpr int kDepthUnrolling = 4;

// Covers a block of a dot's rows with register tiles, whose lanes a loop around it binds. Both operands are
// staged. An Mma with a total runs for each of the groups. Each iteration of the depth prefetches the
// lookaheads.
tree::Body multiply_rows(tree::Mma mma, VariableSet depth, const RegisterTile& tile, VariableSet groups = {},
                         std::vector<tree::Lookahead> lookaheads = {});

// Stages a narrow product's correction, if it has one, for the current rows and groups. `left` says which way
// its operand lies.
tree::Body stage_correction(ir::Schedule& schedule, const NarrowProduct& narrow, const Packing& left,
                            const PanelSide& rows, int64_t groups, const ir::Target& target);

// By `one_kernel`. If the product has too few results to make enough tasks, and there is a `chunk`, that sums
// chunks of the depth, and later launches merge them. This changes the order of a sum, so only shapes may
// decide it.
std::optional<NestPlan> plan_in_chunks(const Nest& nest, const Product& product, std::optional<double> chunk,
                                       const Request& request, Strategy* one_kernel);

// Those that fill the target's registers, the best of them first.
std::vector<RegisterTile> register_tiles(DType dtype, const ir::Target& target, bool uses_dots = false);

}  // namespace plait::passes
