// The eigenvalues and eigenvectors of a Hermitian matrix, by Jacobi's rotations.
#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

#include <absl/functional/function_ref.h>

#include "passes/strategies/small_matrices/factorizations.h"

namespace plait::passes::small {
namespace {

// Convergence is quadratic, and takes under ten. The limit only makes it certain that the loop ends.
constexpr int kMostSweeps = 40;
// For the cost of a launch.
constexpr int kUsualSweeps = 5;

// The matrix on its way to being diagonal, and the product of the rotations so far.
class Diagonalization {
 public:
  Diagonalization(const Matrix& a, Real scale, bool wants_vectors) {
    for (int row = 0; row < rows_of(a); ++row) {
      Row& own = lower_.emplace_back();
      for (int column = 0; column < row; ++column) own.push_back(a[row][column] * Number{scale});
      own.push_back({a[row][row].re * scale});
    }
    if (wants_vectors) vectors_ = identity(size(), size(), scale);
    if (!a[0][0].im) return;
    for (Row& row : vectors_) {
      for (Number& each : row) each.im = each.im_or_zero();
    }
  }

  int size() const { return rows_of(lower_); }
  Real& diagonal(int k) { return lower_[k][k].re; }
  Matrix& vectors() { return vectors_; }

  Real has_work() {
    std::optional<Real> found;
    for (int q = 1; q < size(); ++q) {
      for (int p = 0; p < q; ++p) found = found ? *found | matters(p, q) : matters(p, q);
    }
    return found.value();
  }

  // One round of a tournament: disjoint pairs of indices are rotated, which do not wait for each other, and
  // then the indices move on by one seat. So a loop of one round's code meets every pair, and ends as it
  // began.
  int round_count() const { return size() - 1 + size() % 2; }
  void play_round() {
    const int first = size() % 2 == 0 ? 1 : 0;  // With an even number, index 0 keeps its seat.
    for (int p = 0; p < size() - 1 - p; ++p) rotate(p, size() - 1 - p);
    std::vector<int> from(size());
    std::iota(from.begin(), from.end(), 0);
    std::rotate(from.begin() + first, from.begin() + first + 1, from.end());
    const Diagonalization before = *this;
    for (int k = 0; k < size(); ++k) {
      for (int column = 0; column <= k; ++column) lower_[k][column] = before.at(from[k], from[column]);
      for (int row = 0; row < rows_of(vectors_); ++row) vectors_[row][k] = before.vectors_[row][from[k]];
    }
  }

  // Runs `step` in a loop that carries all the elements, after the values of `leading`.
  void iterate(ir::LoopKind kind, int count, std::vector<Real> leading,
               absl::FunctionRef<void(std::vector<Real>& leading)> step) {
    Writer& writer = diagonal(0).writer();
    const auto each_value = [&](absl::FunctionRef<void(Real&)> visit) {
      std::ranges::for_each(leading, visit);
      for (Matrix* matrix : {&lower_, &vectors_}) {
        for (Row& row : *matrix) {
          for (Number& each : row) {
            visit(each.re);
            if (each.im) visit(*each.im);
          }
        }
      }
    };
    const auto state = [&] {
      State values;
      each_value([&](Real& value) { values.push_back(writer.scope->widen(value.id(), writer.lanes)); });
      return values;
    };
    const auto take = [&](const State& values) {
      const ValueId* next = values.data();
      each_value([&](Real& value) { value = {writer, *next++}; });
    };
    Scope* const outer = writer.scope;
    const int cost_before = writer.cost;
    take(outer->write_loop(kind, 0, count, state(),
                           [&](Scope& inner, const Expr& /*counter*/, const State& current) {
                             writer.scope = &inner;
                             take(current);
                             step(leading);
                             return state();
                           }));
    writer.scope = outer;
    writer.cost +=
        (writer.cost - cost_before) * ((kind == ir::LoopKind::conditional ? kUsualSweeps : count) - 1);
  }

 private:
  Number at(int row, int column) const {
    return row < column ? conj(lower_[column][row]) : lower_[row][column];
  }
  void set(int row, int column, const Number& z) {
    (row < column ? lower_[column][row] : lower_[row][column]) = row < column ? conj(z) : z;
  }

