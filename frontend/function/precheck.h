// Checks a program's indices before a call that will overwrite its arguments, so that a bad one costs no
// data.
#pragma once

#include <memory>
#include <span>
#include <utility>

#include "ir/graph/lookup.h"
#include "ir/graph/program.h"
#include "runtime/execute/callable.h"

namespace plait::detail {

class Precheck {
 public:
  // Null if the program has no checks, or if they follow a contraction, which is too costly to compute twice.
  static std::unique_ptr<const Precheck> of(const ir::Program& program);
  explicit Precheck(ir::Program checks)
      : callable_(std::move(checks)), status_words_(ir::status_words(callable_.program().graph)) {}

  // Takes the call's bindings, but for the status. Throws runtime::BadIndex.
  void run(const runtime::Backend& backend, runtime::GraphArguments bindings,
           std::span<const runtime::Buffer* const> inputs, bool are_misaligned) const;

 private:
  runtime::Callable callable_;
  int status_words_;
};

}  // namespace plait::detail
