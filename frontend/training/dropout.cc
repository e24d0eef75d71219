// Dropout. Its mask is a formula of the key, so a backward pass draws it again and nothing stores it.
#include <plait/training.h>

#include "frontend/ops/promotion.h"
#include "frontend/ops/random_words.h"
#include "ir/float_environment.h"

namespace plait {
namespace {

using detail::Call, detail::describe, detail::Term;

void check_arguments(const Call& call, const Tensor& x, double probability) {
  if (!detail::is_float(call.defined(x).dtype())) call.fail<DTypeError>("it takes floats, not ", describe(x));
  if (!(probability >= 0 && probability <= 1))
    call.fail<Error>("the probability must be from 0 to 1, not ", probability);
}

Tensor drop(const Term& key, const Tensor& x, double probability) {
  const Term draws = detail::RandomWords(key, x.shape()).uniform(f32);
  const Term values = Term(key.call(), x).cast(detail::working_dtype(x.dtype()));
  const Term scaled = values * values.scalar(probability < 1 ? 1 / (1 - probability) : 0);
  return where(draws < draws.scalar(probability), values.constant(0), scaled).cast(x.dtype()).tensor();
}

}  // namespace

Tensor dropout(Arg x, double probability) {
  const ir::DefaultFloatEnvironment environment;
  const Call call{"dropout", x.caller()};
  check_arguments(call, x.tensor(), probability);
  return probability == 0 ? x.tensor() : drop(next_key(call, x.tensor().device()), x.tensor(), probability);
}

Tensor dropout(Arg key, const Tensor& x, double probability) {
  const ir::DefaultFloatEnvironment environment;
  const Call call{"dropout", key.caller()};
  const Term checked_key = given_key(call, key.tensor());
  check_arguments(call, x, probability);
  call.check_same_device(key.tensor(), x);
  return probability == 0 ? x : drop(checked_key, x, probability);
}

}  // namespace plait
