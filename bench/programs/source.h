// What the whole programs are written with.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <utility>
#include <vector>

#include "bench/workloads.h"

namespace plait::bench {

enum class Loops : uint8_t { in_graph, plain };

struct Source {
  std::string_view name;
  Tensors (*record)(const Tensors& inputs, Loops loops);
  Inputs inputs;
  bool has_tiny_steps = false;
};

// Each has a file in this folder.
std::vector<Source> grid_sources();
std::vector<Source> dynamics_sources();
std::vector<Source> image_sources();
std::vector<Source> signal_sources();
std::vector<Source> statistics_sources();

// state = step(state), so many times. The state is a Tensor or Tensors.
template <class State, class Step>
State iterate(Loops loops, int count, State state, const Step& step) {
  if (loops == Loops::in_graph)
    return fori_loop(0, count, [&](const Tensor& /*i*/, State now) { return step(std::move(now)); }, state);
  for (int i = 0; i < count; ++i) state = step(std::move(state));
  return state;
}

// An axis without its two ends, and the same moved by one either way.
inline const Slice kBefore(none, -2), kInner(1, -1), kAfter(2);
inline const Slice kAll;

}  // namespace plait::bench
