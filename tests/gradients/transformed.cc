#include "tests/gradients/transformed.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <string_view>
#include <vector>

#include <absl/strings/match.h>
#include <plait/plait.h>

#include "tests/support/random_tensor.h"

namespace plait {
namespace {

using InAxes = std::vector<std::optional<int>>;

Tensors random_like(const Tensors& tensors, uint64_t seed) {
  Tensors all;
  for (const Tensor& x : tensors) all.push_back(random_tensor(x.shape(), x.dtype(), seed++));
  return all;
}

double inner_product(const Tensors& a, const Tensors& b) {
  double total = 0;
  for (size_t k = 0; k < a.size(); ++k) {
    const std::vector<double> left = a[k].to_vector<double>(), right = b[k].to_vector<double>();
    for (size_t i = 0; i < left.size(); ++i) total += left[i] * right[i];
  }
  return total;
}

// The results, and then the gradients. Tangents that are not their transpose make it throw.
Tensors with_derivatives(const TensorFunction& function, const Tensors& at) {
  auto [results, pullback] = vjp(function, at);
  const Tensors cotangents = random_like(results, 3000), directions = random_like(at, 4000);
  const Tensors gradients = pullback(cotangents), tangents = jvp(function, at, directions).second;
  results.insert(results.end(), gradients.begin(), gradients.end());
  Tensors all = results;
  all.insert(all.end(), tangents.begin(), tangents.end());
  eval(all);
  const double forward = inner_product(tangents, cotangents), reverse = inner_product(gradients, directions);
  if (!(std::abs(forward - reverse) <= 1e-9 * (1 + std::sqrt(inner_product(gradients, gradients)))))
    throw std::logic_error(testing::PrintToString(std::pair(forward, reverse)) + ": jvp and vjp differ");
  return results;
}

TensorFunction by_two_calls(const TensorFunction& function, const InAxes& axes) {
  return [&](const Tensors& arguments) {
    const auto call = [&](int element) {
      Tensors own = arguments;
      for (size_t k = 0; k < own.size(); ++k) own[k] = axes[k] ? arguments[k][element] : arguments[k];
      return function(own);
    };
    Tensors results = call(0);
    const Tensors second = call(1);
    for (size_t k = 0; k < results.size(); ++k) results[k] = stack({results[k], second[k]});
    return results;
  };
}

TensorFunction by_scan(const TensorFunction& function, const InAxes& axes) {
  return [&](const Tensors& arguments) {
    const auto step = [&](const Tensors& state, const Tensors& slices) {
      Tensors own = arguments;
      for (size_t k = 0, next = 0; k < own.size(); ++k) own[k] = axes[k] ? slices[next++] : arguments[k];
      return std::pair(state, function(own));
    };
    Tensors xs;
    for (size_t k = 0; k < arguments.size(); ++k) {
      if (axes[k]) xs.push_back(arguments[k]);
    }
    return scan(step, Tensors{}, xs).second;
  };
}

bool can_be_traced(const TensorFunction& function, const Tensors& at) {
  try {
    (void)remat(function)(at);
    return true;
  } catch (const Error& error) {
    if (std::string_view(error.what()).find("trace") == std::string_view::npos) throw;
    return false;
  }
}

// By way of a graph file, unless that cannot hold all its rules.
TensorFunction as_a_function(const TensorFunction& function, const Tensors& at) {
  std::vector<Spec> specs;
  for (const Tensor& x : at) specs.push_back({x.dtype(), x.shape(), x.device()});
  const Function traced = trace(function, specs);
  const std::string text = traced.dump();
  const bool has_code = absl::StrContains(text, "custom_gradient") || absl::StrContains(text, "vmap_of_cond");
  return [f = has_code ? traced : Function::parse(text)](const Tensors& arguments) { return f(arguments); };
}

testing::AssertionResult maps_as_it_should(const TensorFunction& function, Tensors at, const InAxes& axes) {
  for (size_t k = 0; k < at.size(); ++k) {
    if (axes[k]) at[k] = stack({at[k], at[k] * 1.03}).eval();
  }
  const Tensors wanted = with_derivatives(by_two_calls(function, axes), at);
  const bool shares_none = std::ranges::all_of(axes, &std::optional<int>::has_value);
  testing::AssertionResult mapped = are_close(with_derivatives(vmap(function, {axes}), at), wanted);
  if (!mapped) return mapped << " under vmap";
  if (!axes.front()) {
    return are_close(with_derivatives(vmap(remat(function), {axes}), at), wanted) << " under vmap of remat";
  }
  if (shares_none && axes.size() > 1) return mapped;
  return are_close(with_derivatives(by_scan(function, axes), at), wanted) << " under scan";
}

}  // namespace

testing::AssertionResult are_close(const Tensors& found, const Tensors& wanted) {
  if (found.size() != wanted.size())
    return testing::AssertionFailure() << "there are " << found.size() << " tensors";
  eval(found);
  eval(wanted);
  for (size_t k = 0; k < found.size(); ++k) {
    if (found[k].shape() != wanted[k].shape() || found[k].dtype() != wanted[k].dtype())
      return testing::AssertionFailure() << "tensor " << k << " is " << found[k].dtype() << found[k].shape();
    const std::vector<double> own = found[k].to_vector<double>(), right = wanted[k].to_vector<double>();
    double largest = 1;
    for (const double value : right) largest = std::max(largest, std::abs(value));
    for (size_t i = 0; i < own.size(); ++i) {
      if (own[i] != right[i] && !(std::abs(own[i] - right[i]) <= 1e-9 * largest))
        return testing::AssertionFailure()
               << "element " << i << " of tensor " << k << " is " << own[i] << ", not " << right[i];
    }
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult survives_transformations(const TensorFunction& function, const Tensors& at) {
  const Tensors wanted = with_derivatives(function, at);
  if (!can_be_traced(function, at)) return testing::AssertionSuccess();
  if (testing::AssertionResult result = are_close(with_derivatives(as_a_function(function, at), at), wanted);
      !result)
    return result << " as a Function";
  std::vector<InAxes> choices = {InAxes(at.size(), 0)};
  if (at.size() > 1) {
    choices.emplace_back(at.size(), none).front() = 0;
    choices.emplace_back(at.size(), 0).front() = none;
  }
  for (const InAxes& axes : choices) {
    if (testing::AssertionResult result = maps_as_it_should(function, at, axes); !result)
      return result << ", with in_axes " << testing::PrintToString(axes);
  }
  return testing::AssertionSuccess();
}

}  // namespace plait
