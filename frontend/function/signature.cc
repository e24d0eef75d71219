#include "frontend/function/signature.h"

#include <algorithm>
#include <cmath>

#include <absl/strings/str_join.h>

#include "frontend/engine/node.h"

namespace plait::detail {
namespace {

constexpr int64_t kUnknown = -1;

// No less than the magnitude of any part of the expression, while no size is above `size`.
double magnitude(const ir::Expr& expr, double size) {
  double total = std::abs(static_cast<double>(expr.constant_term()));
  for (const ir::Term& term : expr.terms()) {
    double value = std::abs(static_cast<double>(term.coefficient));
    for (const ir::Atom& atom : term.factors)
      value *= atom.is_leaf() ? size
                              : std::max({1.0, magnitude(atom.left(), size), magnitude(atom.right(), size)});
    total += value;
  }
  return total;
}

}  // namespace

Signature::Signature(const ir::Program& program)
    : program_(program),
      device_(program.gpu ? Device{Device::Kind::cuda, *program.gpu} : cpu),
      bounded_(bounded_expressions(program)) {
  const std::vector<ir::NodeId> nodes = program.input_nodes();
  for (int input = 0; input < std::ssize(nodes); ++input) {
    if (!program.inputs[input].data) parameters_.push_back({input, &program.graph[nodes[input]]});
  }
  const auto is_safe = [&](int64_t size) {
    return std::ranges::all_of(bounded_, [&](const ir::Expr& expr) {
      return magnitude(expr, static_cast<double>(size)) < static_cast<double>(ir::kMaxMagnitude);
    });
  };
  for (int64_t size = 1; size < ir::kMaxMagnitude && is_safe(size); size *= 2) safe_size_ = size;
}

std::string Signature::label(size_t position) const {
  const std::string& name = program_.inputs[parameters_[position].input].name;
  return name.empty() ? absl::StrCat("argument ", position)
                      : absl::StrCat("argument ", position, " (", name, ")");
}

std::string Signature::expected(size_t position) const {
  const ir::Node& node = *parameters_[position].node;
  const std::vector<std::string> names = program_.size_names();
  const auto append = [&](std::string* text, const ir::Expr& extent) { *text += to_string(extent, names); };
  return absl::StrCat(describe(from_ir(node.dtype)), "[", absl::StrJoin(node.shape, ", ", append), "]");
}

std::string Signature::describe_known(const SizeValues& sizes) const {
  std::string text;
  for (size_t index = 0; index < sizes.size(); ++index) {
    if (sizes[index] != kUnknown)
      absl::StrAppend(&text, text.empty() ? ", with " : ", ", program_.sizes[index].name, " = ",
                      sizes[index]);
  }
  return text;
}

void Signature::refuse_shape(const Call& call, size_t position, const Tensor& argument,
                             const SizeValues& sizes) const {
  call.fail<ShapeError>(label(position), " is ", describe(argument), ", and must be ", expected(position),
                        describe_known(sizes));
}

void Signature::take_given(const Call& call, const Sizes& given, SizeValues& sizes) const {
  for (const auto& [name, value] : given) {
    const auto size = std::ranges::find(program_.sizes, name, &ir::Program::Size::name);
    if (size == program_.sizes.end()) {
      call.fail<ShapeError>("there is no named extent '", name, "'. There are [",
                            absl::StrJoin(program_.size_names(), ", "), "]");
    }
    if (value < 0) call.fail<ShapeError>(name, " is ", value, ", and a named extent is never negative");
    sizes[size - program_.sizes.begin()] = value;
  }
}

void Signature::take_axes(const Call& call, size_t position, const Tensor& argument,
                          SizeValues& sizes) const {
  if (!argument.defined())
    call.fail<Error>(label(position), " holds nothing: it was never assigned, or was moved from");
  const Node& given = *TensorAccess::node(argument);
  const ir::Node& wanted = *parameters_[position].node;
  if (given.is_traced)
    call.fail<Error>(label(position), " is traced: inside trace, call the C++ function instead");
  if (given.device != device_)
    call.fail<DeviceError>(label(position), " is on ", describe(given.device), ", and must be on ",
                           describe(device_));
  if (to_ir(given.dtype) != wanted.dtype)
    call.fail<DTypeError>(label(position), " is ", describe(argument), ", and must be ", expected(position));
  if (given.rank() != wanted.rank()) refuse_shape(call, position, argument, sizes);
  for (int axis = 0; axis < given.rank(); ++axis) {
    const std::optional<int> size = wanted.shape[axis].as_size();
    if (size && sizes[*size] == kUnknown) sizes[*size] = given.shape[axis];
  }
}

void Signature::check_sizes(const Call& call, const SizeValues& sizes) const {
  bool is_safe = true;
  for (size_t index = 0; index < sizes.size(); ++index) {
    if (sizes[index] == kUnknown)
      call.fail<ShapeError>("no argument gives the named extent '", program_.sizes[index].name,
                            "': pass it in sizes");
    is_safe = is_safe && sizes[index] <= safe_size_;
  }
  const auto fits = [&](const ir::Expr& expr) {
    return expr.evaluate_within(sizes, ir::kMaxMagnitude).has_value();
  };
  if (!is_safe && !std::ranges::all_of(bounded_, fits))
    call.fail<ShapeError>("the sizes are too large", describe_known(sizes));
}

SizeValues Signature::bind(const Call& call, std::span<const Tensor> arguments, const Sizes& given) const {
  if (arguments.size() != parameters_.size()) {
    call.fail<Error>("the function takes ", parameters_.size(),
                     parameters_.size() == 1 ? " argument" : " arguments", ", not ", arguments.size());
  }
  SizeValues sizes(program_.sizes.size(), kUnknown);
  take_given(call, given, sizes);
  for (size_t position = 0; position < arguments.size(); ++position)
    take_axes(call, position, arguments[position], sizes);
  check_sizes(call, sizes);

  for (size_t position = 0; position < arguments.size(); ++position) {
    const ir::Expr* wanted = parameters_[position].node->shape.data();
    for (const int64_t extent : TensorAccess::node(arguments[position])->shape) {
      if (extent != (wanted++)->evaluate(sizes)) refuse_shape(call, position, arguments[position], sizes);
    }
  }
  for (const ir::Program::Requirement& requirement : program_.requirements) {
    if (requirement.nonnegative.evaluate(sizes) < 0)
      call.fail<ShapeError>(requirement.complaint, describe_known(sizes));
  }
  return sizes;
}

}  // namespace plait::detail
