// Kernel: how to compute. A loop nest in SSA form, shared by every back end. All decisions are already made,
// so an emitter only translates.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <absl/container/inlined_vector.h>

#include "ir/algebra/expr.h"
#include "ir/literal.h"
#include "ir/op.h"

namespace plait::ir {

// A value is visible after its statement, in the rest of that body and the loops inside it.
using ValueId = int32_t;

// Lanes are a power of two, and may be several registers' worth. Wherever a statement of several lanes uses a
// value of one lane, every lane sees that value.
struct Type {
  DType dtype = DType::f32;
  int lanes = 1;
  bool operator==(const Type&) const = default;
};

// In a statement's expressions, this variable is the lane: 0 to lanes - 1. Loops bind the other variables.
inline constexpr int kLane = 0;

// What a block of threads may have on every GPU, and on every one from sm_80 on.
inline constexpr int64_t kMaxSharedBytes = int64_t{48} << 10;
inline constexpr int64_t kMaxSharedBytesFromSm80 = int64_t{99} << 10;

enum class Space : uint8_t {
  global,  // an argument of the launch
  shared,  // one for each block of GPU threads
  local,   // private to a thread
  table,   // constants, which are part of the code
};

struct Memory {
  Space space = Space::global;
  DType dtype = DType::f32;
  int alignment = 1;     // of element 0, in bytes
  int64_t elements = 0;  // of all but global memory
  bool written = false;
  // Of global memory: during a launch, no element is reached through it and another if either one writes it.
  bool is_unaliased = false;
  // Of shared memory, in the block's. Two that overlap are never in use between the same two barriers.
  int64_t byte_offset = 0;
  std::vector<uint64_t> contents =
      {};  // of a table: each element as Literal::bits. It is i32, or finite floats
};

// Only the lanes where the conditions hold touch memory; the others' indices may be anything.
struct Access {
  int memory = 0;
  Expr index;  // in elements; may be negative in global memory
  Conditions conditions;
  // The lanes are adjacent, and start on a multiple of their size or of 16 bytes, whichever is less.
  bool aligned = false;
  // An i32 or an i64 that is added to the index. If the access is aligned, it has one lane.
  std::optional<ValueId> offset;
  // A boolean that is one more condition. Likewise.
  std::optional<ValueId> mask;
  // On a GPU: other blocks may use the element meanwhile, so no copy of it is kept in a register or in the
  // multiprocessor's cache. The access has one lane.
  bool is_volatile = false;
};

struct Constant {
  ValueId result;
  Literal value;
};

struct ScalarArgument {
  ValueId result;
  int index;
};

// An index as an i32 or an i64.
struct IndexValue {
  ValueId result;
  Expr index;
};

// A boolean: whether the conditions hold.
struct Predicate {
  ValueId result;
  Conditions conditions;
};

// An elementwise op. It never traps, whatever a lane holds. Only cast, bitcast and select see half types, and
// a cast of a half type is from or to any dtype.
struct Compute {
  ValueId result;
  Op op;
  absl::InlinedVector<ValueId, 4> operands;
};

// A lane that does not touch memory reads zero.
struct Load {
  ValueId result;
  Access access;
};

// Of the lanes that go to one element, the highest wins.
struct Store {
  Access access;
  ValueId value;
  int lanes = 1;
  // Past the cache. The lanes are adjacent and unconditional, and start on a multiple of the vector width.
  bool streaming = false;
  // Marks an error. Its mask seldom holds, any threads may do it at once, and it may stand anywhere.
  bool is_mark = false;
};

// A hint that the cache line of an element, which need not exist, will be read soon.
struct Prefetch {
  int memory;
  Expr index;
};

// Lane k of the result is lane pattern[k] of the sources laid end to end: one or two, of one type.
struct Shuffle {
  ValueId result;
  absl::InlinedVector<ValueId, 2> sources;
  std::vector<int> pattern;
};

// Lane k of the result is the lane of the table that lane k of the index names, modulo the table's lanes. The
// index is a 32-bit integer.
struct Permute {
  ValueId result;
  ValueId table;
  ValueId index;
};

// The same bits as another number of lanes, of another dtype. Earlier lanes have the lower bits.
struct Reinterpret {
  ValueId result;
  ValueId value;
};

// One of the target's DotInstructions. Each lane of `left` and of `right` is a u32 that holds two or four
// narrow elements, and their products are added to that lane of `sum`. Integers wrap. With bf16, subnormal
// operands and sums count as zero.
struct Dot {
  ValueId result;
  ValueId left;
  ValueId right;
  ValueId sum;
  DType left_elements;
  DType right_elements;
};

// The statements from here to Barrier are for GPUs alone.

// The number of bits that are set in a u32, as an i32.
struct CountBits {
  ValueId result;
  ValueId value;
};

// Combines a value with an element of global or shared memory in one indivisible step, and gives what the
// element was, or 0 if the conditions fail. It has one lane, of a 32- or 64-bit integer.
struct Atomic {
  ValueId result;
  Op op;  // add, maximum, minimum, bit_and or bit_or
  Access access;
  ValueId value;
};

// All threads of the GPU see this thread's earlier stores before they see its later ones, and likewise its
// loads keep their order.
struct Fence {};

// Starts to copy 4, 8 or 16 aligned bytes from global to shared memory, past the registers. Each access names
// its first element. If the conditions of `from` fail, zeros are written. Nothing may touch the destination
// until this thread has waited for it, and other threads need a barrier after that.
struct AsyncCopy {
  Access to;
  Access from;
  int elements;
};

// Makes a group of the copies that this thread has started since the last group.
struct CommitCopies {};

// Waits until no more than the latest `pending` groups are unfinished.
struct WaitForCopies {
  int pending = 0;
};

// The whole warp takes part in the next five.

// The one-lane value as the warp's thread `own ^ distance` has it.
struct Exchange {
  ValueId result;
  ValueId value;
  int distance;
};

// The one-lane value as that thread of the warp has it, modulo the warp's size. `thread` is an i32.
struct ReadThread {
  ValueId result;
  ValueId value;
  ValueId thread;
};

// A u32 whose bit t is the boolean of the warp's thread t.
struct Vote {
  ValueId result;
  ValueId value;
};

// PTX's ldmatrix: loads a matrix of 8 rows of 16 bytes from shared memory for each of the result's 1, 2 or 4
// lanes of u32. Thread 8m + r names row r of matrix m, which is aligned. Thread t gets word t % 4 of row t /
// 4, of each matrix or of its transpose as one of 8 x 8 halves.
struct LoadMatrices {
  ValueId result;
  Access row;
  bool transposes = false;
};

// PTX's mma.sync, on a tensor core: adds the product of 16 rows and 8 columns, each of 32 bytes, to `sum`.
// With g = t / 4 and q = t % 4, the warp's thread t holds:
//   left, 4 u32:    word q of rows g and g + 8, and then word q + 4 of the same two;
//   right, 2 u32:   words q and q + 4 of column g;
//   sum, 4 lanes:   columns 2q and 2q + 1 of row g, and then of row g + 8.
// Elements are f16, bf16, or f32 that is first rounded to TF32, with a sum in f32; or bytes, with one in i32.
struct WarpMma {
  ValueId result;
  ValueId left;
  ValueId right;
  ValueId sum;
  DType left_elements;
  DType right_elements;
};

// Every thread of the block, or of the warp, waits here, and then sees the others' stores.
struct Barrier {
  bool is_for_warp = false;
};

template <class T, class... Each>
concept OneOf = (std::same_as<T, Each> || ...);
template <class T>
concept GpuStatement = OneOf<T, CountBits, Atomic, Fence, AsyncCopy, CommitCopies, WaitForCopies, Exchange,
                             ReadThread, Vote, LoadMatrices, WarpMma, Barrier>;

enum class LoopKind : uint8_t {
  serial,
  unrolled,  // serial with constant ends, and to be unrolled, so that local memory can live in registers
  // It runs for as long as any lane of its first carried value, a boolean, is true. Its ends are 0.
  conditional,
  // The next four start at 0, carry nothing, and occur at most once in a kernel.
  parallel,  // over CPU threads. Last in the kernel's body; what stands before it stores nothing global
  grid,      // over GPU blocks. Placed as a parallel loop is
  block,     // over the rows of threads in a block: last in the grid loop, with a constant end
  lane,      // over the adjacent threads in a row: last in the block loop, with a constant end
  // On a GPU. It runs once, with its variable at its first carried value, an i32 or an i64 that lies between
  // its ends. That makes a computed number part of index expressions.
  chosen,
};

// `current` is `initial` in the first iteration, and then the `next` of the one before. After the loop,
// `result` is the last `next`, or `initial` if there was no iteration.
struct Carried {
  ValueId initial;
  ValueId current;
  ValueId next;
  ValueId result;
};

struct Statement;

// Over [begin, end), which may be empty. Loops that are not nested may bind the same variable.
struct Loop {
  LoopKind kind = LoopKind::serial;
  int variable = 1;
  Expr begin;
  Expr end;
  std::vector<Carried> carried;
  std::vector<Statement> body;
};

using StatementVariant =
    std::variant<Constant, ScalarArgument, IndexValue, Predicate, Compute, Load, Store, Prefetch, Shuffle,
                 Permute, Reinterpret, Dot, CountBits, Atomic, Fence, AsyncCopy, CommitCopies, WaitForCopies,
                 Exchange, ReadThread, Vote, LoadMatrices, WarpMma, Barrier, Loop>;
struct Statement : StatementVariant {
  using StatementVariant::StatementVariant;
  const StatementVariant& variant() const { return *this; }
  StatementVariant& variant() { return *this; }
};

// A launch passes the address of each global memory, then the sizes, then the scalars.
// Global memories may overlap unless they say otherwise, so accesses keep their order.
struct Kernel {
  std::vector<Memory> memories;  // the global ones first
  int size_count = 0;
  std::vector<DType> scalars;
  // i32 if that is enough for every index, loop end and condition that matters; else i64.
  DType index_dtype = DType::i64;
  std::vector<Type> types;  // of each value
  std::vector<Statement> body;
  std::string name = "plait_kernel";  // of its symbol, for profilers

  int global_count() const;
  int64_t shared_bytes() const;
  // The parallel, grid, block or lane loop, or null.
  const Loop* find_loop(LoopKind kind) const;
};

// Throws InternalError.
void verify(const Kernel& kernel);

// Shows all that affects the generated code, so equal text means an equal kernel.
std::string to_string(const Kernel& kernel);

}  // namespace plait::ir
