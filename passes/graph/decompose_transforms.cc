#include "passes/graph/decompose_transforms.h"

#include <algorithm>
#include <cmath>

#include "passes/graph/complex_planes.h"
#include "passes/graph/rewrite.h"
#include "passes/strategies/fourier/limits.h"

namespace plait::passes {
namespace {

using ir::Expr, ir::Exprs, ir::Fourier, ir::NodeId, ir::Op;

// A CPU's kernel takes one line for each lane. With fewer lines than this it would leave lanes idle, so a
// line of at least this length is split to make more.
constexpr double kFewLines = 8;
constexpr int64_t kWorthSplitting = 1024;

Exprs with(Exprs list, int axis, const Expr& entry) {
  list[axis] = entry;
  return list;
}

class Decomposer {
 public:
  Decomposer(ir::Graph& graph, ir::DType dtype, const ir::Target& target, ir::SizeOracle& sizes)
      : graph_(graph), dtype_(dtype), target_(target), sizes_(sizes), planes_(graph, dtype, target) {}

  NodeId run(const Fourier& fourier, NodeId operand) {
    if (fits_a_kernel(fourier, operand)) return add_transform(fourier, operand);
    const int axis = fourier.axis;
    const bool is_even = fourier.length % 2 == 0;
    if (fourier.kind == Fourier::Kind::from_real) {
      const Planes half = is_even ? from_even_real(operand, axis) : from_odd_real(operand, axis);
      return planes_.interleaved(with_real_ends(half, fourier));
    }
    const Planes z = planes_.planes_of(operand);
    if (fourier.kind == Fourier::Kind::to_real)
      return is_even ? to_even_real(with_real_ends(z, fourier), axis)
                     : to_odd_real(with_real_ends(z, fourier), axis);
    return planes_.interleaved(fourier.kind == Fourier::Kind::forward ? forward(z, axis) : backward(z, axis));
  }

 private:
  int64_t length_of(NodeId x, int axis) const { return graph_[x].shape[axis].constant_term(); }
  Exprs identity(NodeId x) const { return PlaneBuilder::identity(graph_[x].rank()); }

  bool fits_a_kernel(const Fourier& fourier, NodeId operand) {
    if (fourier.length == 1 || (is_real(fourier) && fourier.length % 2 != 0)) return false;
    const int64_t length = staged_length(fourier);
    if (length > max_staged_length(dtype_, target_)) return false;
    if (target_.is_gpu() || length < kWorthSplitting || length != complex_length(fourier)) return true;
    Exprs lines = with(graph_[operand].shape, fourier.axis, 1);
    if (operand_side(fourier).is_complex) lines.pop_back();
    return sizes_.estimate(product(lines)) >= kFewLines;
  }

  NodeId add_transform(const Fourier& fourier, NodeId operand) {
    return graph_.add(
        {Op::fourier, dtype_, result_shape(fourier, graph_[operand].shape), {operand}, fourier});
  }

  // Element k along the axis is the source's element `position`, which is in terms of k.
  template <class Source>
  Source along(Source source, NodeId like, int axis, int64_t extent, const Expr& position,
               const ir::Conditions& conditions = {}) {
    return planes_.view(source, with(planes_.shape_of(like), axis, extent),
                        {with(identity(like), axis, position), conditions});
  }

  // Multiplies by a table, whose axes are those of z from `axis` on.
  Planes times(Planes z, Planes table, int axis) {
    Exprs index;
    for (int own = 0; own < graph_[table.real].rank(); ++own) index.push_back(Expr::variable(axis + own));
    return planes_.multiply(z, planes_.view(table, planes_.shape_of(z.real), {index, {}}));
  }

  Planes forward(Planes z, int axis) {
    const Fourier fourier{Fourier::Kind::forward, axis, length_of(z.real, axis)};
    if (fourier.length == 1) return z;
    const NodeId pairs = planes_.interleaved(z);
    if (fits_a_kernel(fourier, pairs)) return planes_.planes_of(add_transform(fourier, pairs));
    return is_smooth(fourier.length, kMaxPrimeRadix) ? four_step(z, axis) : bluestein(z, axis);
  }

