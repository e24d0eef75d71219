// Schedule: a nest, and the tree of loops that runs it. The tree holds every decision, and one lowering turns
// any tree into a Kernel.
//
// At each place in the tree, every variable of the nest is either bound to a position or has a range, which
// is at first its whole extent. Loops narrow ranges and bind variables. Values that no node mentions are
// computed on demand, as far out as their variables allow.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ir/kernel/kernel.h"
#include "ir/nest/nest.h"

namespace plait::ir {

struct Schedule;

namespace tree {

struct Node;
using Body = std::vector<Node>;

// Some of the threads of a GPU block. The block's thread t is number (t / stride) % count among them.
struct Threads {
  int count = 1;
  int stride = 1;
  bool operator==(const Threads&) const = default;
};

// An element that each whole step of a loop prefetches, along with those of the step's other lanes.
struct Lookahead {
  int memory = 0;
  Expr index;
};

struct Loop {
  enum class Kind : uint8_t {
    // These two narrow the range to `tile` iterations at a time.
    tasks,  // in parallel, on a CPU's threads or a GPU's grid. They stand first, and a tile of 1 binds
    tiles,  // one after another
    // Binds the variable. A step covers threads * copies * lanes iterations.
    steps,
  };

  Kind kind = Kind::steps;
  // Several variables are walked as one, the last fastest. Unless the loop is `fused`, the last simply runs
  // on past its extent, which is right only for indices that are contiguous across them, as a stage's are.
  VariableSet variables;
  bool fused = false;  // each variable gets its own position, by division
  // If not 0, the last variable runs on as if it had this extent: over the gaps between a stage's rows too.
  int64_t pitch = 0;

  Expr tile = 1;
  bool reversed = false;
  // Iterations from this one on are skipped. It rises with its variables, which count as the last of their
  // ranges.
  std::optional<Expr> limit;
  // Iterations before this one are skipped, and the first tile begins there. It rises with its variables,
  // which count as the first of their ranges.
  std::optional<Expr> start;
  // Of a loop over tiles, on a GPU. If above 1, the shared stages that begin its body have so many buffers,
  // and run ahead: later tiles are on their way into the others while the rest of the body reads one.
  int buffers = 1;

  int lanes = 1;
  Threads threads;
  Threads
      warps;    // each of which has such threads. They are the slower digit of a thread's number in the loop
  int run = 0;  // adjacent iterations that go to one thread; 0 means its lanes
  // Unroll and jam: the Mma, the Compute or the Store inside handles so many positions of a step at once.
  // They are adjacent, or else each lies in its own part of the range.
  int copies = 1;
  bool far_apart = false;
  // If not 0, the loop is unrolled into exactly so many steps, all masked. They must cover the range.
  int64_t unrolled_steps = 0;
  // Whether what is left after the whole steps gets its own copy of the body. If not, every step is masked,
  // and copies past the end read the last iteration again.
  bool peels_tail = true;
  // Such copies read nothing instead. That takes a branch each, but leaves their addresses a constant apart.
  bool masks_copies = false;

  Conditions interior;  // that fail only near the ends. Steps in which all hold run without testing them
  // Conditions that change once along the loop. A step that lies on one side tests one lane for all.
  Conditions seams;
  // Both ends run one copy of the body, for a test at each step. They do anyway with seams or a reduction.
  bool shares_borders = false;

  // Only a loop that carries no reduction obeys these two.
  int border_lanes = 0;  // if not 0, the lanes of a masked step
  // Steps start where this plus the variable is a multiple of their length, which aligns a row's stores.
  std::optional<Expr> skew;

  std::vector<Lookahead> lookaheads;
  Body body;

  int variable() const { return variables.last(); }
  int thread_count() const { return threads.count * warps.count; }
  int64_t width() const { return int64_t{thread_count()} * copies * lanes; }
};

// Memory that stages use. In local memory, a GPU thread holds only the iterations that it runs itself.
struct Buffer {
  struct Dimension {
    VariableSet variables;  // whose ranges it holds, in row-major order
    int64_t capacity = 1;   // in elements, with room for a last vector or register tile
    int64_t stride = 1;
    int tile = 1;  // readers take so many at once, so what they find past the range is made zero
  };

  Space space = Space::local;
  DType dtype = DType::f32;
  std::vector<Dimension> dimensions;  // the slowest first

  int64_t elements() const { return dimensions.empty() ? 1 : dimensions[0].capacity * dimensions[0].stride; }
  VariableSet variables() const {
    VariableSet all;
    for (const Dimension& dimension : dimensions) all |= dimension.variables;
    return all;
  }
};

// The body computes a value over the current ranges into a buffer, and the nodes that follow read it there. A
// later stage may overwrite the buffer, each element after it has read it.
struct Stage {
  Nest::ValueId value = 0;
  int buffer = 0;
  // The value is a reduction that the body takes in by parts, each of which is merged into the buffer.
  bool accumulates = false;
  Body body;

