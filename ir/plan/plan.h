// Plan: what to run. A tree of steps, the launches that they make, and the buffers between them.
//
// Its only variables are sizes. The first `size_count` are parameters of the run. The *local* sizes follow
// them, and each is set by a step: it is a loop's counter, or a measured size.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "ir/algebra/expr.h"
#include "ir/kernel/kernel.h"
#include "ir/plan/library_call.h"

namespace plait::ir {

struct PlanBuffer {
  // A plan that checks indices or matrices has a status: an i64 for each check, which starts as 0.
  enum class Role : uint8_t { input, output, temporary, status };

  Role role = Role::temporary;
  int index = 0;  // among the graph's inputs or outputs
  // Of all but an input that is not donated. It mentions no counter. If it mentions a measured size, the
  // buffer is allocated once that is known. One temporary may hold several values in turn.
  Expr bytes;
  int alignment = 1;     // the most that a kernel counts on
  bool donated = false;  // of an input: launches may write it
  // Of an output that needs no memory, because the launches leave it in this input of the graph.
  std::optional<int> left_in;
};

struct BufferArgument {
  int buffer = 0;
  Expr byte_offset;
  bool operator==(const BufferArgument&) const = default;
};

// A value that a launch writes to memory, wholly or in part.
struct StoredValue {
  int32_t node = 0;     // of the optimized graph
  int32_t origin = -1;  // of that node
  std::string reason;   // with the numbers that decided it
  int argument =
      -1;  // whose buffer holds the value from its start; none, if only partial results are written
};

// A CPU gives a launch one thread for each so many additions: a few microseconds of vector code. With less to
// do, a thread costs more than it saves.
inline constexpr int64_t kAdditionsPerThread = 1 << 17;
// What a load and a store of one element cost together, in additions.
inline constexpr int kMemoryCost = 4;

inline constexpr int kNoKernel = -1;

// The launch of a kernel, or a call of a library, which needs none. If a call has a kernel, that is its
// fallback: it takes the same arguments, and runs only where the library is missing or refuses.
struct Launch {
  int kernel = 0;                       // or kNoKernel
  std::vector<BufferArgument> buffers;  // for each global memory of the kernel
  std::vector<Expr> sizes;              // for each of its size parameters
  std::vector<int> scalars;             // for each of its scalars, which of the graph's
  Expr tasks = 1;                       // the extent of its parallel or grid loop; may be 0
  Expr work = 1;                        // elements in its deepest loops, to judge whether threads pay
  int cost_per_element = 1;             // in additions
  std::string reason;                   // why fusion ended here
  std::optional<LibraryCall> call;

  // For those who ask what the compiler did. None of this affects the run.
  std::vector<int32_t> nodes;       // of the optimized graph, that it computes; sorted
  std::vector<int32_t> origins;     // of those nodes, but for inputs, scalars and constants; sorted, distinct
  std::vector<StoredValue> stored;  // the first ends the kernel, and the others are written on the way
  Expr bytes_read;                  // an element counts once, however often it is read
  Expr bytes_written;
  std::string strategy;   // that planned it
  std::string schedule;   // in the user's terms
  std::string loop_tree;  // the text of its nest and its schedule, if that was asked for
};

struct Step;
using Steps = std::vector<Step>;

// Launches a kernel or calls a library, unless the launch has no tasks.
struct LaunchStep {
  int launch = 0;  // in Plan::launches
};

// The two ranges do not overlap.
struct CopyStep {
  BufferArgument to;
  BufferArgument from;
  Expr bytes;  // may be 0
};

// Runs its body until it has run `count` times, or `condition` is false. It has at least one of the two.
struct LoopStep {
  int counter = 0;                          // a local size: 0, 1, 2, ... in the body
  std::optional<Expr> count;                // may be 0
  std::optional<BufferArgument> condition;  // a bool in device memory, read before each iteration
  // Buffers of equal size that exchange addresses after each iteration. That is invisible outside the loop:
  // after an odd number of iterations the addresses are put back, and what `first` showed is copied into
  // its own memory. The contents of `second` are undefined after the loop.
  std::vector<std::pair<int, int>> swaps;
  Steps body;
  int32_t origin = -1;  // of the loop's node, for reports
};

struct BranchStep {
  BufferArgument predicate;  // a bool in device memory
  Steps if_true;
  Steps if_false;
  int32_t origin = -1;  // of the branch's node, for reports
};

// Reads an extent that a launch has computed, such as that of `nonzero`. The later steps of the same body
// may mention it.
struct MeasureStep {
  BufferArgument source;  // an i64 in device memory, which is not negative
  int size = 0;           // a local size
};

using StepVariant = std::variant<LaunchStep, CopyStep, LoopStep, BranchStep, MeasureStep>;
struct Step : StepVariant {
  using StepVariant::StepVariant;
  const StepVariant& variant() const { return *this; }
  StepVariant& variant() { return *this; }
};

struct Plan {
  int size_count = 0;
  int scalar_count = 0;
  Conditions guards;  // see SizeOracle
  std::vector<PlanBuffer> buffers;
  std::vector<Kernel> kernels;   // no two alike
  std::vector<Launch> launches;  // each is made by exactly one step
  Steps steps;
  int local_size_count = 0;
};

// Throws InternalError. Verifies the kernels too.
void verify(const Plan& plan);

// Without the kernels' bodies.
std::string to_string(const Plan& plan);

}  // namespace plait::ir
