// A transform is linear, and its transpose is a transform in the other direction.
#include "frontend/gradients/rules.h"
#include "frontend/ops/view_builder.h"

namespace plait::detail {
namespace {

using Kind = ir::Fourier::Kind;

// Half a spectrum stands for the whole, so all its frequencies count twice, except 0 and length / 2.
Term with_mirrored_scaled(const Term& spectrum, const ir::Fourier& fourier, double factor) {
  const Call& call = spectrum.call();
  const Term frequency = Term::iota(call, fourier.length / 2 + 1, spectrum.tensor().device());
  const Term is_mirrored = (frequency > 0) & (frequency * 2 < static_cast<double>(fourier.length));
  Tensor weights = where(is_mirrored, spectrum.constant(factor), spectrum.constant(1)).tensor();
  while (weights.ndim() < spectrum.tensor().ndim() - fourier.axis) weights = insert_axis(call, weights, 1);
  return spectrum * Term(call, weights);
}

}  // namespace

void fourier_rule(Backward& backward, const Node& node) {
  const auto& fourier = std::get<ir::Fourier>(node.attributes);
  const Term g = backward.cotangent();
  const auto transformed = [&](Kind kind, const Term& x) {
    return Term(g.call(), record_fourier({kind, fourier.axis, fourier.length}, x.tensor(), g.call().caller));
  };
  switch (fourier.kind) {
    case Kind::forward:
      return backward.add(0, transformed(Kind::backward, g));
    case Kind::backward:
      return backward.add(0, transformed(Kind::forward, g));
    case Kind::from_real:
      return backward.add(0, transformed(Kind::to_real, with_mirrored_scaled(g, fourier, 0.5)));
    case Kind::to_real:
      return backward.add(0, with_mirrored_scaled(transformed(Kind::from_real, g), fourier, 2));
  }
}

}  // namespace plait::detail
