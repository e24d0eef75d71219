#include "frontend/extents.h"

#include <deque>
#include <limits>
#include <mutex>

#include <absl/container/flat_hash_map.h>
#include <absl/strings/ascii.h>

#include "frontend/errors.h"
#include "frontend/tracing.h"
#include "ir/algebra/bounds.h"
#include "runtime/fork.h"

namespace plait {
namespace {

using detail::Certainty, detail::ExtentAccess, detail::expression_of, detail::extent_of;
using ir::Expr;

constexpr detail::Call kExtent{"Extent", Caller()};
constexpr int kMaxComplexity = 4096;

// Nothing leaves it, since a word may be anywhere. It grows only with what is new, never with repetition.
struct Table {
  runtime::ForkSafeMutex mutex;
  std::vector<std::string> names;
  absl::flat_hash_map<std::string, int> ids;
  std::vector<Expr> expressions;
  absl::flat_hash_map<Expr, int64_t> words;
};

Table& table() { return runtime::immortal<Table>(); }

// The text form gives these to the positions along axes, and to functions.
bool is_reserved(const std::string& name) {
  const bool is_position =
      name.size() > 1 && name[0] == 'i' && name.find_first_not_of("0123456789", 1) == std::string::npos;
  return is_position || name == "min" || name == "max";
}

Expr interned_size(const std::string& name) {
  const std::scoped_lock lock(table().mutex);
  if (const auto known = table().ids.find(name); known != table().ids.end()) return Expr::size(known->second);
  table().names.push_back(name);
  return Expr::size(table().ids[name] = static_cast<int>(table().names.size()) - 1);
}

Expr size_called(const std::string& name) {
  if (!detail::is_identifier(name))
    kExtent.fail<ShapeError>("a name is letters, digits and underscores, not '", name, "'");
  if (is_reserved(name)) kExtent.fail<ShapeError>("the name '", name, "' is reserved");
  return interned_size(name);
}

double largest_coefficient(const Expr& expr) {
  double largest = std::abs(static_cast<double>(expr.constant_term()));
  for (const ir::Term& term : expr.terms())
    largest = std::max(largest, std::abs(static_cast<double>(term.coefficient)));
  return largest;
}

// Expressions wrap around, so the size of their coefficients is foreseen.
void check_fits(double coefficient, Extent a, const char* operation, Extent b) {
  if (coefficient >= 0x1p63)
    kExtent.fail<ShapeError>(detail::describe(a), operation, detail::describe(b), " does not fit in 63 bits");
}

Certainty is_at_least(Extent a, Extent b) {
  const Expr left = expression_of(a);
  const Expr right = expression_of(b);
  // No size comes near such a number, which stands for "no limit".
  const auto is_endless = [](const Expr& e) { return e.constant_term() > 2 * ir::kMaxMagnitude; };
  const auto is_bottomless = [](const Expr& e) { return e.constant_term() < -2 * ir::kMaxMagnitude; };
  if (is_endless(left) || is_bottomless(right)) return Certainty::always;
  if (is_endless(right) || is_bottomless(left)) return Certainty::never;
  if (detail::is_always_nonnegative(left - right)) return Certainty::always;
  return detail::is_always_nonnegative(right - left) ? Certainty::never : Certainty::depends;
}

bool clamps_rounds_or_measures(const Expr& expr) {
  const auto is_plain = [](const ir::Atom& atom) {
    return atom.is_leaf() &&
           (atom.id >= ir::kFirstCounter || detail::is_identifier(detail::name_of_size(atom.id)));
  };
  return std::ranges::any_of(
      expr.terms(), [&](const ir::Term& term) { return !std::ranges::all_of(term.factors, is_plain); });
}

}  // namespace

Extent::Extent(const char* name) : Extent(std::string(name == nullptr ? "" : name)) {}
Extent::Extent(const std::string& name) : Extent(extent_of(size_called(name))) {}

Expr detail::expression_of(Extent extent) {
  if (extent.is_number()) return extent.value();
  const auto index = static_cast<size_t>(ExtentAccess::word(extent) - kFirstName);
  const std::scoped_lock lock(table().mutex);
  if (index >= table().expressions.size()) throw_extent_too_large(ExtentAccess::word(extent));
  return table().expressions[index];
}

Extent detail::extent_of(const Expr& expression) {
  if (expression.is_constant()) return expression.constant_term();
  if (expression.complexity() > kMaxComplexity)
    kExtent.fail<ShapeError>("an expression of named extents has grown too long");
  const std::scoped_lock lock(table().mutex);
  if (const auto known = table().words.find(expression); known != table().words.end())
    return ExtentAccess::from_word(known->second);
  table().expressions.push_back(expression);
  return ExtentAccess::from_word(table().words[expression] =
                                     kFirstName + std::ssize(table().expressions) - 1);
}

std::string detail::name_of_size(int id) {
  const std::scoped_lock lock(table().mutex);
  return table().names[id];
}

Extent detail::measured_size(std::string_view op, size_t number) {
  return extent_of(interned_size(absl::StrCat(std::string(op), "#", number)));
}

std::string detail::describe(Extent extent) {
  if (extent.is_number()) return std::to_string(extent.value());
  const Expr expression = expression_of(extent);
  const std::scoped_lock lock(table().mutex);
  return to_string(expression, table().names);
}

bool detail::is_identifier(const std::string& name) {
  return !name.empty() && !absl::ascii_isdigit(name[0]) &&
         std::ranges::all_of(name, [](char letter) { return absl::ascii_isalnum(letter) || letter == '_'; });
}

Certainty detail::is_nonnegative(Extent extent) {
  const Expr expression = expression_of(extent);
  if (detail::is_always_nonnegative(expression)) return Certainty::always;
  return expression.is_constant() || detail::is_always_nonnegative(-1 - expression) ? Certainty::never
                                                                                    : Certainty::depends;
}

bool detail::may_agree(Extent a, Extent b) {
  return !are_numbers(a, b) && clamps_rounds_or_measures(expression_of(a) - expression_of(b));
}

Extent detail::named_min(Extent a, Extent b) {
  const Certainty order = is_at_least(a, b);
  if (order != Certainty::depends) return order == Certainty::always ? b : a;
  if (a.is_number()) std::swap(a, b);
  return extent_of(ir::min(expression_of(a), expression_of(b)));
}

Extent detail::named_max(Extent a, Extent b) {
  const Certainty order = is_at_least(a, b);
  if (order != Certainty::depends) return order == Certainty::always ? a : b;
  if (a.is_number()) std::swap(a, b);
  const Expr left = expression_of(a);
  // max(max(x, 0) - c, 0)  ->  max(x - c, 0),  given c >= 0. So a slice of a slice is no longer than one.
  if (same(b, 0) && left.constant_term() <= 0 && left.terms().size() == 1) {
    const ir::Term& term = left.terms().front();
    const ir::Atom& inner = term.factors.front();
    if (term.coefficient == 1 && term.factors.size() == 1 && inner.kind == ir::Atom::Kind::max &&
        inner.right() == 0)
      return max(extent_of(inner.left()) + left.constant_term(), 0);
  }
  return extent_of(ir::max(left, expression_of(b)));
}

Extent detail::modulo(Extent a, Extent divisor) {
  if (are_numbers(a, divisor)) return ir::mod(a.value(), divisor.value()).constant_term();
  return extent_of(ir::Bounds().simplify(mod(expression_of(a), expression_of(divisor))));
}

Extent detail::named_from_start(Extent position, Extent extent) {
  const Certainty is_forward = is_nonnegative(position);
  if (is_forward != Certainty::depends) return is_forward == Certainty::always ? position : position + extent;
  return position + extent * min(max(-position, 0), 1);
}

Extent detail::add_slowly(Extent a, Extent b) {
  if (are_numbers(a, b)) return kExtent.add(a, b);
  const Expr left = expression_of(a);
  const Expr right = expression_of(b);
  // Only coefficients of one sign can add up to too much.
  const double constant =
      static_cast<double>(left.constant_term()) + static_cast<double>(right.constant_term());
  int64_t sum = 0;
  if (__builtin_add_overflow(left.constant_term(), right.constant_term(), &sum))
    check_fits(std::abs(constant), a, " + ", b);
  check_fits(
      largest_coefficient(left - left.constant_term()) + largest_coefficient(right - right.constant_term()),
      a, " + ", b);
  return extent_of(left + right);
}

Extent detail::subtract_slowly(Extent a, Extent b) {
  if (!are_numbers(a, b)) return a + b * -1;
  int64_t difference = 0;
  if (__builtin_sub_overflow(a.value(), b.value(), &difference))
    kExtent.fail<ShapeError>(a.value(), " - ", b.value(), " does not fit in 63 bits");
  return difference;
}

Extent detail::multiply_slowly(Extent a, Extent b) {
  if (are_numbers(a, b)) return kExtent.multiply(a, b);
  const Expr left = expression_of(a);
  const Expr right = expression_of(b);
  if (right != -1 && right != 1 && left != 1)
    check_fits(largest_coefficient(left) * largest_coefficient(right), a, " * ", b);
  return extent_of(left * right);
}

// GCC does not apply a header's visibility pragma to a function that is declared only as a friend.
[[gnu::visibility("default")]] Extent operator/(Extent a, Extent b) {
  if (detail::same(b, 0)) kExtent.fail<ShapeError>("cannot divide ", detail::describe(a), " by zero");
  if (detail::same(b, -1)) return -a;
  if (detail::are_numbers(a, b)) {
    const bool rounded_up = a.value() % b.value() != 0 && (a.value() < 0) != (b.value() < 0);
    return a.value() / b.value() - (rounded_up ? 1 : 0);
  }
  if (b.is_number() && b.value() < 0) return -a / -b;
  // Outside a trace this throws for a named divisor, which no call would check.
  kExtent.require<ShapeError>(
      b - 1, [&] { return absl::StrCat("the divisor ", detail::describe(b), " is not positive"); });
  return extent_of(ir::Bounds().simplify(floor_div(expression_of(a), expression_of(b))));
}

bool detail::compare_named(Extent a, Extent b, Caller caller) {
  if (!(a - b).is_number()) {
    Call{"Extent", caller}.fail<ShapeError>("whether ", describe(a), " equals ", describe(b),
                                            " is not known until the function is called");
  }
  return same(a, b);
}

bool detail::compare_named(const Shape& a, const Shape& b) {
  if (Trace::current() == nullptr) return false;
  for (std::ptrdiff_t axis = 0; axis < std::ssize(a); ++axis) {
    const Extent gap = a.extent(axis) - b.extent(axis);
    if (is_nonnegative(gap) == Certainty::never || is_nonnegative(-gap) == Certainty::never) return false;
  }
  Call{"Shape", Caller()}.fail<ShapeError>("whether ", describe(a), " equals ", describe(b),
                                           " is not known until the function is called");
}

void detail::throw_not_a_number(int64_t word, Caller caller) {
  Call{"Extent", caller}.fail<ShapeError>(
      "'", describe(ExtentAccess::from_word(word)),
      "' has no value until the function is called: use extent(axis), and compute with the Extent");
}

}  // namespace plait
