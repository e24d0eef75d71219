// Batch norm and group norm: normalizations of [batch, channels, ...] with a weight and a bias for each
// channel.
#include <plait/reductions.h>

#include "frontend/engine/recipes.h"
#include "frontend/errors.h"
#include "frontend/ops/moments.h"
#include "frontend/ops/promotion.h"
#include "frontend/ops/term.h"
#include "frontend/record.h"

namespace plait {
namespace {

using detail::Term, detail::describe;
using ir::VariableSet;

constexpr int kChannelAxis = 1;

// One call. The channels may be split into groups, and then terms have two axes in their place.
class ChannelNorm {
 public:
  ChannelNorm(std::string_view op, Arg x, const std::optional<Tensor>& weight,
              const std::optional<Tensor>& bias)
      : x_(op, x), weight_(weight), bias_(bias), dtype_(x_.dtype()) {
    if (x.tensor().ndim() <= kChannelAxis)
      call().fail<ShapeError>("it takes [batch, channels, ...], not ", describe(x.tensor()));
    channel_shape_ = {channels()};
    if (weight) add_parameter("weight", *weight);
    if (bias) add_parameter("bias", *bias);
  }

  void check_per_channel(const char* role, const Tensor& parameter) const {
    call().check_same_device(x_.tensor(), call().defined(parameter));
    if (parameter.ndim() != 1 || !call().agree(parameter.extent(0), channels())) {
      call().fail<ShapeError>("the ", role, " is ", describe(parameter), ", but ", describe(x_.tensor()),
                              " has ", describe(channels()), " channels");
    }
  }

  void split_channels(int64_t groups) {
    const auto complaint = [&] {
      return absl::StrCat("cannot split the ", describe(channels()), " channels of ", describe(x_.tensor()),
                          " into ", groups, " groups");
    };
    if (groups < 1) call().fail<ShapeError>(complaint());
    call().require<ShapeError>(0 - detail::modulo(channels(), groups), complaint);
    channel_shape_ = {groups, channels() / groups};
  }

  Term input() const {
    detail::ExtentList extents = detail::extents_of(x_.shape());
    extents.erase(extents.begin() + kChannelAxis);
    extents.insert(extents.begin() + kChannelAxis, channel_shape_.begin(), channel_shape_.end());
    return working(x_.tensor(), Shape(extents));
  }

  // As it broadcasts against the input.
  Term per_channel(const Tensor& values) const {
    detail::ExtentList extents = channel_shape_;
    extents.insert(extents.end(), x_.shape().size() - kChannelAxis - 1, 1);
    return working(values, Shape(extents));
  }

  Term scale(const Term& variance, double eps) const {
    const Term unit = reciprocal_root(variance, eps);
    return weight_ ? unit * per_channel(*weight_) : unit;
  }
  Term multiply_and_add_bias(const Term& x, const Term& factor) const {
    return bias_ ? fma(x, factor, per_channel(*bias_)) : x * factor;
  }
  Term apply_weight_and_bias(const Term& normal) const {
    if (weight_) return multiply_and_add_bias(normal, per_channel(*weight_));
    return bias_ ? normal + per_channel(*bias_) : normal;
  }

  Tensor finish(const Term& result) const { return reshaped(rounded_for(result, asked_), x_.shape()); }
  Tensor finish_statistic(const Term& statistic) const {
    return reshaped(rounded_for(statistic, detail::is_float(asked_) ? detail::working_dtype(asked_) : asked_),
                    {channels()});
  }

 private:
  void add_parameter(const char* role, const Tensor& parameter) {
    check_per_channel(role, parameter);
    dtype_ = promote(call(), dtype_, parameter.dtype());
    if (!detail::is_default_float(parameter) || detail::is_float(asked_)) asked_ = dtype_;
  }

  const detail::Call& call() const { return x_.call(); }
  Extent channels() const { return x_.shape().extent(kChannelAxis); }
  Tensor reshaped(const Tensor& x, const Shape& shape) const {
    call().check_shape(shape, x.dtype());
    return detail::record_reshape(x, shape, call().caller);
  }
  Term working(const Tensor& x, const Shape& shape) const {
    return {call(), for_norm(call(), reshaped(x, shape), x_.dtype(), dtype_)};
  }

  Term x_;
  const std::optional<Tensor>& weight_;
  const std::optional<Tensor>& bias_;
  DType dtype_;
  DType asked_ = dtype_;  // stays an integer's while the parameters have the default float
  detail::ExtentList channel_shape_;
};

}  // namespace

Tensor batch_norm(Arg x, const Tensor& mean, const Tensor& variance, const std::optional<Tensor>& weight,
                  const std::optional<Tensor>& bias, double eps) {
  const ChannelNorm norm("batch_norm", x, weight, bias);
  // The statistics of a half type are kept in f32, so they do not widen the result.
  norm.check_per_channel("mean", mean);
  norm.check_per_channel("variance", variance);
  const Term scale = norm.scale(norm.per_channel(variance), eps);
  // Folding the mean into the bias would save an op, but leave its rounding error times the scale.
  return norm.finish(norm.multiply_and_add_bias(norm.input() - norm.per_channel(mean), scale));
}

NormalizedBatch batch_norm_training(Arg x, const std::optional<Tensor>& weight,
                                    const std::optional<Tensor>& bias, double eps) {
  const ChannelNorm norm("batch_norm_training", x, weight, bias);
  const Term input = norm.input();
  const VariableSet axes = VariableSet::below(x.tensor().ndim()) - VariableSet::of(kChannelAxis);
  const detail::Moments moments = moments_along(input, axes);
  return {norm.finish(norm.apply_weight_and_bias(standardized(input, moments, axes, eps))),
          norm.finish_statistic(moments.mean), norm.finish_statistic(moments.variance)};
}

Tensor group_norm(Arg x, int64_t groups, const std::optional<Tensor>& weight,
                  const std::optional<Tensor>& bias, double eps) {
  ChannelNorm norm("group_norm", x, weight, bias);
  norm.split_channels(groups);
  const Term input = norm.input();
  const VariableSet axes = VariableSet::below(x.tensor().ndim() + 1) - VariableSet::below(kChannelAxis + 1);
  return norm.finish(norm.apply_weight_and_bias(standardized(input, moments_along(input, axes), axes, eps)));
}

}  // namespace plait
