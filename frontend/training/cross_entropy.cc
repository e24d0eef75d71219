// Cross-entropy. A row's label is found by comparing it with each class, so neither pass gathers or scatters,
// and both fuse into one kernel over the rows.
#include <limits>
#include <optional>

#include <plait/training.h>

#include "frontend/gradients/backward.h"
#include "frontend/gradients/named_rule.h"
#include "frontend/ops/promotion.h"
#include "frontend/ops/selection.h"
#include "frontend/ops/term.h"
#include "frontend/ops/view_builder.h"
#include "ir/float_environment.h"

namespace plait {
namespace {

using detail::Call, detail::describe, detail::Term;
using ir::Combiner, ir::Op;

void check_arguments(const Call& call, const Tensor& logits, const Tensor& labels, double smoothing) {
  call.check_same_device(logits, call.defined(labels));
  if (!detail::is_float(logits.dtype()))
    call.fail<DTypeError>("the logits must be floats, not ", describe(logits));
  if (detail::kind_of(labels.dtype()) != detail::NumberKind::integer)
    call.fail<DTypeError>("the labels must be integers, not ", describe(labels));
  bool fits = labels.ndim() == logits.ndim() - 1;
  for (int axis = 0; fits && axis < labels.ndim(); ++axis)
    fits = call.agree(labels.shape().extent(axis), logits.shape().extent(axis));
  if (!fits) {
    call.fail<ShapeError>("the labels ", describe(labels), " must have the shape of the logits ",
                          describe(logits), ", less the last axis");
  }
  call.require<ShapeError>(logits.shape().extent(labels.ndim()) - 1,
                           [&] { return absl::StrCat("the logits ", describe(logits), " have no classes"); });
  if (!(smoothing >= 0 && smoothing <= 1))
    call.fail<Error>("label_smoothing must be from 0 to 1, not ", smoothing);
}

// A huge unsigned label must not wrap round to the ignored one.
Term widened(const Term& labels) {
  if (labels.dtype() != u64) return labels.cast(i64);
  const ir::Literal largest{ir::DType::u64, std::numeric_limits<int64_t>::max()};
  return labels.apply(Op::minimum, labels.constant(largest)).cast(i64);
}

// True at each row's class.
Term one_hot_mask(const Term& labels, Extent classes) {
  const Call& call = labels.call();
  const Term positions(call, checked_indices(call, labels.tensor(), classes));
  // That check lets a negative label count from the end, so a second one is given those as out of range.
  const Term past_the_end(call, filled_with(call, {classes, call.caller}, i64, {}, labels.tensor().device()));
  const Term checked(call, detail::record_index_check(
                               where(labels < 0, past_the_end, positions).tensor(), classes,
                               "cross_entropy: a label is negative, and is not ignored", call.caller));
  // Narrow integers fill as many lanes as the logits do.
  const bool is_narrow = classes.is_number() && classes.value() <= std::numeric_limits<int32_t>::max();
  const DType dtype = is_narrow ? i32 : i64;
  const Term chosen(call, insert_axis(call, checked.cast(dtype).tensor(), labels.tensor().ndim()));
  return chosen == Term::iota(call, classes, labels.tensor().device()).cast(dtype);
}

Term for_each_class(const Term& row) {
  return {row.call(), insert_axis(row.call(), row.tensor(), row.tensor().ndim())};
}

// The softmax less the target. It shares the rows' maxima and totals with the forward pass: after the logits,
// the inputs are those less their maxima, the totals, the mask of the labels, and perhaps the rows that
// count. The argument is the smoothing.
void row_losses_rule(detail::Backward& backward, detail::RuleArguments arguments) {
  const ir::DefaultFloatEnvironment environment;
  const double smoothing = arguments[0];
  const Term shifted = backward.input(1), total = backward.input(2), zero = shifted.constant(0);
  const std::optional<Term> counts = backward.input_count() > 4 ? std::optional(backward.input(4)) : none;
  Term target = backward.input(3).cast(zero.dtype());
  if (smoothing > 0)
    target =
        target * zero.scalar(1 - smoothing) + zero.scalar(smoothing) / zero.count(shifted.shape().extent(-1));
  const Term softmax =
      exp(shifted) * for_each_class(1 / (counts ? where(*counts, total, zero.constant(1)) : total));
  const Term gradient = (softmax - target) * for_each_class(backward.cotangent());
  backward.add(0, counts ? where(for_each_class(*counts), gradient, zero) : gradient);
}

bool fits_row_losses(const detail::TapeEntry& entry, detail::RuleArguments arguments) {
  const std::span<const Tensor> in = entry.inputs;
  const Tensor& losses = entry.outputs.front();
  if (arguments.size() != 1 || in.size() < 4 || in.size() > 5 || in[0].ndim() == 0) return false;
  const Shape rows(detail::words_of(detail::shape_of(in[0])).first(in[0].ndim() - 1));
  const auto is_mask_of = [](const Tensor& mask, const Shape& shape) {
    return mask.dtype() == boolean && detail::same(mask.shape(), shape);
  };
  return detail::same(rows, losses.shape()) && detail::same(in[1].shape(), in[0].shape()) &&
         in[1].dtype() == losses.dtype() && detail::have_one_type(in[2], losses) &&
         is_mask_of(in[3], in[0].shape()) && (in.size() == 4 || is_mask_of(in[4], rows));
}

// One for each label, in the working dtype. Where `counts` is false, it and its gradient are zero.
Term row_losses(const Term& logits, const Term& labels, const std::optional<Term>& counts, double smoothing) {
  const int axis = labels.tensor().ndim();
  const Extent classes = logits.shape().extent(axis);
  const auto along_rows = [axis](Combiner combiner, const Term& terms) {
    return terms.reduce(combiner, ir::VariableSet::of(axis), KeepDims::no);
  };

  const Term x = logits.cast(detail::working_dtype(logits.dtype()));
  const Term zero = x.constant(0);
  const Term is_label = one_hot_mask(counts ? where(*counts, labels, labels.constant(0)) : labels, classes);
  Term highest = along_rows(Combiner::max, detached(x));
  // An ignored row may be all -inf. A NaN made from that would come out in a second derivative.
  if (counts) highest = where(*counts | (highest > -std::numeric_limits<double>::infinity()), highest, zero);
  const Term shifted = x - for_each_class(highest);
  const Term total = along_rows(Combiner::sum, exp(shifted));
  Term expected = along_rows(Combiner::sum, where(is_label, shifted, zero));
  if (smoothing > 0) {
    const Term average = along_rows(Combiner::sum, shifted) / x.count(classes);
    expected = expected * x.scalar(1 - smoothing) + average * x.scalar(smoothing);
  }
  Term losses = total.apply(Op::log) - expected;
  if (counts) losses = where(*counts, losses, zero);

  if (!detail::may_need_gradient(logits.tensor())) return losses;
  detail::TapeEntry entry{.inputs = {logits.tensor(), shifted.tensor(), total.tensor(), is_label.tensor()},
                          .outputs = {losses.tensor()}};
  if (counts) entry.inputs.push_back(counts->tensor());
  note_rule(with_named_rule(std::move(entry), detail::kCrossEntropyRule, {&smoothing, 1}));
  return losses;
}

Term sum_of_all(const Term& x) {
  return x.reduce(Combiner::sum, ir::VariableSet::below(x.tensor().ndim()), KeepDims::no);
}

}  // namespace

const detail::NamedRule detail::kCrossEntropyRule{"cross_entropy", row_losses_rule, fits_row_losses};

Tensor cross_entropy(Arg logits, const Tensor& labels, const CrossEntropyOptions& options) {
  const ir::DefaultFloatEnvironment environment;
  const Term x("cross_entropy", logits);
  check_arguments(x.call(), x.tensor(), labels, options.label_smoothing);
  const Term given = widened({x.call(), labels});
  std::optional<Term> counts;
  if (options.ignored_label)
    counts = given != given.scalar({ir::DType::i64, static_cast<uint64_t>(*options.ignored_label)});

  const Term losses = row_losses(x, given, counts, options.label_smoothing);
  if (options.reduction == LossReduction::none) return losses.cast(x.dtype()).tensor();
  const Extent rows = detail::element_count(labels.shape());
  const bool has_no_rows = detail::same(rows, 0);
  const Term total = has_no_rows ? losses.constant(0) : sum_of_all(losses);
  if (options.reduction == LossReduction::sum) return total.cast(x.dtype()).tensor();
  const Term count =
      counts && !has_no_rows ? sum_of_all(counts->cast(i64)).cast(total.dtype()) : total.count(rows);
  return (total / count).cast(x.dtype()).tensor();
}

}  // namespace plait
