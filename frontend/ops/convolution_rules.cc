// The gradients of a convolution and of a transposed one. The general rules would first compute a gradient
// for each element of each window, and then add up those that overlap.
//
// Both rules take the data and the weight. Their arguments are the number of groups, and then the stride, the
// dilation and the padding of each axis.
#include <algorithm>
#include <vector>

#include "frontend/gradients/backward.h"
#include "frontend/gradients/named_rule.h"
#include "frontend/ops/convolution_products.h"
#include "frontend/ops/promotion.h"

namespace plait::detail {
namespace {

// Below it, a double holds every integer.
constexpr int64_t kEndOfExactArguments = int64_t{1} << 53;

ConvGeometry geometry_from(RuleArguments arguments) {
  const auto at = [&](size_t k) { return static_cast<int64_t>(arguments[k]); };
  ConvGeometry geometry{.axes = {}, .groups = at(0)};
  for (size_t k = 1; k < arguments.size(); k += 3) geometry.axes.push_back({at(k), at(k + 1), at(k + 2)});
  return geometry;
}

void convolution_rule(Backward& backward, RuleArguments arguments) {
  const ConvGeometry geometry = geometry_from(arguments);
  const Term g = backward.cotangent(), image = backward.input(0), weight = backward.input(1);
  if (backward.wants(0))
    backward.add(0, convolve_transposed(g, conj(weight), geometry, geometry.spatial_extents(image)));
  if (backward.wants(1))
    backward.add(1, correlate(conj(image), g, geometry, geometry.spatial_extents(weight)));
}

void transposed_convolution_rule(Backward& backward, RuleArguments arguments) {
  const ConvGeometry geometry = geometry_from(arguments);
  const Term g = backward.cotangent(), response = backward.input(0), weight = backward.input(1);
  if (backward.wants(0))
    backward.add(0, convolve(g, conj(weight), geometry, geometry.spatial_extents(response)));
  if (backward.wants(1))
    backward.add(1, correlate(g, conj(response), geometry, geometry.spatial_extents(weight)));
}

// Whether the rules can take these arguments, and a transposed convolution this weight.
bool suit_the_rules(const Tensor& weight, RuleArguments arguments) {
  const int rank = weight.ndim() - 2;
  if (rank < 1 || rank > 3 || std::ssize(arguments) != 1 + 3 * rank) return false;
  const auto is_at_least = [&](int k, int least) {
    return is_integer_in(arguments[k], least, kEndOfExactArguments);
  };
  for (int k = 0; k < rank; ++k) {
    const int stride = 1 + 3 * k;
    if (!is_at_least(stride, 1) || !is_at_least(stride + 1, 1) || !is_at_least(stride + 2, 0) ||
        (arguments[stride] > 1 && !weight.extent(2 + k).is_number()))
      return false;
  }
  return is_at_least(0, 1);
}

bool fit_together(const Tensor& image, const Tensor& weight, const Tensor& response,
                  RuleArguments arguments) {
  const DType dtype = weight.dtype();
  const int channel = image.ndim() - weight.ndim() + 1;
  if (!suit_the_rules(weight, arguments) || image.dtype() != dtype || response.dtype() != dtype ||
      !(is_wide_float(weight) || is_complex(dtype)) || response.ndim() != image.ndim() || channel < 0 ||
      channel > 1)
    return false;
  const Call call{"convolution", Caller()};
  const auto groups = static_cast<int64_t>(arguments[0]);
  return (channel == 0 || call.agree(image.extent(0), response.extent(0))) &&
         same(weight.extent(0) / groups * groups, weight.extent(0)) &&
         call.agree(response.extent(channel), weight.extent(0)) &&
         call.agree(image.extent(channel), call.multiply(weight.extent(1), groups));
}

bool fits_convolution(const TapeEntry& entry, RuleArguments arguments) {
  return entry.inputs.size() == 2 &&
         fit_together(entry.inputs[0], entry.inputs[1], entry.outputs.front(), arguments);
}

bool fits_transposed_convolution(const TapeEntry& entry, RuleArguments arguments) {
  return entry.inputs.size() == 2 &&
         fit_together(entry.outputs.front(), entry.inputs[1], entry.inputs[0], arguments);
}

// What does not suit the rule is left to those of the primitives.
void note_if_it_suits(const NamedRule& rule, const Term& data, const Term& weight, const Term& result,
                      const ConvGeometry& geometry) {
  if (!may_need_gradient(result.tensor())) return;
  std::vector<double> arguments = {static_cast<double>(geometry.groups)};
  for (const ConvGeometry::Axis& axis : geometry.axes) {
    for (const int64_t each : {axis.stride, axis.dilation, axis.padding})
      arguments.push_back(static_cast<double>(each));
  }
  if (suit_the_rules(weight.tensor(), arguments))
    note_rule(with_named_rule({{data.tensor(), weight.tensor()}, {result.tensor()}}, rule, arguments));
}

}  // namespace

const NamedRule kConvolutionRule{"convolution", convolution_rule, fits_convolution};
const NamedRule kTransposedConvolutionRule{"transposed_convolution", transposed_convolution_rule,
                                           fits_transposed_convolution};

void note_convolution(const Term& image, const Term& weight, const Term& response,
                      const ConvGeometry& geometry) {
  note_if_it_suits(kConvolutionRule, image, weight, response, geometry);
}

void note_transposed_convolution(const Term& response, const Term& weight, const Term& image,
                                 const ConvGeometry& geometry) {
  note_if_it_suits(kTransposedConvolutionRule, response, weight, image, geometry);
}

}  // namespace plait::detail
