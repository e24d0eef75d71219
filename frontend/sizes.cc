#include <plait/sizes.h>

#include "frontend/engine/failure.h"
#include "frontend/function/folded_value.h"
#include "frontend/function/folding.h"
#include "frontend/function/recording.h"
#include "frontend/ops/operands.h"

namespace plait {
namespace {

using detail::Call, detail::FoldedElement;

// An i64 of rank 0.
Tensor element_at(const Call& call, const Tensor& x, int64_t position) {
  const Tensor element = x.reshape({-1}, call.caller).narrow(0, position, 1, call.caller);
  return cast(call, element.reshape({}, call.caller), i64);
}

// What is left without a formula is traced.
std::vector<FoldedElement> elements_of(const Call& call, const Tensor& x) {
  if (detail::is_inexact(call.defined(x).dtype()))
    call.fail<DTypeError>("extents are integers, and this is ", detail::describe(x));
  const Extent count = detail::element_count(x.shape());
  if (!count.is_number() || count.value() > detail::kMaxFoldedElements) {
    call.fail<ShapeError>("it takes a fixed number of elements, up to ", detail::kMaxFoldedElements, ", not ",
                          detail::describe(x));
  }
  std::vector<FoldedElement> elements = with_public_errors(call, [&] { return fold_elements(call, x); });
  for (FoldedElement& each : elements) {
    if (!each.formula && !each.source.is_traced())
      each.formula = element_at(call, each.source, each.position).item<int64_t>(call.caller);
  }
  return elements;
}

}  // namespace

Extent min_extent(Extent a, Extent b) {
  if (is_always_at_least(a, b)) return b;
  return is_always_at_least(b, a) ? a : detail::min(a, b);
}

Extent max_extent(Extent a, Extent b) {
  if (is_always_at_least(a, b)) return a;
  return is_always_at_least(b, a) ? b : detail::max(a, b);
}

bool is_always_at_least(Extent a, Extent b) {
  if (detail::same(detail::max(a, b), a)) return true;
  // A difference with such a number could overflow, and no requirement speaks of one.
  const auto is_endless = [](Extent x) {
    return x.is_number() && (x.value() > ir::kMaxMagnitude || x.value() < -ir::kMaxMagnitude);
  };
  return !is_endless(a) && !is_endless(b) && detail::is_known_nonnegative(a - b);
}

int64_t extent_if_all(Extent extent, int64_t size, Caller caller) {
  const Call call{"extent_if_all", caller};
  if (size < 0) call.fail<ShapeError>("a size is never negative, and this is ", size);
  const ir::Expr alike =
      detail::expression_of(extent).replace([](const ir::Atom&) { return ir::Expr::size(0); });
  const std::optional<int64_t> value =
      extent.is_number() ? extent.value() : alike.evaluate_within(std::array{size}, ir::kMaxMagnitude);
  if (!value) call.fail<ShapeError>(detail::describe(extent), " is too large if every size is ", size);
  return *value;
}

void require_at_least(Extent a, Extent b, std::string_view message, Caller caller) {
  if (is_always_at_least(a, b)) return;
  Call{"require_at_least", caller}.require<ShapeError>(a - b, [&] { return std::string(message); });
}

void require_equal(Extent a, Extent b, std::string_view message, Caller caller) {
  for (const auto& [more, less] : {std::pair(a, b), std::pair(b, a)}) {
    if (!is_always_at_least(more, less))
      Call{"require_equal", caller}.require<ShapeError>(more - less, [&] { return std::string(message); });
  }
}

std::vector<Extent> as_extents(Arg x) {
  const Call call{"as_extents", x.caller()};
  std::vector<Extent> extents;
  for (const auto& [formula, source, position] : elements_of(call, x.tensor())) {
    detail::FunctionRecording* const recording = detail::FunctionRecording::current();
    std::optional<Extent> extent = formula;
    if (!extent && recording != nullptr)
      extent = recording->size_of_element(*detail::TensorAccess::node(source), position);
    if (!extent) {
      extent = detail::measured_extent({"size", call.caller}, element_at(call, source, position));
      recording->note_size_of_element(source, position, *extent);
    }
    extents.push_back(*extent);
  }
  return extents;
}

std::vector<std::optional<Extent>> known_extents(Arg x) {
  std::vector<std::optional<Extent>> extents;
  for (const FoldedElement& each : elements_of({"known_extents", x.caller()}, x.tensor()))
    extents.push_back(each.formula);
  return extents;
}

}  // namespace plait
