// Random loops, branches, calls and maps inside one another, which can also be run unrolled.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <plait/plait.h>

namespace plait::fuzz {

// Its state is two small vectors for each problem of a batch, and a history that it updates by slices.
class NestedProgram {
 public:
  enum class Form : uint8_t {
    recorded,  // with fori_loop, while_loop, scan, cond, trace and vmap
    unrolled,  // with C++'s own loops and branches
  };

  struct Statement;
  using Block = std::vector<Statement>;
  struct Statement {
    int kind = 0;
    int element = 0;
    int variant = 0;
    std::vector<Block> blocks;
  };

  // One that is to be differentiated has floats, no while loop and no kink.
  NestedProgram(uint64_t seed, bool is_differentiable);

  const Tensors& inputs() const { return inputs_; }
  Tensors run(const Tensors& inputs, Form form) const;
  std::string text() const;

 private:
  int64_t steps_;
  int64_t width_;
  bool is_batch_first_;
  bool is_scan_;
  Tensors inputs_;
  Tensor positions_;
  Block body_;
};

}  // namespace plait::fuzz
