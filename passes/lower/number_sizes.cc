#include "passes/lower/number_sizes.h"

#include <algorithm>

#include "ir/overloaded.h"

namespace plait::passes {
namespace {

using ir::Expr;

void for_each_expr(std::vector<ir::Statement>& body, absl::FunctionRef<void(Expr&)> visit) {
  const auto visit_access = [&](ir::Access& access) {
    visit(access.index);
    std::ranges::for_each(access.conditions, visit);
  };
  for (ir::Statement& statement : body) {
    std::visit(ir::Overloaded{
                   [&](ir::IndexValue& value) { visit(value.index); },
                   [&](ir::Predicate& predicate) { std::ranges::for_each(predicate.conditions, visit); },
                   [&](ir::Load& load) { visit_access(load.access); },
                   [&](ir::Store& store) { visit_access(store.access); },
                   [&](ir::Atomic& atomic) { visit_access(atomic.access); },
                   [&](ir::AsyncCopy& copy) {
                     visit_access(copy.to);
                     visit_access(copy.from);
                   },
                   [&](ir::LoadMatrices& load) { visit_access(load.row); },
                   [&](ir::Prefetch& prefetch) { visit(prefetch.index); },
                   [&](ir::Loop& loop) {
                     visit(loop.begin);
                     visit(loop.end);
                     for_each_expr(loop.body, visit);
                   },
                   [](auto&) {},
               },
               statement.variant());
  }
}

}  // namespace

std::vector<Expr> number_sizes(ir::Kernel& kernel) {
  std::vector<Expr> sizes;
  for_each_expr(kernel.body, [&](Expr& expr) {
    expr = expr.replace([&](const ir::Atom& atom) {
      Expr leaf(atom);
      if (atom.kind != ir::Atom::Kind::size) return leaf;
      const int number = static_cast<int>(std::ranges::find(sizes, leaf) - sizes.begin());
      if (number == std::ssize(sizes)) sizes.push_back(leaf);
      return Expr::size(number);
    });
  });
  kernel.size_count = static_cast<int>(sizes.size());
  return sizes;
}

}  // namespace plait::passes