  // An element is negligible beside the two on the diagonal, which keeps small eigenvalues accurate, or if
  // its square is not a normal number. NaN is negligible too.
  Real matters(int p, int q) {
    const bool is_single = diagonal(p).dtype() == DType::f32;
    const double rounding = is_single ? 0x1p-24 : 0x1p-53;
    const double least = is_single ? std::numeric_limits<float>::min() : std::numeric_limits<double>::min();
    const Real product = abs(diagonal(p) * diagonal(q));
    return multiply_add(product, product.constant(rounding * rounding), product.constant(least)) <
           squared_magnitude(lower_[q][p]);
  }

  // Makes element (p, q) zero. Where it does not matter, nothing else changes.
  void rotate(int p, int q) {
    const Real zero = diagonal(p).constant(0), one = zero.constant(1);
    const Real turns = matters(p, q);
    const Number off = select(turns, at(p, q), Number{zero});
    const Real half_gap = (diagonal(q) - diagonal(p)) * zero.constant(0.5), square = squared_magnitude(off);
    const Real root = copysign(sqrt(multiply_add(half_gap, half_gap, square)), half_gap);
    const Real ratio = one / select(turns, half_gap + root, one);
    const Number tangent = off * Number{ratio};
    const Number cosine{one / sqrt(squared_magnitude(tangent) + one)};
    const Number sine = tangent * cosine;
    const auto turned = [&](const Number& x, const Number& y) {
      return std::pair(less_product(x * cosine, conj(sine), y), less_product(y * cosine, -sine, x));
    };
    for (int k = 0; k < size(); ++k) {
      if (k == p || k == q) continue;
      const auto [x, y] = turned(at(k, p), at(k, q));
      set(k, p, x);
      set(k, q, y);
    }
    for (Row& row : vectors_) std::tie(row[p], row[q]) = turned(row[p], row[q]);
    const Real shift = square * ratio;
    diagonal(p) = diagonal(p) - shift;
    diagonal(q) = diagonal(q) + shift;
    lower_[q][p] = select(turns, Number{zero}, lower_[q][p]);
  }

  Matrix lower_;  // Row k has k + 1 elements.
  Matrix vectors_;
};

// An insertion sort, as a network. Equal eigenvalues keep their order.
void sort_ascending(Row& values, Matrix& vectors) {
  for (int last = 1; last < std::ssize(values); ++last) {
    for (int k = last; k > 0; --k) {
      const Real descends = values[k].re < values[k - 1].re;
      swap_where(descends, values[k - 1], values[k]);
      for (Row& row : vectors) swap_where(descends, row[k - 1], row[k]);
    }
  }
}

}  // namespace

Outcome eigh(const Matrix& a, bool wants_vectors) {
  Real largest = abs(a[0][0].re);
  for (int row = 1; row < rows_of(a); ++row) {
    for (int column = 0; column < row; ++column) largest = maximum(largest, rough_magnitude(a[row][column]));
    largest = maximum(largest, abs(a[row][row].re));
  }
  // It is NaN if an element is not finite, and otherwise 0. Adding it also gives every zero one sign.
  const Real taint = largest - largest;
  const Scale scale = scale_for(largest);
  Diagonalization state(a, scale.down + taint, wants_vectors);
  if (state.size() > 1) {
    state.iterate(ir::LoopKind::conditional, 0, {state.has_work(), largest.constant(1)},
                  [&](std::vector<Real>& control) {
                    state.iterate(ir::LoopKind::serial, state.round_count(), {},
                                  [&](auto& /*none*/) { state.play_round(); });
                    const Real sweeps = control[1];
                    control = {state.has_work() & (sweeps < sweeps.constant(kMostSweeps)),
                               sweeps + sweeps.constant(1)};
                  });
  }
  Row values;
  for (int k = 0; k < state.size(); ++k) values.push_back({multiply_add(state.diagonal(k), scale.up, taint)});
  Matrix& vectors = state.vectors();
  sort_ascending(values, vectors);
  if (!wants_vectors) return {{Matrix{std::move(values)}}};
  for (Row& row : vectors) {
    for (Number& each : row)
      each = {each.re + taint, each.im ? std::optional(*each.im + taint) : std::nullopt};
  }
  return {{Matrix{std::move(values)}, std::move(vectors)}};
}

}  // namespace plait::passes::small
