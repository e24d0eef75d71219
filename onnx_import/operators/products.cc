// Matrix products, and the determinant.
#include <algorithm>
#include <map>

#include "onnx_import/operators.h"
#include "onnx_import/operators/activations.h"

namespace plait::onnx_import {
namespace {

Tensor transposed_if(bool is_transposed, const Tensor& x) {
  return is_transposed && x.ndim() > 1 ? x.t() : x;
}

Tensor scaled(const Tensor& x, double factor) { return factor == 1 ? x : x * factor; }

Tensor gemm(Node& n) {
  require_rank(n[1], 2, "B");
  const Tensor a = transposed_if(n.flag("transA"), n[0]);
  const Tensor b = transposed_if(n.flag("transB"), n[1]);
  const double alpha = n.real("alpha", 1);
  const double beta = n.real("beta", 1);
  const auto working = [&](const Tensor& x) {
    return is_float(x.dtype()) || (alpha == 1 && beta == 1) ? widened(x) : x.astype(f64);
  };
  Tensor result = scaled(working(multiplied(widened(a), widened(b))), alpha);
  if (n.value(2).is_present() && beta != 0)
    result = result + scaled(working(stretch(n[2], extents_of(result))), beta);
  return result.astype(a.dtype());
}

Tensor fused_gemm(Node& n) {
  const std::array alpha = {n.real("activation_alpha", 0)};
  const std::array beta = {n.real("activation_beta", 0)};
  std::span<const double> alphas(alpha.data(), n.has_attribute("activation_alpha"));
  std::span<const double> betas(beta.data(), n.has_attribute("activation_beta"));
  return activation_called(n.text("activation"), alphas, betas)(gemm(n));
}

// With transBatch, an operand's first axis belongs just before its last.
Tensor fused_matmul(Node& n) {
  const auto operand = [&](size_t input, const char* batch, const char* transposes) {
    return transposed_if(n.flag(transposes), n.flag(batch) ? moveaxis(n[input], 0, -2) : n[input]);
  };
  return scaled(multiplied(operand(0, "transBatchA", "transA"), operand(1, "transBatchB", "transB")),
                n.real("alpha", 1));
}

// The axes that share a letter, or a place under the dots, may have different names.
Tensor einstein_sum(Node& n) {
  std::string equation = n.text("equation");
  std::erase(equation, ' ');
  Tensors operands = n.tensors();
  std::vector<std::vector<int>> labels;  // Those under the dots are negative.
  std::map<int, Extents> extents;
  std::istringstream terms(equation.substr(0, equation.find("->")));
  for (const Tensor& x : operands) {
    std::string term;
    std::getline(terms, term, ',');
    std::vector<int>& own = labels.emplace_back(term.begin(), term.end());
    if (const size_t dots = term.find("..."); dots != std::string::npos) {
      auto place = own.erase(own.begin() + dots, own.begin() + dots + 3);
      for (int label = -1; std::ssize(own) < x.ndim(); --label) place = own.insert(place, label);
    }
    if (std::ssize(own) != x.ndim()) refuse("the equation does not fit an operand of the shape ", x.shape());
    for (int axis = 0; axis < x.ndim(); ++axis)
      extents[own[axis]] = broadcast(extents[own[axis]], {x.extent(axis)});
  }
  for (size_t index = 0; index < operands.size(); ++index) {
    Extents shape;
    for (const int label : labels[index]) shape.push_back(extents[label].front());
    operands[index] = stretch(operands[index], shape);
  }
  return einsum(equation, operands).astype(n[0].dtype());
}

Tensor grouped_matmul(Node& n) {
  require_rank(n[0], 2, "input");
  require_rank(n[1], 3, "weights");
  require_rank(n[2], 2, "group_indices");
  const Tensor chosen = take(transposed_if(n.flag("transB"), widened(n[1])), n[2]);
  Tensor result = multiplied(expand_dims(widened(n[0]), {1, 2}), chosen).squeeze(2);
  if (n.has(3)) result = result + stretch(take(widened(n[3]), n[2]), extents_of(result));
  return result.astype(n[0].dtype());
}

}  // namespace

Operators product_operators() {
  return {
      {"Det", "", [](Node& n) { return linalg::det(widened(n[0])).astype(n[0].dtype()); }},
      {"Einsum", "equation", einstein_sum},
      {"Gemm", "alpha beta transA transB", gemm},
      {"GroupedMatMul", "transB", grouped_matmul},
      {"MatMul", "", [](Node& n) { return multiplied(n[0], n[1]).astype(n[0].dtype()); }},
      {"com.microsoft.FusedGemm", "activation activation_alpha activation_beta alpha beta transA transB",
       fused_gemm},
      {"com.microsoft.FusedMatMul", "alpha transA transB transBatchA transBatchB", fused_matmul},
  };
}

}  // namespace plait::onnx_import
