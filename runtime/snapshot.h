// The inputs of a run as they were before it, on the host, for the interpreter to check the run against.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/graph.h"
#include "runtime/backend.h"
#include "runtime/interpreter.h"

namespace plait::runtime {

class Snapshot {
 public:
  // The arguments' inputs are in the back end's memory. It refers to all three.
  Snapshot(const Backend& backend, const ir::Graph& graph, const GraphArguments& arguments);

  // With the copies for inputs.
  GraphArguments arguments() const { return {inputs_, arguments_.scalars, arguments_.sizes}; }

  // The outputs are in the back end's memory too.
  std::optional<std::string> find_mismatch(std::span<std::byte* const> outputs) const;

  // Writes back the inputs that a plan may have overwritten.
  void restore() const;

 private:
  const Backend& backend_;
  const ir::Graph& graph_;
  const GraphArguments& arguments_;
  std::vector<std::vector<std::byte>> copies_;
  std::vector<const std::byte*> inputs_;
};

}  // namespace plait::runtime
