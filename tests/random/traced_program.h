// A program as a Function. Most of its sources are parameters, and the others are captured.
#pragma once

#include <set>
#include <vector>

#include <plait/function.h>

#include "tests/random/program.h"

namespace plait::fuzz {

// Of a source other than the first.
inline bool is_captured(const Step& source) { return Random(source.seed + 1).one_in(4); }

class TracedProgram {
 public:
  struct Options {
    bool captures = true;
    std::set<int64_t> never_named;
  };

  // Names most extents of the parameters, but none that a step needs as a number.
  TracedProgram(const Program& program, Options options);

  const Function& function() const { return function_; }
  // As they were written.
  const Tensors& sources() const { return sources_; }

  // For a call in which the named extents vary. Throws Inapplicable if they would be too large.
  Tensors arguments(Variation variation) const;
  Sizes sizes(Variation variation) const;

 private:
  Tensors make_sources() const;
  std::vector<int> choose_parameters() const;
  std::set<int64_t> choose_names() const;
  bool can_trace_with(const std::set<int64_t>& named) const;
  std::vector<Spec> specs(const std::set<int64_t>& named) const;
  Tensors with_captured(const Tensors& parameters) const;
  Function trace() const;

  const Program& program_;
  Options options_;
  std::vector<int> source_steps_;
  Tensors sources_;
  std::vector<int> parameters_;  // positions among the sources
  std::set<int64_t> named_;
  Function function_;
};

}  // namespace plait::fuzz
