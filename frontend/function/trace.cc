// Turns a C++ function into a Program.
#include <algorithm>
#include <utility>

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_join.h>
#include <plait/binding.h>
#include <plait/function.h>

#include "frontend/engine/encoding.h"
#include "frontend/engine/failure.h"
#include "frontend/extents.h"
#include "frontend/function/constants.h"
#include "frontend/function/fold_captured.h"
#include "frontend/function/state.h"
#include "frontend/gradients/tape.h"
#include "frontend/tracing.h"
#include "ir/graph/graph_exprs.h"

namespace plait {
namespace {

using detail::Call, detail::Node, detail::TensorAccess, detail::GraphWalk, detail::describe;
using ir::Expr;

// No call changes the numbers that were recorded, so they are better compiled in.
void freeze_scalars(ir::Graph& graph, std::span<const uint64_t> bits) {
  for (ir::Node& node : graph.nodes) {
    if (node.op != ir::Op::scalar) continue;
    node.op = ir::Op::constant;
    node.attributes = ir::Literal{node.dtype, bits[node.as<ir::Scalar>().index]};
  }
  graph.scalar_count = 0;
}

// From the process's numbers for names to the program's own, in the order of first appearance.
void number_sizes(ir::Program& program) {
  absl::flat_hash_map<int, int> numbers;
  const auto is_named = [](const ir::Atom& leaf) {
    return leaf.kind == ir::Atom::Kind::size && leaf.id < ir::kFirstCounter;
  };
  const auto renumber = [&](Expr& expr) {
    // Within one expression the order is by name, as the process's numbers depend on its history.
    std::vector<std::pair<std::string, int>> fresh;
    expr.replace([&](const ir::Atom& leaf) {
      if (is_named(leaf) && !numbers.contains(leaf.id))
        fresh.emplace_back(detail::name_of_size(leaf.id), leaf.id);
      return Expr(leaf);
    });
    std::ranges::sort(fresh);
    for (auto& [name, id] : fresh) {
      if (numbers.try_emplace(id, numbers.size()).second) program.sizes.push_back({std::move(name), none});
    }
    expr = expr.replace(
        [&](const ir::Atom& leaf) { return is_named(leaf) ? Expr::size(numbers.at(leaf.id)) : Expr(leaf); });
  };
  for_each_expr(program.graph, renumber);
  for (ir::Program::Requirement& requirement : program.requirements) renumber(requirement.nonnegative);
  program.graph.size_count = static_cast<int>(program.sizes.size());
}

void set_typical(const Call& call, ir::Program& program, const Sizes& typical) {
  for (const auto& [name, value] : typical) {
    const auto size = std::ranges::find(program.sizes, name, &ir::Program::Size::name);
    if (size == program.sizes.end()) {
      call.fail<ShapeError>("there is no named extent '", name, "'. There are [",
                            absl::StrJoin(program.size_names(), ", "), "]");
    }
    if (value < 0 || value > ir::kMaxMagnitude)
      call.fail<ShapeError>(value, " cannot be a typical size of ", name);
    size->typical = value;
  }
}

Tensors make_parameters(const Call& call, const std::vector<Spec>& specs) {
  Tensors parameters;
  for (const Spec& spec : specs) {
    call.check_device(spec.device);
    call.check_shape(spec.shape, spec.dtype);
    if (!spec.name.empty() && !detail::is_identifier(spec.name))
      call.fail<Error>("a parameter's name is letters, digits and underscores, not '", spec.name, "'");
    if (!spec.name.empty() && std::ranges::count(specs, spec.name, &Spec::name) > 1)
      call.fail<Error>("two parameters are called ", spec.name);
    parameters.push_back(detail::record_parameter(spec.dtype, spec.shape, spec.device, call.caller));
  }
  return parameters;
}

class ProgramBuilder {
 public:
  ProgramBuilder(const Call& call, const std::vector<Spec>& specs) : call_(call), specs_(specs) {}

  // The parameters come first among the roots, so they are the first inputs.
  void take_graph(std::span<Node* const> roots) {
    detail::ScopedGraphWalk walk;
    walk.start(roots);
    for (const GraphWalk::Entry& entry : walk.entries()) take_node(entry);
    program.origins = source_lines(walk);

    std::vector<ir::Output> outputs;
    for (const uint32_t place : walk.roots().subspan(specs_.size()))
      outputs.push_back({static_cast<ir::NodeId>(place)});
    detail::Encoding encoding;
    encode_traced(walk, outputs, encoding);
    std::vector<Expr> slots;
    for (const int64_t word : encoding.slots)
      slots.push_back(detail::expression_of(detail::ExtentAccess::from_word(word)));
    program.graph = detail::decode(encoding.structure, slots);
    freeze_scalars(program.graph, encoding.scalars);
  }

  ir::Program program;
  Tensors captured;

 private:
  void take_node(const GraphWalk::Entry& entry) {
    Node* node = entry.node;
    if (node->is_traced && node->birth != detail::Trace::current()->number())
      call_.fail<Error>("a result depends on a tensor of another trace, or of another thread");
    if (entry.is_input) {
      captured.push_back(TensorAccess::handle_to(node));
      program.inputs.emplace_back();
    } else if (node->form == detail::Form::parameter) {
      program.inputs.push_back({specs_[program.inputs.size()].name, none});
    }
  }

  const Call& call_;
  const std::vector<Spec>& specs_;
};

}  // namespace

bool detail::depends_on(const Tensors& results, const Tensor& x) {
  std::vector<Node*> roots;
  for (const Tensor& result : results) roots.push_back(TensorAccess::node(result));
  ScopedGraphWalk walk;
  walk.start(roots, [](const Node& node) { return !node.is_traced; });
  return std::ranges::count(walk.entries(), TensorAccess::node(x), &GraphWalk::Entry::node) > 0;
}

Function trace(const std::function<Tensors(const Tensors&)>& body, const std::vector<Spec>& parameters,
               const Sizes& typical, Caller caller) {
  const Call call{"trace", caller};
  if (!body) call.fail<Error>("there is no function to trace");
  detail::Trace recording;
  Tensors ends = make_parameters(call, parameters);
  for (const Tensor& result : body(ends)) {
    if (!result.defined()) call.fail<Error>("result ", ends.size() - parameters.size(), " holds nothing");
    if (detail::is_watched(result)) {
      call.fail<Error>("no gradient goes through a Function, and result ", ends.size() - parameters.size(),
                       " depends on a tensor whose gradient is being taken: use stop_gradient on that");
    }
    ends.push_back(result);
  }
  if (ends.size() == parameters.size()) call.fail<Error>("the function gives no results");

  return detail::with_public_errors(call, [&] {
    std::vector<Node*> roots;
    for (const Tensor& end : ends) {
      call.check_same_device(ends.front(), end);
      roots.push_back(TensorAccess::node(end));
    }
    detail::fold_captured(roots);
    ProgramBuilder builder(call, parameters);
    builder.take_graph(roots);
    ir::Program& program = builder.program;
    Tensors constants = detail::attach_constants(program, std::move(builder.captured));
    if (const Device device = ends.front().device(); device != cpu) program.gpu = device.index;
    program.requirements = recording.take_requirements();
    number_sizes(program);
    set_typical(call, program, typical);
    verify(program.graph);
    return detail::FunctionAccess::make(std::move(program), std::move(constants),
                                        runtime::Provenance::this_process);
  });
}

}  // namespace plait
