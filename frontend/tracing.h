// What recording knows of the traces that are in progress on its thread: that of a function, and those of the
// loops, branches and maps that are being recorded.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include "ir/algebra/counters.h"
#include "ir/graph/program.h"

namespace plait::detail {

// It is the thread's current one while it lives.
class Trace {
 public:
  enum class Kind : uint8_t {
    function,  // It knows nothing of the traces around it.
    body,      // of a loop or a map
    branch,    // Every op inside it is traced, since it must not be computed unless the branch is taken.
  };

  // A body with a count has a counter.
  explicit Trace(Kind kind = Kind::function, const std::optional<ir::Expr>& count = std::nullopt);
  // Of a function that is recorded as if it stood inside loops with these counters.
  explicit Trace(std::vector<ir::Counter> counters) : Trace() { counters_ = std::move(counters); }
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace() { innermost = outer_; }

  // Null outside any.
  static Trace* current() { return innermost; }
  static bool is_inside_a_branch() { return innermost != nullptr && innermost->is_inside_a_branch_; }

  // For a loop that may have no iterations. An op that can fail, or never end, is then traced like one in a
  // branch, and stays inside the loop even if it is the same in every iteration.
  void allow_no_iterations() { may_not_run_ = is_inside_one_that_may_not_run_ = true; }
  bool may_not_run() const { return may_not_run_; }
  static bool may_be_skipped() { return innermost != nullptr && innermost->is_inside_one_that_may_not_run_; }

  Kind kind() const { return kind_; }
  Trace* outer() const { return outer_; }
  // No other trace of the process has it, and one that began later has a higher one.
  uint32_t number() const { return number_; }
  // How many bodies and branches lie between here and the function's trace, this one included.
  int depth() const { return depth_; }
  // Those of the loops around here, from the outermost.
  std::span<const ir::Counter> counters() const { return counters_; }
  bool has_own_counter() const { return has_own_counter_; }

  // What an eager op would have checked at once must hold in every iteration of the loops, and a call of the
  // function must check it. Returns false if it does not hold.
  bool require(const ir::Expr& nonnegative, absl::FunctionRef<std::string()> complaint);
  // Whether the function requires this to be at least 0, or something that is less by a constant.
  bool has_required(const ir::Expr& nonnegative) const;
  std::vector<ir::Program::Requirement> take_requirements() { return std::move(requirements_); }

 private:
  static inline constinit thread_local Trace* innermost = nullptr;

  Trace* outer_;
  Kind kind_;
  uint32_t number_;
  int depth_ = 0;
  bool is_inside_a_branch_ = false;
  bool may_not_run_ = false;
  bool is_inside_one_that_may_not_run_ = false;
  bool has_own_counter_;
  std::vector<ir::Counter> counters_;
  std::vector<ir::Program::Requirement> requirements_;
  // For each requirement without its constant term, the least such term.
  absl::flat_hash_map<ir::Expr, int64_t> required_;
};

// Whether the expression is at least 0 for any sizes, in every iteration of the loops being recorded.
bool is_always_nonnegative(const ir::Expr& expr);

}  // namespace plait::detail
