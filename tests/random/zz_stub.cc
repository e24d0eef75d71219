#include <plait/plait.h>

#include "tests/random/program.h"
namespace plait {
void Tensor::set(std::span<const Index>, Operand) & { throw fuzz::Inapplicable(); }
Tensor& Tensor::operator+=(Operand) & { throw fuzz::Inapplicable(); }
Tensor& Tensor::operator-=(Operand) & { throw fuzz::Inapplicable(); }
Tensor& Tensor::operator*=(Operand) & { throw fuzz::Inapplicable(); }
Tensor& Tensor::operator/=(Operand) & { throw fuzz::Inapplicable(); }
}  // namespace plait
