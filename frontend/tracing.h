// What recording knows of the trace that is in progress on its thread.
#pragma once

#include <string>
#include <vector>

#include <absl/container/flat_hash_set.h>
#include <absl/functional/function_ref.h>

#include "ir/graph/program.h"

namespace plait::detail {

// It is the thread's current one while it lives.
class Trace {
 public:
  Trace();
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace();

  // Null outside any.
  static Trace* current();

  // No other trace of the process has it.
  uint32_t number() const { return number_; }

  // What an eager op would have checked at once, a call must check.
  void require(const ir::Expr& nonnegative, absl::FunctionRef<std::string()> complaint);
  std::vector<ir::Program::Requirement> take_requirements() { return std::move(requirements_); }

 private:
  Trace* outer_;
  uint32_t number_;
  std::vector<ir::Program::Requirement> requirements_;
  absl::flat_hash_set<ir::Expr> required_;
};

}  // namespace plait::detail
