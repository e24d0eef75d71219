// The notation that the factorizations are written in. Each operation adds statements to a kernel, and each
// lane of a value belongs to a matrix of its own.
#pragma once

#include <optional>
#include <vector>

#include "passes/lower/scope.h"
#include "passes/notation.h"

namespace plait::passes::small {

// Where the statements go. It outlives its values.
struct Writer {
  Scope* scope;
  int lanes = 1;
  int cost = 0;  // of the statements so far, in additions
};

// A float, an integer or a boolean.
class Real : public notation::Value {
 public:
  Real(Writer& writer, ValueId id) : writer_(&writer), id_(id) {}

  Writer& writer() const { return *writer_; }
  ValueId id() const { return id_; }
  DType dtype() const { return writer_->scope->type_of(id_).dtype; }
  // A number of this one's dtype.
  Real constant(double value) const { return {*writer_, writer_->scope->constant(value, dtype())}; }
  // This is the op's first operand.
  Real apply(ir::Op op, std::initializer_list<Real> others = {}) const;

 private:
  Writer* writer_;
  ValueId id_;
};

// a * b + c, in one instruction if the target has it.
Real multiply_add(Real a, Real b, Real c);

// An element of a matrix. An imaginary part that is known to be 0 is left out, and costs nothing.
struct Number {
  Real re;
  std::optional<Real> im = {};

  Real im_or_zero() const { return im.value_or(re.constant(0)); }
};

Number operator-(const Number& z);
Number operator*(const Number& z, const Number& w);
Number conj(const Number& z);
Number select(Real condition, const Number& z, const Number& w);
// sum - z * w
Number less_product(const Number& sum, const Number& z, const Number& w);
Real is_zero(const Number& z);
Real magnitude(const Number& z);
Real squared_magnitude(const Number& z);
// The larger magnitude of its parts, which cannot overflow.
Real rough_magnitude(const Number& z);

// Does once what all divisions by a number share. A real number over itself is exactly 1.
class Divisor {
 public:
  explicit Divisor(const Number& z);
  Number divide(const Number& dividend) const;

 private:
  std::optional<Number> turn_;  // times the divisor it gives `length_`, and its larger part is 1
  Real length_;
};

// A power of two that brings a magnitude near 1, and the one that takes it back. Both are normal numbers.
struct Scale {
  Real down;
  Real up;
  Real exponent;  // of `up`, as an integer
};
Scale scale_for(Real size);

// As a list of rows.
using Row = std::vector<Number>;
using Matrix = std::vector<Row>;

inline int rows_of(const Matrix& a) { return static_cast<int>(a.size()); }
inline int columns_of(const Matrix& a) { return static_cast<int>(a.front().size()); }
// Ones on the diagonal, of the dtype of `model`.
Matrix identity(int rows, int columns, Real model);
void swap_where(Real condition, Number& a, Number& b);

}  // namespace plait::passes::small
