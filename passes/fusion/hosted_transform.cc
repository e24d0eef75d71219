#include "passes/fusion/hosted_transform.h"

#include <algorithm>

#include "ir/graph/fourier.h"
#include "passes/nest/nest_builder.h"
#include "passes/nest/unroll_loops.h"

namespace plait::passes {
namespace {

VariableSet variables_in(const Exprs& index) {
  VariableSet variables;
  for (const Expr& each : index) variables |= each.variables();
  return variables;
}

// The second half of a four-step transform is read at (k / n, k % n). So a loop may run along the lines and
// over them at once, if its quotient gives the position and its remainder the line.
bool split_interleaved_lines(HostedTransform& hosted, const Expr& position, const LoopOrder& loops,
                             ir::SizeOracle& sizes) {
  if (position.terms().size() != 1) return false;
  const ir::Atom& atom = position.terms()[0].factors[0];
  if (Expr(atom) != position || atom.kind != ir::Atom::Kind::floor_div ||
      atom.left().as_variable() != hosted.along || !atom.right().is_constant())
    return false;
  hosted.interleaved = atom.right().constant_term();
  if (!sizes.assume_divisible(loops.extent(hosted.along), hosted.interleaved)) return false;

  const int quotient = loops.count();
  ir::Bounds bounds = loops.bounds();
  bounds.set_range(hosted.along, 0, hosted.interleaved);
  bounds.set_range(quotient, 0, floor_div(loops.extent(hosted.along), hosted.interleaved));
  const Expr whole = Expr::variable(quotient) * hosted.interleaved + Expr::variable(hosted.along);
  for (Expr& index : hosted.line) index = bounds.simplify(index.substitute(hosted.along, whole));
  return !variables_in(hosted.line).contains(quotient);
}

}  // namespace

std::optional<HostedTransform> host_transform(const ir::Node& transform, const Exprs& index,
                                              const LoopOrder& loops, ir::SizeOracle& sizes) {
  const auto& fourier = transform.as<ir::Fourier>();
  const Expr& position = index[fourier.axis];
  if (position.variables().size() != 1) return std::nullopt;
  HostedTransform hosted{.line = index, .along = position.variables().first()};
  VariableSet in_part;
  if (result_side(fourier).is_complex) {
    in_part = index.back().variables();
    hosted.line.pop_back();
  }
  hosted.line.erase(hosted.line.begin() + fourier.axis);

  const VariableSet over_lines = variables_in(hosted.line);
  hosted.result_loops = over_lines | position.variables();
  // With nothing along a line, the index of the line need not be in bounds.
  const bool divides = loops.roots().includes(hosted.result_loops) &&
                       loops.unrolled().includes((loops.roots() - hosted.result_loops) | in_part) &&
                       !in_part.intersects(hosted.result_loops) &&
                       sizes.assume_nonnegative(loops.extent(hosted.along) - 1);
  if (!divides ||
      (over_lines.contains(hosted.along) && !split_interleaved_lines(hosted, position, loops, sizes)))
    return std::nullopt;
  return hosted;
}

bool repeats_lines(const ir::Node& transform, const HostedTransform& hosted, const LoopOrder& loops,
                   ir::SizeOracle& sizes) {
  const ir::FourierSide side = result_side(transform.as<ir::Fourier>());
  const double wanted = loops.iterations(hosted.result_loops - VariableSet::of(hosted.along)) *
                        static_cast<double>(hosted.interleaved * side.extent * side.parts());
  return wanted > sizes.approximate(product(transform.shape));
}

void add_operand_loops(HostedTransform& hosted, const Exprs& operand_shape, int axis, LoopOrder& loops) {
  for (int other = 0; other <= std::ssize(hosted.line); ++other) {
    if (other != axis) hosted.operand_loops.insert(loops.private_loop({}, operand_shape[other]));
  }
  hosted.operand_loops.insert(loops.private_loop({}, operand_shape[axis]));
}

Nest settle_transform_loops(const Nest& nest, const HostedTransform& hosted, const LoopOrder& loops,
                            ir::SizeOracle& sizes) {
  Exprs extents;
  Renaming renaming{Exprs(loops.count()), std::vector<VariableSet>(loops.count())};
  const auto add_loop = [&](int old, const Expr& extent, int64_t step = 1) {
    const auto added = static_cast<int>(extents.size());
    extents.push_back(extent);
    renaming.values[old] = renaming.values[old] + Expr::variable(added) * step;
    renaming.loops[old].insert(added);
  };
  for (const int old : hosted.result_loops - VariableSet::of(hosted.along)) add_loop(old, loops.extent(old));
  if (hosted.interleaved > 1) add_loop(hosted.along, hosted.interleaved);

  const VariableSet over_lines = VariableSet::below(static_cast<int>(extents.size()));
  const ir::Bounds bounds(extents, &sizes);
  const int along_operand = hosted.operand_loops.last();
  int variable = hosted.operand_loops.first();
  for (const Expr& index : hosted.line) {
    renaming.values[variable] = bounds.substitute(index, renaming.values);
    renaming.loops[variable++] = over_lines;
  }
  add_loop(hosted.along, floor_div(loops.extent(hosted.along), hosted.interleaved), hosted.interleaved);
  add_loop(along_operand, loops.extent(along_operand));

  const auto kept = static_cast<int>(extents.size());
  for (const int old : VariableSet::below(loops.count()) - hosted.result_loops - hosted.operand_loops)
    add_loop(old, loops.extent(old));
  Nest settled = rename(nest, std::move(extents), renaming, sizes);
  while (settled.variable_count() > kept) settled = unroll(settled, settled.variable_count() - 1, sizes);
  return settled;
}

}  // namespace plait::passes
