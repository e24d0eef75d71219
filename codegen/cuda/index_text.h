// Index expressions as CUDA expressions of the type Index. Variable k is called ik, and size k is nk.
#pragma once

#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "ir/algebra/bounds.h"

namespace plait::codegen::cuda {

// A division gets a name, at the start of the outermost loop where it can stand. NVIDIA's compiler would
// leave one that a masked access needs behind that access's test, and so repeat it at every step.
class IndexWriter {
 public:
  // The kernel's own body is open from the start, as a loop with no variable.
  IndexWriter() : loops_(1) {}

  void open_loop(int variable, const ir::Expr& begin, const ir::Expr& end);
  // Gives the declarations that its body must start with.
  std::vector<std::string> close_loop();

  // Both are for a statement of so many lanes.
  std::string text(const ir::Expr& expr, int lanes);
  // "true" if there are none.
  std::string text(const ir::Conditions& conditions, int lanes);

 private:
  struct OpenLoop {
    int variable = 0;
    std::vector<std::string> declarations;
    absl::flat_hash_map<std::string, std::string> names;  // by what they stand for
  };

  std::string text(const ir::Expr& expr);
  std::string text(const ir::Atom& atom);
  std::string hoisted(const std::string& division, ir::VariableSet variables);

  ir::Bounds bounds_;  // They show which divisions need not mind a negative numerator.
  std::vector<OpenLoop> loops_;
  int name_count_ = 0;
};

}  // namespace plait::codegen::cuda