  Planes backward(Planes z, int axis) {
    const Planes swapped = forward({z.imag, z.real}, axis);
    return {swapped.imag, swapped.real};
  }

  // The line is a matrix. Its columns are transformed, then multiplied by twiddle factors, and then its rows
  // are transformed. The spectrum is the transpose of the result.
  Planes four_step(Planes z, int axis) {
    const int64_t length = length_of(z.real, axis);
    int64_t rows = std::min(static_cast<int64_t>(std::sqrt(length)), max_staged_length(dtype_, target_));
    while (length % rows != 0) --rows;
    const int64_t columns = length / rows;

    const Exprs shape = planes_.shape_of(z.real);
    Exprs matrix = with(shape, axis, columns);
    matrix.insert(matrix.begin() + axis, rows);
    const Exprs same = PlaneBuilder::identity(static_cast<int>(matrix.size()));
    Exprs in_line = with(same, axis + 1, same[axis] * columns + same[axis + 1]);
    in_line.erase(in_line.begin() + axis);
    z = forward(planes_.view(z, matrix, {in_line, {}}), axis);

    const ir::DType integer = PlaneBuilder::power_dtype(length);
    const NodeId powers = planes_.apply(Op::mul, {planes_.positions({rows, columns}, 0, integer),
                                                  planes_.positions({rows, columns}, 1, integer)});
    // Joining the parts here makes this the value that is stored between the two kernels.
    const NodeId twiddled = planes_.interleaved(times(z, planes_.roots_of_unity(powers, length), axis));
    Exprs transposed = same;
    std::swap(transposed[axis], transposed[axis + 1]);
    std::swap(matrix[axis], matrix[axis + 1]);
    z = forward(planes_.view(planes_.planes_of(twiddled), matrix, {transposed, {}}), axis);

    Exprs in_matrix =
        with(PlaneBuilder::identity(static_cast<int>(shape.size())), axis, mod(same[axis], rows));
    in_matrix.insert(in_matrix.begin() + axis, floor_div(same[axis], rows));
    return planes_.view(z, shape, {in_matrix, {}});
  }

  // For a convolution that is too long for one kernel: see convolution_length.
  Planes bluestein(Planes z, int axis) {
    const int64_t length = length_of(z.real, axis);
    const int64_t padded = convolution_length(length);

    const NodeId positions = planes_.positions({length}, 0);
    const NodeId powers = planes_.apply_constant(Op::mod, planes_.apply(Op::mul, {positions, positions}),
                                                 2 * static_cast<double>(length));
    const Planes chirp = planes_.roots_of_unity(powers, 2 * length);
    const Expr distance = min(Expr::variable(0), padded - Expr::variable(0));
    const Planes mirrored_chirp = along(chirp, chirp.real, 0, padded, distance, {length - 1 - distance});
    const Planes filter =
        forward(planes_.scale(planes_.conjugate(mirrored_chirp), 1 / static_cast<double>(padded)), 0);

    const Expr k = Expr::variable(axis);
    const Planes padded_chirp =
        along(chirp, chirp.real, 0, padded, Expr::variable(0), {length - 1 - Expr::variable(0)});
    z = forward(times(along(z, z.real, axis, padded, k, {length - 1 - k}), padded_chirp, axis), axis);
    z = backward(times(z, filter, axis), axis);
    return times(along(z, z.real, axis, length, k), chirp, axis);
  }

