#include "frontend/function/signature.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include <absl/strings/str_join.h>

#include "frontend/engine/node.h"
#include "frontend/function/inline_indices.h"
#include "ir/graph/graph_verifier.h"
#include "ir/plan/steps.h"
#include "runtime/execute/source_lines.h"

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
      given_count_(program.sizes.size() - measured_size_count(program.graph)),
      bounded_(bounded_expressions(program)) {
  const std::vector<ir::NodeId> nodes = program.input_nodes();
  for (int input = 0; input < std::ssize(nodes); ++input) {
    if (!program.inputs[input].data) parameters_.push_back({input, &program.graph[nodes[input]]});
  }
  if (!parameters_.empty()) {
    const auto [input, node] = parameters_.back();
    takes_random_key_ =
        program.inputs[input].name == kRandomKeyName && node->dtype == ir::DType::u64 && node->rank() == 0;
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

std::vector<std::string> Signature::size_names() const {
  std::vector<std::string> names = program_.size_names();
  names.resize(given_count_);
  return names;
}

size_t Signature::find_size(const Call& call, const std::string& name) const {
  const size_t size =
      std::ranges::find(program_.sizes, name, &ir::Program::Size::name) - program_.sizes.begin();
  if (size >= given_count_) {
    call.fail<ShapeError>("there is no named extent '", name, "'. There are [",
                          absl::StrJoin(size_names(), ", "), "]");
  }
  return size;
}

void Signature::refuse_missing(const Call& call, size_t size) const {
  call.fail<ShapeError>("no argument gives the named extent '", program_.sizes[size].name,
                        "': pass it in sizes");
}

void Signature::take_given(const Call& call, const Sizes& given, SizeValues& sizes) const {
  for (const auto& [name, value] : given) {
    const size_t size = find_size(call, name);
    if (value < 0) call.fail<ShapeError>(name, " is ", value, ", and a named extent is never negative");
    sizes[size] = value;
  }
}

void Signature::check_count(const Call& call, std::span<const Tensor> arguments) const {
  if (arguments.size() == parameters_.size()) return;
  const size_t count = parameters_.size() - (takes_random_key_ ? 1 : 0);
  call.fail<Error>("the function takes ", count, count == 1 ? " argument" : " arguments",
                   takes_random_key_ ? " and a key" : "", ", not ", arguments.size());
}

void Signature::check_type(const Call& call, size_t position, const Tensor& argument) const {
  if (!argument.defined())
    call.fail<Error>(label(position), " holds nothing: it was never assigned, or was moved from");
  const Node& given = *TensorAccess::node(argument);
  if (given.device != device_)
    call.fail<DeviceError>(label(position), " is on ", describe(given.device), ", and must be on ",
                           describe(device_));
  if (to_ir(given.dtype) != parameters_[position].node->dtype)
    call.fail<DTypeError>(label(position), " is ", describe(argument), ", and must be ", expected(position));
}

void Signature::take_axes(const Call& call, size_t position, const Tensor& argument,
                          SizeValues& sizes) const {
  check_type(call, position, argument);
  const Node& given = *TensorAccess::node(argument);
  const ir::Node& wanted = *parameters_[position].node;
  if (given.rank() != wanted.rank()) refuse_shape(call, position, argument, sizes);
  for (int axis = 0; axis < given.rank(); ++axis) {
    const std::optional<int> size = wanted.shape[axis].as_size();
    if (size && sizes[*size] == kUnknown) sizes[*size] = given.shape[axis];
  }
}

// What mentions no measured size is due at the start, and the rest when the last of its sizes is known.
bool Signature::is_due(const ir::Expr& expr, size_t known) const {
  return !measures_sizes() || std::max<size_t>(last_size_in(expr) + 1, given_count_) == known;
}

void Signature::check_magnitudes(const Call& call, const SizeValues& sizes, size_t known) const {
  const auto fits = [&](const ir::Expr& expr) {
    return !is_due(expr, known) || expr.evaluate_within(sizes, ir::kMaxMagnitude).has_value();
  };
  const bool is_safe = std::ranges::all_of(sizes, [&](int64_t size) { return size <= safe_size_; });
  if (!is_safe && !std::ranges::all_of(bounded_, fits))
    call.fail<ShapeError>("the sizes are too large", describe_known({sizes.begin(), sizes.begin() + known}));
}

void Signature::check_requirements(const Call& call, const SizeValues& sizes, size_t known) const {
  for (const ir::Program::Requirement& requirement : program_.requirements) {
    if (is_due(requirement.nonnegative, known) && requirement.nonnegative.evaluate(sizes) < 0)
      call.fail<ShapeError>(requirement.complaint, describe_known({sizes.begin(), sizes.begin() + known}));
  }
}

SizeValues Signature::bind(const Call& call, std::span<const Tensor> arguments, const Sizes& given) const {
  check_count(call, arguments);
  SizeValues sizes(given_count_, kUnknown);
  take_given(call, given, sizes);
  for (size_t position = 0; position < arguments.size(); ++position)
    take_axes(call, position, arguments[position], sizes);
  if (const auto* missing = std::ranges::find(sizes, kUnknown); missing != sizes.end())
    refuse_missing(call, missing - sizes.begin());
  check_magnitudes(call, sizes, given_count_);

  for (size_t position = 0; position < arguments.size(); ++position) {
    const ir::Expr* wanted = parameters_[position].node->shape.data();
    for (const int64_t extent : TensorAccess::node(arguments[position])->shape) {
      if (extent != (wanted++)->evaluate(sizes)) refuse_shape(call, position, arguments[position], sizes);
    }
  }
  check_requirements(call, sizes, given_count_);
  sizes.resize(program_.sizes.size(), 1);
  return sizes;
}

void Signature::take_measured(const Call& call, int size, int64_t value, SizeValues& sizes) const {
  if (value < 0) {
    const auto measures_it = [size](const ir::Node& node) {
      return node.op == ir::Op::measure && node.as<ir::Measurement>().size == size;
    };
    const ir::Origin origin = std::ranges::find_if(program_.graph.nodes, measures_it)->origin;
    const std::vector<std::string> lines = runtime::short_names(program_.origins, {&origin.id, 1});
    call.fail<ShapeError>(lines.empty() ? "" : lines.front() + ": ", "the extent '",
                          program_.sizes[size].name,
                          "' is computed from a count that is negative or too large");
  }
  sizes[size] = value;
  check_magnitudes(call, sizes, size + 1);
  check_requirements(call, sizes, size + 1);
}

ExtentList Signature::bind_extents(const Call& call, std::span<const Tensor> arguments,
                                   const NamedExtents& given) const {
  check_count(call, arguments);
  const auto is_named = [](const Tensor& x) {
    return x.defined() && std::ranges::any_of(words_of(shape_of(x)), is_name);
  };
  Sizes numbers;
  std::vector<std::optional<Extent>> found(given_count_);
  for (const auto& [name, extent] : given) {
    found[find_size(call, name)] = extent;
    if (extent.is_number()) numbers.emplace(name, extent.value());
    call.require<ShapeError>(extent, [&] {
      return absl::StrCat(name, " is ", describe(extent), ", and a named extent is never negative");
    });
  }
  if (numbers.size() == given.size() && std::ranges::none_of(arguments, is_named)) {
    const SizeValues sizes = bind(call, arguments, numbers);
    return {sizes.begin(), sizes.begin() + given_count_};
  }

  for (size_t position = 0; position < arguments.size(); ++position) {
    check_type(call, position, arguments[position]);
    const ir::Node& wanted = *parameters_[position].node;
    if (arguments[position].ndim() != wanted.rank()) refuse_shape(call, position, arguments[position], {});
    for (int axis = 0; axis < wanted.rank(); ++axis) {
      const std::optional<int> size = wanted.shape[axis].as_size();
      if (size && !found[*size]) found[*size] = arguments[position].extent(axis);
    }
  }
  ExtentList extents;
  SizeBinding binding;
  for (const std::optional<Extent>& extent : found) {
    if (!extent) refuse_missing(call, extents.size());
    binding.set(static_cast<int>(extents.size()), *extent);
    extents.push_back(*extent);
  }
  for (size_t position = 0; position < arguments.size(); ++position) {
    const Shape wanted = binding.shape(parameters_[position].node->shape);
    for (int axis = 0; axis < std::ssize(wanted); ++axis) {
      if (call.agree(arguments[position].extent(axis), wanted.extent(axis))) continue;
      call.fail<ShapeError>(label(position), " is ", describe(arguments[position]), ", and must be ",
                            expected(position), ", which is ", describe(wanted), " here");
    }
  }
  return extents;
}

}  // namespace plait::detail