  // A variable that stands for an index, as in an `at`. The stage covers what the index reaches over the
  // current ranges. It rises with its variables.
  struct Region {
    int variable = 0;
    Expr index;
  };
  std::vector<Region> regions = {};

  // Where the value is an aligned load and the buffer is shared, cp.async takes it there.
  bool may_copy_async = false;
};

// Writes the value at the current position into its stage. Under a loop with copies, a CPU transposes
// them.
struct Compute {
  Nest::ValueId value = 0;
};

// Reductions with the same loops, which the body opens, in registers. One that has an accumulating stage
// around it is a part of that, and what follows sees the total so far.
struct Reduce {
  std::vector<Nest::ValueId> values;
  Body body;
};

// The Reduce around it takes in the elements at the current position.
struct Accumulate {};

// A register tile of multiply-adds, for a dot that has a stage around it. The tile is the copies and the
// lanes of the loops around. Its sums stay in registers while `depth` runs, and then go to the stage. If
// the operands are packs, the target's dot instructions multiply their elements.
struct Mma {
  Nest::ValueId dot = 0;
  Nest::ValueId left = 0;   // depends on no column
  Nest::ValueId right = 0;  // depends on no row
  VariableSet rows;
  std::vector<Loop> depth = {};  // the outermost first, and without bodies
  // A dot whose terms are computed from these sums, as when each group of the depth has scales of its own. It
  // has the stage then, and takes in its term at the current position.
  std::optional<Nest::ValueId> total = {};

  // On tensor cores, the loops around lay the sums out as ir::WarpMma does, with an even number of copies
  // each. `left` and `right` are then what the dot's operands are widened from. Their stages cover the
  // current ranges, and are multiplied whole, with the zeros that pad their depth. They are in shared memory;
  // or the left one is f32, in registers, and lies as the sums of another such Mma do.
  struct TensorCores {
    DType left;  // these two are the instruction's elements
    DType right;
    // An operand that is staged as f32 is rounded to them, or else split into its leading bits and the rest.
    bool splits = false;
  };
  std::optional<TensorCores> tensor_cores = {};
};

// The online softmax. A sum of terms that have the factor exp(-maximum) is accumulating, and a Reduce has
// just raised the maximum: this corrects the sum so far, at the current position.
struct Rescale {
  Nest::ValueId sum = 0;
  Nest::ValueId maximum = 0;
};

// Makes some of the nest's stores. All that they read is loaded before any of them is made.
struct Store {
  std::vector<int> stores;
};

// A stage of a pipeline: runs the tree of another nest, over a range of some of its variables. Its loops over
// tasks are then serial. What it stores to scratch memory is there for the stages that follow. The
// expressions are in the variables of the nest around it.
struct Produce {
  struct Range {
    int variable = 0;
    Expr begin;
    Expr end;
  };

  std::shared_ptr<const Schedule> schedule;
  std::vector<Range> ranges;
  // For each memory and each scalar of that nest, this one's.
  std::vector<int> memories;
  std::vector<int> scalars;
  std::vector<Expr> origins;  // for each memory: the index of the first element that it holds
};

using NodeVariant = std::variant<Loop, Stage, Compute, Reduce, Accumulate, Mma, Rescale, Store, Produce>;
struct Node : NodeVariant {
  using NodeVariant::NodeVariant;
  const NodeVariant& variant() const { return *this; }
};

}  // namespace tree

struct Schedule {
  explicit Schedule(Nest scheduled)
      : nest(std::move(scheduled)),
        load_prefetch(nest.values.size()),
        store_prefetch(nest.stores.size()),
        is_nontemporal(nest.stores.size()) {}

  Nest nest;
  std::vector<tree::Buffer> buffers;
  tree::Body body;
  // The shape of a GPU's block.
  int lane_threads = 1;
  int row_threads = 1;
  // For each value and each store: how many elements ahead of the access to prefetch, or 0.
  std::vector<Expr> load_prefetch;
  std::vector<Expr> store_prefetch;
  std::vector<bool> is_nontemporal;  // for each store: whether whole steps bypass the cache

  int add_buffer(tree::Buffer buffer) {
    buffers.push_back(std::move(buffer));
    return static_cast<int>(buffers.size()) - 1;
  }
  tree::Threads lanes_of_block() const { return {lane_threads, 1}; }
  tree::Threads rows_of_block() const { return {row_threads, lane_threads}; }
};

// In order. None, unless it is a pipeline.
std::vector<const tree::Produce*> stages_of(const Schedule& schedule);

// Throws InternalError. Verifies the nest too.
void verify(const Schedule& schedule);

// The nest, and then the tree.
std::string to_string(const Schedule& schedule);

}  // namespace plait::ir
