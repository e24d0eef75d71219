#include "frontend/linalg/routines.h"

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "frontend/engine/recipes.h"
#include "frontend/engine/update_guard.h"
#include "frontend/gradients/tape.h"
#include "frontend/linalg/matrices.h"
#include "frontend/linalg/routine_rules.h"
#include "frontend/ops/contraction.h"
#include "frontend/ops/promotion.h"
#include "frontend/ops/view_builder.h"

namespace plait::detail {
namespace {

using ir::LinalgRoutine;

ir::Exprs expressions_of(const Shape& shape) {
  ir::Exprs exprs;
  for (const Extent extent : extents_of(shape)) exprs.push_back(expression_of(extent));
  return exprs;
}

Shape shape_with(std::span<const ir::Expr> exprs) {
  ExtentList extents;
  for (const ir::Expr& expr : exprs) extents.push_back(extent_of(expr));
  return Shape(extents);
}

std::vector<ir::LinalgResult> result_types(const ir::Linalg& linalg, std::span<const Tensor> operands) {
  return linalg_results(linalg, matrix_extents(linalg, expressions_of(operands.front().shape()),
                                               expressions_of(operands.back().shape())));
}

// No graph holds an empty operand. The determinant of no rows is 1, and a complete basis of nothing is any
// basis.
Tensor result_of_nothing(const Term& a, LinalgRoutine routine, size_t index, const ir::LinalgResult& type) {
  using enum LinalgRoutine;
  const bool is_one = (routine == det || routine == slogdet) && index == 0;
  const bool is_basis = (routine == qr_complete || routine == svd_complete) && index != 1;
  if (!is_one && !is_basis) return a.constant(0, shape_with(type.shape)).tensor();
  const Term ones =
      a.constant(1, shape_with(std::span(type.shape).first(type.shape.size() - type.is_complex)));
  const Term value = is_basis ? identity_like(ones) : ones;
  return (type.is_complex ? to_pairs(value) : value).tensor();
}

// x with exactly these extents, to which its own broadcast or are required to be equal.
Term with_extents(const Term& x, const ExtentList& batch, Extent rows, Extent columns) {
  ExtentList extents = batch;
  extents.insert(extents.end(), {rows, columns});
  if (same(Shape(extents), x.shape())) return x;
  ViewBuilder view(x.call(), x.tensor());
  int axis = x.tensor().ndim() - static_cast<int>(extents.size());
  for (const Extent extent : extents) {
    axis < 0 || same(x.shape().extent(axis), 1) ? view.broadcast(extent) : view.map_axis(axis, extent);
    ++axis;
  }
  return {x.call(), view.finish()};
}

std::vector<Term> apply_to_terms(LinalgRoutine routine, const std::vector<Term>& terms, Checked checked) {
  const Call& call = terms.front().call();
  const ir::Linalg linalg{routine, is_complex(terms.front().dtype()),
                          checked == Checked::yes ? std::optional(0) : std::nullopt};
  Tensors operands;
  for (const Term& term : terms) operands.push_back((linalg.is_complex ? to_pairs(term) : term).tensor());
  const Tensors results = record_routine(call, linalg, operands);
  std::vector<Term> found;
  for (const ir::LinalgResult& type : linalg_results(linalg, {})) {
    const Term result(call, results[found.size()]);
    found.push_back(type.is_complex ? from_pairs(result) : result);
  }
  return found;
}

// Whether rounding may change the signs or the order of the results.
bool makes_choices(LinalgRoutine routine) {
  using enum LinalgRoutine;
  constexpr std::array kChoosers = {eigh, eig, eigvals, qr, qr_complete, svd, svd_complete};
  return std::ranges::count(kChoosers, routine) != 0;
}

// A default float's f32 results and their recipes must make the same choices, so both come from f64.
Tensors record_in_f64(const Call& call, const ir::Linalg& linalg, const Term& a) {
  Tensors results = record_routine(call, linalg, std::array{promoted(call, a.tensor(), f64)});
  for (Tensor& result : results) result = a.rounded_alike({call, result}).tensor();
  return results;
}

}  // namespace

Tensors record_routine(const Call& call, const ir::Linalg& linalg, std::span<const Tensor> operands) {
  const DType dtype = operands.front().dtype();
  const std::vector<ir::LinalgResult> types = result_types(linalg, operands);
  for (const ir::LinalgResult& type : types) call.check_shape(shape_with(type.shape), dtype);
  Tensors results;
  if (std::ranges::any_of(operands, [](const Tensor& x) { return same(element_count(x.shape()), 0); })) {
    for (const ir::LinalgResult& type : types)
      results.push_back(result_of_nothing({call, operands.front()}, linalg.routine, results.size(), type));
    return results;
  }
  const Tensor& a = operands.front();
  if (makes_choices(linalg.routine) && is_default_float(a) && recomputed_in_f64(call, a))
    return record_in_f64(call, linalg, {call, a});
  const Tensor node = record_linalg(linalg, operands, call.caller);
  const auto siblings = std::make_shared<Siblings>();
  for (const ir::LinalgResult& type : types) {
    results.push_back(record_result(node, siblings, static_cast<int>(results.size()), dtype,
                                    shape_with(type.shape), call.caller));
  }
  if (std::ranges::any_of(operands, is_watched)) {
    put_on_tape({.inputs = {operands.begin(), operands.end()},
                 .outputs = {results.begin(), results.end()},
                 .rule = [linalg](Backward& backward) { routine_rule(backward, linalg); }});
  }
  if (linalg.word && !node.is_traced() && node.device() == cpu) verify_indices(call, results);
  return results;
}

std::vector<Mapped> replay_routine(const Call& call, const ir::Linalg& linalg,
                                   std::span<const Mapped> operands, const Substitution& substitution) {
  const bool is_batched = std::ranges::any_of(operands, &Mapped::is_batched);
  Tensors tensors;
  for (const Mapped& operand : operands)
    tensors.push_back(is_batched ? substitution.batched(call, operand) : operand.tensor);
  // The matrix of an inactive element must not fail, so the identity takes its place.
  const bool is_own = operands.front().is_batched;
  if (linalg.word && substitution.active.defined() && (is_own || !substitution.some_is_active)) {
    const Term a(call, tensors.front());
    const Term matters(call, is_own ? aligned_to_rank(call, substitution.active, a.tensor().ndim())
                                    : substitution.is_any_active(call));
    tensors.front() =
        where(matters, a, linalg.is_complex ? to_pairs(identity_like(from_pairs(a))) : identity_like(a))
            .tensor();
  }
  std::vector<Mapped> results;
  for (Tensor& result : record_routine(call, linalg, tensors))
    results.push_back({std::move(result), is_batched});
  return results;
}

Term to_pairs(const Term& z) {
  ExtentList extents = extents_of(z.shape());
  extents.push_back(2);
  z.call().check_shape(Shape(extents), part_dtype(z.dtype()));
  const std::array parts = {as_column(real(z)).tensor(), as_column(imag(z)).tensor()};
  return {z.call(), record_concat(parts, z.tensor().ndim(), Shape(extents), z.call().caller)};
}

Term from_pairs(const Term& pairs) {
  const auto part = [&](int position) {
    ViewBuilder view(pairs.call(), pairs.tensor());
    view.keep(0, pairs.tensor().ndim() - 1);
    view.start_at(pairs.tensor().ndim() - 1, position);
    return Term(pairs.call(), view.finish());
  };
  return make_complex(part(0), part(1));
}

std::vector<Term> apply_routine(LinalgRoutine routine, const Term& a, Checked checked) {
  ExtentList batch = extents_of(a.shape());
  batch.resize(batch.size() - 2, 0);
  return apply_to_terms(
      routine, {with_extents(a, batch, rows_of(a), info(routine).is_square ? rows_of(a) : columns_of(a))},
      checked);
}

Term apply_solver(LinalgRoutine routine, const Term& a, const Term& b, Checked checked) {
  const ExtentList batch = batch_extents(a.call(), a.tensor(), b.tensor(), 2);
  const Extent order = rows_of(a);
  return apply_to_terms(routine,
                        {with_extents(a, batch, order, order), with_extents(b, batch, order, columns_of(b))},
                        checked)
      .front();
}

Term inverse_adjoint(const Term& a) { return adjoint(apply_routine(LinalgRoutine::inv, a).front()); }

}  // namespace plait::detail
