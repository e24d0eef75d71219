// The inputs of a run as they were before it, on the host, for the interpreter to check the run against.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/graph/graph.h"
#include "runtime/backend.h"
#include "runtime/interpreter/interpreter.h"

namespace plait::runtime {

// From an input's lowest element to the end of its highest.
std::span<const std::byte> memory_of(const ir::Node& input, const GraphArguments& arguments);

class Snapshot {
 public:
  // The arguments' inputs are in the back end's memory. It refers to all three.
  Snapshot(const Backend& backend, const ir::Graph& graph, const GraphArguments& arguments);

  // With the copies for inputs.
  GraphArguments arguments() const { return {inputs_, arguments_.scalars, arguments_.sizes}; }

  // `graph` has the same parameters as the snapshot's own. Its outputs are in the back end's memory.
  std::optional<std::string> find_mismatch(const ir::Graph& graph, std::span<std::byte* const> outputs) const;
  // Describes a measured size, among the arguments', that is not the value of its node.
  std::optional<std::string> find_wrong_size() const;
  // Describes a check that marked an index, though none of its indices is out of range.
  std::optional<std::string> find_stray_mark() const;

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
