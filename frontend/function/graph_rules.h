// Takes the gradient rules of composite ops from traced nodes into a Graph, and from there onto new nodes.
//
// The library's rules go by name, and so survive a graph file. Any other is code, such as that of a
// custom_gradient. Only the Function that was traced has it, and one from a file refuses its gradient.
#pragma once

#include <span>
#include <vector>

#include "frontend/gradients/noted_rule.h"
#include "frontend/transforms/batching.h"
#include "ir/graph/graph.h"

namespace plait::detail {

struct CodedRules {
  // A CompositeRule's origin is its place here. Their tensors are bare parameters, which only tell the types.
  std::vector<NotedRule> rules;
  // The numbers that the program's sizes had in the trace, and still have in the rules' code.
  std::vector<int> sizes;
};

// What the rules of the traced ops behind the results refer to. The results need not depend on all of it.
Tensors tensors_of_rules(std::span<const Tensor> results, uint32_t trace);

// The graph was decoded from a walk over these nodes, which covered tensors_of_rules.
void add_rules(ir::Graph& graph, std::span<const Node* const> nodes, CodedRules& coded);

// Returns the values of the rule's outputs, as tensors whose gradients go to the inputs by the rule.
// `substitution` says what the numbers of CodedRules::sizes and of the counters now stand for.
Tensors under_rule(const Call& call, const ir::CompositeRule& rule, const CodedRules& coded,
                   const Substitution& substitution, const Tensors& inputs, const Tensors& values);

// Likewise, for the results of a program that does not know its gradients. Taking one of them throws.
Tensors with_unknown_gradients(const Call& call, const Tensors& arguments, const Tensors& results);

}  // namespace plait::detail
