// Turns a C++ function into a Program.
#include <algorithm>
#include <utility>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/strings/str_join.h>
#include <plait/binding.h>
#include <plait/function.h>

#include "frontend/engine/encoding.h"
#include "frontend/engine/failure.h"
#include "frontend/extents.h"
#include "frontend/function/constants.h"
#include "frontend/function/fold_captured.h"
#include "frontend/function/graph_rules.h"
#include "frontend/function/recording.h"
#include "frontend/function/state.h"
#include "frontend/gradients/tape.h"
#include "frontend/tracing.h"
#include "ir/graph/graph_exprs.h"

namespace plait {
namespace {

using detail::Call, detail::FunctionRecording, detail::Node, detail::TensorAccess, detail::GraphWalk,
    detail::describe;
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

// An internal name becomes one that a file can hold, and that no other size has.
void name_sizes(ir::Program& program, std::span<const int> ids) {
  absl::flat_hash_set<std::string> taken;
  for (const int id : ids) taken.insert(detail::name_of_size(id));
  for (const int id : ids) {
    std::string name = detail::name_of_size(id);
    if (!detail::is_identifier(name)) {
      std::ranges::replace(name, '#', '_');
      while (!taken.insert(name).second) name += '_';
    }
    program.sizes.push_back({std::move(name), none});
  }
}

// From the process's numbers for names to the program's own: in the order of first appearance, and then the
// measured ones. Returns the process's number for each.
std::vector<int> number_sizes(ir::Program& program,
                              std::span<const FunctionRecording::MeasuredSize> measured) {
  const auto for_each = [&](absl::FunctionRef<void(Expr&)> visit) {
    for_each_expr(program.graph, visit);
    for (ir::Program::Requirement& requirement : program.requirements) visit(requirement.nonnegative);
  };
  const auto is_named = [](const ir::Atom& leaf) {
    return leaf.kind == ir::Atom::Kind::size && leaf.id < ir::kFirstCounter;
  };
  std::vector<int> ids;
  absl::flat_hash_map<int, int> numbers;
  for (const auto& each : measured) numbers[each.size];
  for_each([&](Expr& expr) {
    const auto first_fresh = std::ssize(ids);
    expr.replace([&](const ir::Atom& leaf) {
      if (is_named(leaf) && numbers.try_emplace(leaf.id).second) ids.push_back(leaf.id);
      return Expr(leaf);
    });
    // Within one expression the order is by name, as the process's numbers depend on its history.
    std::ranges::sort(std::span(ids).subspan(first_fresh), {}, detail::name_of_size);
  });
  for (const auto& each : measured) ids.push_back(each.size);
  for (int number = 0; number < std::ssize(ids); ++number) numbers[ids[number]] = number;
  for_each([&](Expr& expr) {
    expr = expr.replace(
        [&](const ir::Atom& leaf) { return is_named(leaf) ? Expr::size(numbers.at(leaf.id)) : Expr(leaf); });
  });
  name_sizes(program, ids);
  program.graph.size_count = static_cast<int>(ids.size());
  int next = program.graph.size_count - static_cast<int>(measured.size());
  for (ir::Node& node : program.graph.nodes) {
    if (node.op != ir::Op::measure) continue;
    program.sizes[next].is_measured = true;
    node.attributes = ir::Measurement{next++};
  }
  return ids;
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

  // The parameters come first among the roots, so they are the first inputs. So many from `first_result` on
  // are the results.
  void take_graph(std::span<Node* const> roots, size_t first_result, size_t result_count) {
    detail::ScopedGraphWalk walk;
    walk.start(roots);
    for (const GraphWalk::Entry& entry : walk.entries()) take_node(entry);
    program.origins = source_lines(walk);

    std::vector<ir::Output> outputs;
    for (const uint32_t place : walk.roots().subspan(first_result, result_count))
      outputs.push_back({static_cast<ir::NodeId>(place)});
    detail::Encoding encoding;
    encode_traced(walk, outputs, encoding);
    std::vector<Expr> slots;
    for (const int64_t word : encoding.slots)
      slots.push_back(detail::expression_of(detail::ExtentAccess::from_word(word)));
    program.graph = detail::decode(encoding.structure, slots);
    freeze_scalars(program.graph, encoding.scalars);
    std::vector<const Node*> nodes;
    for (const GraphWalk::Entry& entry : walk.entries()) nodes.push_back(entry.node);
    add_rules(program.graph, nodes, coded_rules);
    program.knows_gradients = true;
  }

  ir::Program program;
  Tensors captured;
  detail::CodedRules coded_rules;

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
  FunctionRecording recording;
  Tensors ends = make_parameters(call, parameters);
  for (const Tensor& result : body(ends)) {
    if (!result.defined()) call.fail<Error>("result ", ends.size() - parameters.size(), " holds nothing");
    if (detail::is_watched(result)) {
      call.fail<Error>(
          "result ", ends.size() - parameters.size(),
          " depends on a captured tensor whose gradient is being taken, and a Function holds that as "
          "a constant: make it a parameter, or use stop_gradient on it");
    }
    ends.push_back(result);
  }
  if (ends.size() == parameters.size()) call.fail<Error>("the function gives no results");

  return detail::with_public_errors(call, [&] {
    // Each size is measured before any node that could mention it.
    const size_t result_count = ends.size() - parameters.size();
    const size_t first_result = parameters.size() + recording.measured_sizes().size();
    for (const auto& measured : recording.measured_sizes())
      ends.insert(ends.end() - result_count, measured.result);
    for (const Tensor& end : ends) call.check_same_device(ends.front(), end);
    const Tensors for_rules = detail::tensors_of_rules(ends, recording.trace().number());
    std::vector<Node*> roots;
    for (const Tensors* tensors : {&std::as_const(ends), &for_rules}) {
      for (const Tensor& x : *tensors) roots.push_back(TensorAccess::node(x));
    }
    detail::fold_captured(roots);
    ProgramBuilder builder(call, parameters);
    builder.take_graph(roots, first_result, result_count);
    ir::Program& program = builder.program;
    Tensors constants = detail::attach_constants(program, std::move(builder.captured));
    if (const Device device = ends.front().device(); device != cpu) program.gpu = device.index;
    program.requirements = recording.trace().take_requirements();
    builder.coded_rules.sizes = number_sizes(program, recording.measured_sizes());
    set_typical(call, program, typical);
    verify(program.graph);
    return detail::FunctionAccess::make(std::move(program), std::move(constants),
                                        runtime::Provenance::this_process, std::move(builder.coded_rules));
  });
}

}  // namespace plait
