// Chooses how a GPU scatters. Every way gives the same bits in every run, bounds the work of each thread, and
// takes time in proportion to the values, however large the base is.
//
//   Integer sums, and extremes         Atomics, whose order does not matter               atomics.h
//   The last of some hundreds wins     Each value is compared with the later ones         direct.h
//   Few values may meet                A thread takes them in turn                        direct.h
//   The last of many wins              Atomics find its number, and then it is written    both
//   Float sums, and whatever is left   A stable sort, and a segmented reduction           segments.h
#pragma once

#include "passes/strategies/strategy.h"

namespace plait::passes {

NestPlan plan_gpu_scatter(const Nest& nest, const Request& request);

}  // namespace plait::passes
