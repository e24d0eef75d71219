// Every threshold of the laziness policy, with its reason. policy.h defines the terms. The table of scenarios
// in docs/architecture.md quotes these values, so change the two together.
#pragma once

#include <cstddef>
#include <cstdint>

namespace plait::detail::laziness {

// The weight of a backlog. An ordinary op weighs 1.

// An update weighs more, because it is a kernel launch of its own and does not fuse with the next update.
inline constexpr uint32_t kUpdateWeight = 8;
// A buffer that only pending ops keep alive weighs 1 for each 64 KiB, so the limits bound memory too.
inline constexpr size_t kBytesPerWeight = size_t{1} << 16;

// When a backlog is cut.

// At this weight the thread starts to watch for a cut. It is more than an ordinary expression has.
inline constexpr uint32_t kBacklogLimit = 1024;
// It then watches ops of this weight, which should hold a whole step. Once it knows the step, it watches two
// steps, and at least the second weight.
inline constexpr uint32_t kWatchWeight = 512;
inline constexpr uint32_t kMinWatchWeight = 32;
// A backlog with no loop in it may grow to this weight, which bounds the size of the graph that is compiled.
inline constexpr uint32_t kMaxBacklog = 2 * kBacklogLimit;
// No buffer weighs more than this, so that an expression with a few huge temporaries is not cut.
inline constexpr uint32_t kMaxBufferWeight = kBacklogLimit / 4;
// The limit inside a WholeExpression, where a whole forward and backward pass should fit.
inline constexpr uint32_t kWholeExpressionLimit = 32 * kBacklogLimit;
// The weight of a WholeExpression's result, whatever its real backlog. It is below kBacklogLimit, so that the
// parameter updates which follow a gradient are not evaluated one parameter at a time.
inline constexpr uint32_t kTrainingStepWeight = kBacklogLimit / 2;
// A cut leaves this many steps of a running loop pending. If the loop ends there, its last one or two lose
// the ops that nothing needs, and two whole ones must be left to recognize it by.
inline constexpr int32_t kPendingSteps = 4;
// Those are walked twice, so a cut waits for this many steps, within kMaxBacklog.
inline constexpr uint32_t kStepsPerCut = 32;

// When a trailing value is evaluated: one that an evaluation has passed by, and that is then used again.

// It alone keeps alive this many times its own size, as a sum does whose terms a loop has dropped.
inline constexpr uint32_t kTrailingRatio = 2;
// That takes a walk to find out, so it is tried only while the value's backlog is at most this many times the
// weight of its own buffer, plus this many ops.
inline constexpr uint32_t kMaxTrailingBuffers = 8;
inline constexpr uint32_t kMaxTrailingOps = 64;

// What counts as a loop.

// A step has at most this many ops, and a loop at least this many steps.
inline constexpr int32_t kMaxStepOps = 512;
inline constexpr int32_t kMinSteps = 3;
// A step is large if one of its ops touches more elements than this. Its time then goes on memory, which
// fusion saves, and not on recording and launching.
inline constexpr int64_t kLargeStepElements = 4096;
// A lighter loop is left unrolled. For large steps the weight is about that of a full kernel, so that a
// filter which is written as a loop over its taps is still one pass.
inline constexpr uint32_t kMinLoopWeight = 256;
inline constexpr uint32_t kMinLargeLoopWeight = 512;
// Beside other heavy work, a lighter loop counts too if its steps update or change their sizes. Large steps
// must update, and be at least this many: more than the channels of an image.
inline constexpr int32_t kMinLargeUpdateSteps = 6;
// A thread remembers this many loops, and runs those by steps however few they have.
inline constexpr size_t kKnownLoops = 32;
// A request may search a walk of this many nodes for loops before it looks for a plan.
inline constexpr size_t kSearchedFirstNodes = 512;

// How long a piece is.

// Small steps are fused up to this weight, which spreads the fixed cost of running a plan.
inline constexpr uint32_t kSmallPieceWeight = 64;
// Large steps are fused up to this weight for each large state, so that the arithmetic outweighs loading and
// storing the state, and at most up to the second weight, which bounds the time to compile.
inline constexpr uint32_t kPieceWeightPerState = 128;
inline constexpr uint32_t kMaxPieceWeight = 256;
// The steps that are left over run in pieces that are this many times shorter, and so on down to one step.
inline constexpr int32_t kPieceLengthRatio = 4;
// Code with no loop in it is cut into pieces of between half of this weight and all of it.
inline constexpr uint32_t kStraightPieceWeight = 1024;
// An expansion floats if one element costs at most this many additions.
inline constexpr int kMaxFloatingCost = 8;
// A value that the program keeps from a step is materialized up to this size. One that only pending ops keep
// has a lower limit, since an eager library would not have kept it at all.
inline constexpr size_t kMaxKeptStepBytes = size_t{1} << 20;
inline constexpr size_t kMaxUsedStepBytes = size_t{1} << 16;

// When unread small results are evaluated.

// A result is small if the bit width of its size in bytes is at least this much less than that of the largest
// value that it retains, which means 2 to 4 times smaller, or more.
inline constexpr int kSmallResultLog2Ratio = 2;
// Retained values whose size has a smaller bit width (under 1 KiB) are ignored, as nodes take about as much.
inline constexpr int kMinRetainedLog2 = 11;
// Once the unread results of a call site are charged more than this, its new results are evaluated at once.
inline constexpr uint64_t kMaxUnreadBytes = uint64_t{64} << 20;
// No result is charged more than this, so that a few reductions of huge tensors still fuse with consumers.
inline constexpr uint64_t kMaxChargeBytes = kMaxUnreadBytes / 8;
// Allocations are charged only once they add up to this, so that the results of small steps share a charge.
inline constexpr uint64_t kMinChargeBytes = uint64_t{1} << 18;

// What counts as an expansion.

// An expansion has more elements than this. A smaller value is cheap to materialize whatever its inputs.
inline constexpr int64_t kMinExpansionElements = int64_t{1} << 14;
// It also has more than this many times the elements of its largest input.
inline constexpr int64_t kExpansionRatio = 2;
// An expansion at the end of a chain of this many ops of about its own size is a loop's state, and not a
// temporary, so its backlog is evaluated like any other.
inline constexpr uint32_t kExpansionLoopOps = 64;

// Which other values an evaluation materializes.

// A value of at most this many elements is tiny: materializing it costs next to nothing.
inline constexpr int64_t kTinyElements = 16;
// A value is a loop's state if it is built on dropped values that this many earlier evaluations computed.
inline constexpr int kLoopStateEvaluations = 1;
// An expansion needs more evidence, because a wrong guess costs much memory.
inline constexpr int kExpansionLoopStateEvaluations = 4;
// If the program still holds the earlier states, a value is a loop's state after this many steps. Fewer
// could be the named intermediates of one expression.
inline constexpr int kHeldLoopSteps = 4;
inline constexpr int kExpansionHeldLoopSteps = 2 * kHeldLoopSteps;
// A chain of this many held values is the history of a loop, and not the local variables of an expression.
inline constexpr int kHistoryLength = 32;
// A state in a history is materialized once this many evaluations have computed it.
inline constexpr int kHistoryEvaluations = 4;
// The budget of one evaluation for optional outputs: the first 8 are free, and there may be up to 64 while
// they total at most 64 MiB. A loop has few states, and a long history is better left pending.
inline constexpr int kMinOptionalOutputs = 8;
inline constexpr int kMaxOptionalOutputs = 64;
inline constexpr size_t kMaxOptionalOutputBytes = size_t{64} << 20;

}  // namespace plait::detail::laziness