  // Half a spectrum, with zeros for the imaginary parts that are their own mirror images.
  Planes with_real_ends(Planes half, const Fourier& fourier) {
    const NodeId frequency = planes_.positions(planes_.shape_of(half.imag), fourier.axis);
    const NodeId is_an_end = planes_.apply(
        Op::bit_or, {planes_.apply_constant(Op::equal, frequency, 0),
                     planes_.apply_constant(Op::equal, planes_.apply_constant(Op::mul, frequency, 2),
                                            static_cast<double>(fourier.length))});
    return {half.real,
            planes_.apply(Op::select, {is_an_end, planes_.constant_like(half.imag, 0), half.imag})};
  }

  Planes from_odd_real(NodeId x, int axis) {
    const Planes whole = forward({x, planes_.constant_like(x, 0)}, axis);
    return along(whole, x, axis, length_of(x, axis) / 2 + 1, Expr::variable(axis));
  }

  // The mirrored half adds as much to the real part as the given half does, but for frequency 0.
  NodeId to_odd_real(Planes half, int axis) {
    const int64_t count = length_of(half.real, axis);
    const NodeId is_first =
        planes_.apply_constant(Op::equal, planes_.positions(planes_.shape_of(half.real), axis), 0);
    Planes doubled = planes_.scale(half, 2);
    doubled.real = planes_.apply(Op::select, {is_first, half.real, doubled.real});
    const Expr k = Expr::variable(axis);
    return backward(along(doubled, half.real, axis, 2 * count - 1, k, {count - 1 - k}), axis).real;
  }

  // -i exp(-2 pi i k / length), for each k below the count.
  Planes real_twiddles(int64_t count, int64_t length) {
    const Planes roots =
        planes_.roots_of_unity(planes_.positions({count}, 0, PlaneBuilder::power_dtype(length)), length);
    return planes_.conjugate({roots.imag, roots.real});
  }

  // These two are the steps of LineTransform::split_spectrum and join_spectrum, as ordinary ops.
  Planes from_even_real(NodeId x, int axis) {
    const int64_t half = length_of(x, axis) / 2;
    const Expr k = Expr::variable(axis);
    const Planes z = forward({along(x, x, axis, half, 2 * k), along(x, x, axis, half, 2 * k + 1)}, axis);
    const Planes a = along(z, x, axis, half + 1, mod(k, half));
    const Planes b = planes_.conjugate(along(z, x, axis, half + 1, mod(half - k, half)));
    const Planes odd = times(planes_.subtract(a, b), real_twiddles(half + 1, 2 * half), axis);
    return planes_.scale(planes_.add(planes_.add(a, b), odd), 0.5);
  }

  NodeId to_even_real(Planes spectrum, int axis) {
    const int64_t half = length_of(spectrum.real, axis) - 1;
    const Expr k = Expr::variable(axis);
    const Planes a = along(spectrum, spectrum.real, axis, half, k);
    const Planes b = planes_.conjugate(along(spectrum, spectrum.real, axis, half, half - k));
    const Planes odd = times(planes_.subtract(a, b), planes_.conjugate(real_twiddles(half, 2 * half)), axis);
    const NodeId pairs = planes_.interleaved(backward(planes_.add(planes_.add(a, b), odd), axis));
    Exprs index = with(identity(spectrum.real), axis, floor_div(k, 2));
    index.push_back(mod(k, 2));
    return planes_.view(pairs, with(planes_.shape_of(spectrum.real), axis, 2 * half), {index, {}});
  }

  ir::Graph& graph_;
  ir::DType dtype_;
  const ir::Target& target_;
  ir::SizeOracle& sizes_;
  PlaneBuilder planes_;
};

}  // namespace

ir::Graph decompose_transforms(ir::Graph graph, const ir::Target& target, ir::SizeOracle& sizes) {
  if (std::ranges::count(graph.nodes, Op::fourier, &ir::Node::op) == 0) return graph;
  return rewrite(std::move(graph), [&](ir::Node node, ir::Graph& result) {
    if (node.op != Op::fourier) return result.add(std::move(node));
    return Decomposer(result, node.dtype, target, sizes).run(node.as<Fourier>(), node.operands[0]);
  });
}

}  // namespace plait::passes
