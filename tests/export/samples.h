// The functions that the tests export, for every kind of target.
#pragma once

#include <ostream>
#include <string>
#include <vector>

#include <plait/plait.h>

#include "tests/support/random_tensor.h"

namespace plait::export_test {

struct Sample {
  std::string name;
  Function (*make)(Device);
  std::vector<Sizes> sizes;  // between them they reach several specializations
};
inline void PrintTo(const Sample& sample, std::ostream* stream) { *stream << sample.name; }

Function layer_norm_of_rows(Device device = cpu);  // (x[rows, 768], weight, bias)
Function append_to_cache(
    Device device = cpu);  // (keys[length, 1024], values, key[1024], value), at `position`
std::vector<Sample> samples();

// On the CPU.
Tensors random_arguments(const Function& function, const Sizes& sizes,
                         Elements elements = Elements::ordinary);

}  // namespace plait::export_test
