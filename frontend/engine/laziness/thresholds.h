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

// When a backlog is evaluated.

// An assignment evaluates a backlog of this weight. It is more than an ordinary expression has, so only loops
// are cut into pieces, and it bounds the size of the graph that is compiled for each piece.
inline constexpr uint32_t kAssignmentLimit = 1024;
// Any op evaluates a backlog of this weight. It is higher so that a loop is cut at an assignment if it has
// one: the assigned value is probably the loop's state, and the old state has just lost its handle.
inline constexpr uint32_t kRecordingLimit = 2 * kAssignmentLimit;
// Both limits are higher by this much at a call site that has not triggered an evaluation recently. That
// gives a loop time to come back to the site where it was last cut, so that its pieces share one plan.
inline constexpr uint32_t kNewSiteMargin = kAssignmentLimit / 2;
// The number of such recent call sites that a thread remembers.
inline constexpr size_t kRecentSites = 16;
// No buffer weighs more than this, so that an expression with a few huge temporaries is not cut.
inline constexpr uint32_t kMaxBufferWeight = kAssignmentLimit / 4;
// The limit inside a WholeExpression, where a whole forward and backward pass should fit.
inline constexpr uint32_t kWholeExpressionLimit = 32 * kAssignmentLimit;
// The weight of a WholeExpression's result, whatever its real backlog. It is below kAssignmentLimit, so that
// the parameter updates which follow a gradient are not evaluated one parameter at a time.
inline constexpr uint32_t kTrainingStepWeight = kAssignmentLimit / 2;

// When a loop is evaluated stepwise.

// A backlog whose values have more distinct element counts than this comes from a loop whose shapes change.
inline constexpr size_t kMaxDistinctSizes = 32;
// Stepwise evaluation ends when this many consecutive steps repeat the sizes of the step before them. One
// repeat could be chance.
inline constexpr uint8_t kRepeatsToEndStepwise = 8;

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
