#include <numeric>
#include <utility>
#include <vector>

#include <plait/contractions.h>
#include <plait/views.h>

#include "frontend/ops/contraction.h"

namespace plait {
namespace {

using detail::batch_labels, detail::Call, detail::describe, detail::Labels, detail::Term;

Term sum_of_products(Term a, const Labels& of_a, Term b, const Labels& of_b,
                     const detail::ExtentList& extents, int depth = 1) {
  const Shape space(extents);
  return contract(ir::Combiner::dot, spread(std::move(a), of_a, space), spread(std::move(b), of_b, space),
                  depth);
}

void check_depths(const Call& call, const Tensor& a, const Tensor& b, int axis_of_b, const char* b_is) {
  const Shape &of_a = detail::shape_of(a), &of_b = detail::shape_of(b);
  if (of_a.empty() || of_b.empty())
    call.fail<ShapeError>("cannot multiply ", describe(a), " by ", b_is, describe(b), ": one has no axes");
  if (!call.agree(of_a.extent(-1), of_b.extent(axis_of_b))) {
    call.fail<ShapeError>("cannot multiply ", describe(a), " by ", b_is, describe(b), ": the inner axes are ",
                          describe(a.extent(-1)), " and ", describe(b.extent(axis_of_b)));
  }
}

}  // namespace

Tensor matmul(Arg left, const Tensor& b) {
  const Call call{"matmul", left.caller()};
  const Tensor& a = left.tensor();
  detail::ContractionTypes types(call, a);
  types.add(b);
  const Shape &shape_a = detail::shape_of(a), &shape_b = detail::shape_of(b);
  const auto rank_a = static_cast<int>(shape_a.size()), rank_b = static_cast<int>(shape_b.size());
  check_depths(call, a, b, rank_b > 1 ? -2 : -1, "");

  detail::ExtentList space = rank_a > 2 || rank_b > 2 ? batch_extents(call, a, b, 2) : detail::ExtentList();
  const int batch = static_cast<int>(space.size());
  if (rank_a > 1) space.push_back(shape_a.extent(-2));
  if (rank_b > 1) space.push_back(shape_b.extent(-1));
  const int depth = static_cast<int>(space.size());
  space.push_back(shape_a.extent(-1));
  const Labels of_a = rank_a > 1 ? batch_labels(rank_a - 2, batch, {batch, depth}) : Labels{depth};
  const Labels of_b = rank_b > 1 ? batch_labels(rank_b - 2, batch, {depth, depth - 1}) : Labels{depth};
  return types.finish(sum_of_products(types.working(a), of_a, types.working(b), of_b, space));
}

Tensor linear(Arg input, const Tensor& weight, const std::optional<Tensor>& bias) {
  const Call call{"linear", input.caller()};
  const Tensor& x = input.tensor();
  detail::ContractionTypes types(call, x);
  types.add(weight);
  if (bias) types.add(*bias);
  if (weight.ndim() != 2) call.fail<ShapeError>("the weight must be [out, in], and is ", describe(weight));
  check_depths(call, x, weight, -1, "the transpose of ");

  const int rank = x.ndim();
  detail::ExtentList space = detail::extents_of(x.shape());
  space.insert(space.end() - 1, weight.extent(0));
  const Term product = sum_of_products(types.working(x), batch_labels(rank - 1, rank - 1, {rank}),
                                       types.working(weight), {rank - 1, rank}, space);
  if (!bias) return types.finish(product);
  if (!broadcasts_to(call, bias->shape(), product.shape()))
    call.fail<ShapeError>("cannot broadcast the bias ", describe(*bias), " to ", describe(product.shape()));
  return types.finish(product + types.working(*bias));
}

Tensor tensordot(Arg a, const Tensor& b, int count) {
  const Call call{"tensordot", a.caller()};
  if (count < 0 || count > call.defined(a.tensor()).ndim() || count > call.defined(b).ndim())
    call.fail<ShapeError>("cannot pair ", count, " axes of ", describe(a.tensor()), " and ", describe(b));
  std::vector<int> last(count), first(count);
  std::iota(last.begin(), last.end(), -count);
  std::iota(first.begin(), first.end(), 0);
  return tensordot(a, b, last, first);
}

Tensor tensordot(Arg left, const Tensor& b, const Axes& of_a, const Axes& of_b) {
  const Call call{"tensordot", left.caller()};
  const Tensor& a = left.tensor();
  detail::ContractionTypes types(call, a);
  types.add(b);
  if (of_a.size() != of_b.size())
    call.fail<ShapeError>("cannot pair ", of_a.size(), " axes with ", of_b.size());

  detail::ExtentList space;
  const auto label_others = [&](const Tensor& x, const Axes& paired) {
    const ir::VariableSet skipped = call.axes(x, paired);
    Labels labels(x.ndim());
    for (const int axis : ir::VariableSet::below(x.ndim()) - skipped) {
      labels[axis] = static_cast<int>(space.size());
      space.push_back(x.extent(axis));
    }
    return labels;
  };
  Labels labels_of_a = label_others(a, of_a);
  Labels labels_of_b = label_others(b, of_b);
  for (size_t pair = 0; pair < of_a.size(); ++pair) {
    const int i = call.axis(a, of_a.begin()[pair]), j = call.axis(b, of_b.begin()[pair]);
    if (!call.agree(a.extent(i), b.extent(j)))
      call.fail<ShapeError>("axis ", i, " of ", describe(a), " and axis ", j, " of ", describe(b), " differ");
    labels_of_a[i] = labels_of_b[j] = static_cast<int>(space.size());
    space.push_back(a.extent(i));
  }
  return types.finish(sum_of_products(types.working(a), labels_of_a, types.working(b), labels_of_b, space,
                                      static_cast<int>(of_a.size())));
}

Tensor vecdot(Arg left, const Tensor& right, Axis axis) {
  const Call call{"vecdot", left.caller()};
  detail::ContractionTypes types(call, left.tensor());
  types.add(right);
  const Tensor a = moveaxis(left, call.axis(left.tensor(), axis), -1);
  const Tensor b = moveaxis({right, call.caller}, call.axis(right, axis), -1);
  check_depths(call, a, b, -1, "");
  detail::ExtentList space = batch_extents(call, a, b, 1);
  const int batch = static_cast<int>(space.size());
  space.push_back(a.extent(-1));
  return types.finish(sum_of_products(conj(types.working(a)), batch_labels(a.ndim() - 1, batch, {batch}),
                                      types.working(b), batch_labels(b.ndim() - 1, batch, {batch}), space));
}

}  // namespace plait
