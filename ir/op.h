// The closed set of primitives, and every fact about them that a pass may use.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "ir/dtype.h"

namespace plait::ir {

enum class Op : uint8_t {
  // Structure: each has a rule of its own in the verifier.
  input,     // a numbered parameter in memory
  scalar,    // a numbered rank-0 parameter, passed by value
  constant,  // rank 0
  iota,      // rank 1, i64: 0, 1, 2, ...
  view,      // (source) or, if the map has conditions, (source, rank-0 fill)
  concat,
  update,  // (base, value): the base, with the value's elements in place of some of its own
  reduce,
  // Positions that tensors hold, as i64. All but the first have a Lookup.
  check_index,  // (indices): from the start of their axis. One that is outside it gives -1, and is marked
  gather,       // (source, indices...): an index outside its limit counts as the nearest that is inside
  scatter,      // (base, values, indices...): the last value for an element wins
  scatter_add,  // likewise, and not of a half type. Every scatter drops a value whose index is outside its
                // limit
  scatter_max,  // likewise, by Op::maximum
  scatter_min,
  search_left,   // (sorted, values): by bisection, how many elements are below each value. NaN is the highest
  search_right,  // likewise, how many are not above it
  scan,          // each element combined with all before it along an axis
  sort,          // its operand's first elements in sorted order along an axis, or their positions
  fourier,       // the discrete Fourier transform along an axis: see Fourier

  // These three have several results. Their own type is u8 of rank 0, and only `result` uses it. The first
  // two
  // own regions.
  loop,    // (carried values..., captured values...): see Iteration
  cond,    // (rank-0 boolean, captured values...): see Branches
  linalg,  // (a) or (a, b): factors or solves each matrix of a batch. See linalg.h
  result,  // one of its operand's results

  measure,  // gives its operand, an i64 of rank 0, and makes a size of it: see Measurement

  // These two give their operand.
  barrier,        // what follows from it is computed again, and not merged with what follows from its operand
  stop_gradient,  // no gradient goes through it

  // Elementwise.
  // A complex number casts only to a boolean or another complex dtype.
  cast,     // rounds once, to nearest even; float to integer truncates and saturates, NaN to 0; integers wrap
  bitcast,  // between dtypes of one size
  neg,
  abs,
  bit_not,  // logical, on booleans
  floor,
  ceil,
  round,  // ties to even
  trunc,
  sqrt,
  rsqrt,
  exp,
  exp2,
  expm1,
  log,
  log2,
  log10,
  log1p,
  sin,
  cos,
  tan,
  asin,
  acos,
  atan,
  sinh,
  cosh,
  tanh,
  asinh,
  acosh,
  atanh,
  erf,
  erfc,
  erfinv,
  lgamma,  // the logarithm of the magnitude of the gamma function
  digamma,
  add,
  sub,
  mul,
  div,
  floor_div,  // Python's //; integers: by zero gives 0, and the minimum by -1 wraps
  mod,        // Python's %; integers: by zero gives 0
  pow,        // integers wrap; a negative exponent gives 0 unless the base is 1 or -1
  maximum,    // NaN wins, and +0 is above -0
  minimum,
  atan2,
  hypot,
  copysign,
  bit_and,
  bit_or,
  bit_xor,
  shift_left,   // a count outside [0, width) gives 0
  shift_right,  // a count outside [0, width) gives 0, or -1 for a negative value
  equal,
  not_equal,
  less,
  less_equal,
  select,  // (boolean, if true, if false)
  fma,
  // Only a Graph has these four: see split_complex.h.
  real,
  imag,
  conj,
  make_complex,  // (real part, imaginary part), both f32 or both f64
  philox,        // (key, stream, position), all i64: a random u32; see philox.h. Lowering spells it out
};

enum class Typing : uint8_t {
  structure,  // not elementwise
  same,       // the operands and the result have one dtype
  compare,    // the operands have one dtype, and the result is boolean
  select,     // a boolean, then two operands of the result's dtype
  convert,    // the result's dtype is free
};

// An exact op has one right answer, so it may be folded and must agree bit for bit on every back end.
enum class Rounding : uint8_t { exact, approximate };

// The dtypes that an op's operands may have, as a set of categories.
using Domain = unsigned;
constexpr Domain domain_of(Category category) { return 1U << static_cast<unsigned>(category); }
inline constexpr Domain kFloats = domain_of(Category::floating);
inline constexpr Domain kIntegers =
    domain_of(Category::signed_integer) | domain_of(Category::unsigned_integer);
inline constexpr Domain kBits = kIntegers | domain_of(Category::boolean);
inline constexpr Domain kNumbers = kIntegers | kFloats;
inline constexpr Domain kReal = kBits | kFloats;
inline constexpr Domain kComplex = domain_of(Category::complex);
inline constexpr Domain kInexact = kFloats | kComplex;
inline constexpr Domain kArithmetic = kNumbers | kComplex;
inline constexpr Domain kAny = kReal | kComplex;

inline constexpr int kVariadic = -1;

struct OpInfo {
  Op op;
  std::string_view name;
  int arity;
  Typing typing;
  Domain domain;
  int cost;  // for one element, in additions
  Rounding rounding;
};

inline constexpr auto kOps = std::to_array<OpInfo>({
    {Op::input, "input", 0, Typing::structure, kAny, 0, Rounding::exact},
    {Op::scalar, "scalar", 0, Typing::structure, kAny, 0, Rounding::exact},
    {Op::constant, "constant", 0, Typing::structure, kAny, 0, Rounding::exact},
    {Op::iota, "iota", 0, Typing::structure, kAny, 1, Rounding::exact},
    {Op::view, "view", kVariadic, Typing::structure, kAny, 0, Rounding::exact},
    {Op::concat, "concat", kVariadic, Typing::structure, kAny, 1, Rounding::exact},
    {Op::update, "update", 2, Typing::structure, kAny, 1, Rounding::exact},
    {Op::reduce, "reduce", kVariadic, Typing::structure, kAny, 1, Rounding::exact},
    {Op::check_index, "check_index", 1, Typing::structure, kIntegers, 3, Rounding::exact},
    {Op::gather, "gather", kVariadic, Typing::structure, kAny, 2, Rounding::exact},
    {Op::scatter, "scatter", kVariadic, Typing::structure, kAny, 2, Rounding::exact},
    {Op::scatter_add, "scatter_add", kVariadic, Typing::structure, kArithmetic, 3, Rounding::approximate},
    {Op::scatter_max, "scatter_max", kVariadic, Typing::structure, kReal, 5, Rounding::exact},
    {Op::scatter_min, "scatter_min", kVariadic, Typing::structure, kReal, 5, Rounding::exact},
    {Op::search_left, "search_left", 2, Typing::structure, kReal, 128, Rounding::exact},
    {Op::search_right, "search_right", 2, Typing::structure, kReal, 128, Rounding::exact},
    {Op::scan, "scan", 1, Typing::structure, kAny, 1, Rounding::exact},
    {Op::sort, "sort", 1, Typing::structure, kReal, 1, Rounding::exact},
    {Op::fourier, "fourier", 1, Typing::structure, kFloats, 1, Rounding::approximate},
    {Op::loop, "loop", kVariadic, Typing::structure, kAny, 0, Rounding::exact},
    {Op::cond, "cond", kVariadic, Typing::structure, kAny, 0, Rounding::exact},
    {Op::linalg, "linalg", kVariadic, Typing::structure, kFloats, 0, Rounding::approximate},
    {Op::result, "result", 1, Typing::structure, kAny, 0, Rounding::exact},
    {Op::measure, "measure", 1, Typing::structure, kIntegers, 0, Rounding::exact},
    {Op::barrier, "barrier", 1, Typing::structure, kAny, 0, Rounding::exact},
    {Op::stop_gradient, "stop_gradient", 1, Typing::structure, kAny, 0, Rounding::exact},
    {Op::cast, "cast", 1, Typing::convert, kAny, 1, Rounding::exact},
    {Op::bitcast, "bitcast", 1, Typing::convert, kNumbers, 0, Rounding::exact},
    {Op::neg, "neg", 1, Typing::same, kArithmetic, 1, Rounding::exact},
    {Op::abs, "abs", 1, Typing::same, kNumbers, 1, Rounding::exact},
    {Op::bit_not, "bit_not", 1, Typing::same, kBits, 1, Rounding::exact},
    {Op::floor, "floor", 1, Typing::same, kFloats, 1, Rounding::exact},
    {Op::ceil, "ceil", 1, Typing::same, kFloats, 1, Rounding::exact},
    {Op::round, "round", 1, Typing::same, kFloats, 1, Rounding::exact},
    {Op::trunc, "trunc", 1, Typing::same, kFloats, 1, Rounding::exact},
    {Op::sqrt, "sqrt", 1, Typing::same, kInexact, 8, Rounding::exact},
    {Op::rsqrt, "rsqrt", 1, Typing::same, kInexact, 6, Rounding::approximate},
    {Op::exp, "exp", 1, Typing::same, kInexact, 12, Rounding::approximate},
    {Op::exp2, "exp2", 1, Typing::same, kInexact, 10, Rounding::approximate},
    {Op::expm1, "expm1", 1, Typing::same, kInexact, 19, Rounding::approximate},
    {Op::log, "log", 1, Typing::same, kInexact, 15, Rounding::approximate},
    {Op::log2, "log2", 1, Typing::same, kInexact, 15, Rounding::approximate},
    {Op::log10, "log10", 1, Typing::same, kInexact, 17, Rounding::approximate},
    {Op::log1p, "log1p", 1, Typing::same, kInexact, 28, Rounding::approximate},
    {Op::sin, "sin", 1, Typing::same, kInexact, 22, Rounding::approximate},
    {Op::cos, "cos", 1, Typing::same, kInexact, 22, Rounding::approximate},
    {Op::tan, "tan", 1, Typing::same, kInexact, 28, Rounding::approximate},
    {Op::asin, "asin", 1, Typing::same, kInexact, 32, Rounding::approximate},
    {Op::acos, "acos", 1, Typing::same, kInexact, 32, Rounding::approximate},
    {Op::atan, "atan", 1, Typing::same, kInexact, 22, Rounding::approximate},
    {Op::sinh, "sinh", 1, Typing::same, kInexact, 32, Rounding::approximate},
    {Op::cosh, "cosh", 1, Typing::same, kInexact, 22, Rounding::approximate},
    {Op::tanh, "tanh", 1, Typing::same, kInexact, 20, Rounding::approximate},
    {Op::asinh, "asinh", 1, Typing::same, kInexact, 52, Rounding::approximate},
    {Op::acosh, "acosh", 1, Typing::same, kInexact, 44, Rounding::approximate},
    {Op::atanh, "atanh", 1, Typing::same, kInexact, 38, Rounding::approximate},
    {Op::erf, "erf", 1, Typing::same, kFloats, 17, Rounding::approximate},
    {Op::erfc, "erfc", 1, Typing::same, kFloats, 45, Rounding::approximate},
    {Op::erfinv, "erfinv", 1, Typing::same, kFloats, 34, Rounding::approximate},
    {Op::lgamma, "lgamma", 1, Typing::same, kFloats, 56, Rounding::approximate},
    {Op::digamma, "digamma", 1, Typing::same, kFloats, 54, Rounding::approximate},
    {Op::add, "add", 2, Typing::same, kArithmetic, 1, Rounding::exact},
    {Op::sub, "sub", 2, Typing::same, kArithmetic, 1, Rounding::exact},
    {Op::mul, "mul", 2, Typing::same, kArithmetic, 1, Rounding::exact},
    {Op::div, "div", 2, Typing::same, kInexact, 6, Rounding::exact},
    {Op::floor_div, "floor_div", 2, Typing::same, kNumbers, 20, Rounding::exact},
    {Op::mod, "mod", 2, Typing::same, kNumbers, 20, Rounding::exact},
    {Op::pow, "pow", 2, Typing::same, kArithmetic, 80, Rounding::approximate},
    {Op::maximum, "maximum", 2, Typing::same, kReal, 3, Rounding::exact},
    {Op::minimum, "minimum", 2, Typing::same, kReal, 3, Rounding::exact},
    {Op::atan2, "atan2", 2, Typing::same, kFloats, 32, Rounding::approximate},
    {Op::hypot, "hypot", 2, Typing::same, kFloats, 24, Rounding::approximate},
    {Op::copysign, "copysign", 2, Typing::same, kFloats, 1, Rounding::exact},
    {Op::bit_and, "bit_and", 2, Typing::same, kBits, 1, Rounding::exact},
    {Op::bit_or, "bit_or", 2, Typing::same, kBits, 1, Rounding::exact},
    {Op::bit_xor, "bit_xor", 2, Typing::same, kBits, 1, Rounding::exact},
    {Op::shift_left, "shift_left", 2, Typing::same, kIntegers, 2, Rounding::exact},
    {Op::shift_right, "shift_right", 2, Typing::same, kIntegers, 2, Rounding::exact},
    {Op::equal, "equal", 2, Typing::compare, kAny, 1, Rounding::exact},
    {Op::not_equal, "not_equal", 2, Typing::compare, kAny, 1, Rounding::exact},
    {Op::less, "less", 2, Typing::compare, kReal, 1, Rounding::exact},
    {Op::less_equal, "less_equal", 2, Typing::compare, kReal, 1, Rounding::exact},
    {Op::select, "select", 3, Typing::select, kAny, 1, Rounding::exact},
    {Op::fma, "fma", 3, Typing::same, kFloats, 1, Rounding::exact},
    {Op::real, "real", 1, Typing::convert, kComplex, 0, Rounding::exact},
    {Op::imag, "imag", 1, Typing::convert, kComplex, 0, Rounding::exact},
    {Op::conj, "conj", 1, Typing::same, kComplex, 1, Rounding::exact},
    {Op::make_complex, "make_complex", 2, Typing::convert, kFloats, 0, Rounding::exact},
    {Op::philox, "philox", 3, Typing::convert, kIntegers, 30, Rounding::exact},
});

constexpr const OpInfo& info(Op op) { return kOps[static_cast<size_t>(op)]; }
constexpr std::string_view name(Op op) { return info(op).name; }
constexpr bool is_elementwise(Op op) { return info(op).typing != Typing::structure; }
// The elementwise op by which a scatter combines an element with a value, unless it only overwrites.
constexpr std::optional<Op> scatter_combiner(Op op) {
  if (op == Op::scatter_add) return Op::add;
  if (op == Op::scatter_max) return Op::maximum;
  if (op == Op::scatter_min) return Op::minimum;
  return std::nullopt;
}
constexpr bool is_scatter(Op op) { return op == Op::scatter || scatter_combiner(op); }
constexpr bool is_control(Op op) { return op == Op::loop || op == Op::cond; }
constexpr bool has_results(Op op) { return is_control(op) || op == Op::linalg; }
constexpr bool is_marker(Op op) { return op == Op::barrier || op == Op::stop_gradient; }
constexpr bool takes_a_part(Op op) { return op == Op::real || op == Op::imag; }
constexpr bool is_search(Op op) { return op == Op::search_left || op == Op::search_right; }
// Whether the result is the first operand with some elements changed, and so may be made in its memory.
constexpr bool changes_base(Op op) { return op == Op::update || is_scatter(op); }
constexpr bool accepts(Op op, DType dtype) {
  return (info(op).domain & domain_of(info(dtype).category)) != 0;
}

// How Op::reduce combines elements. Its operands have one shape and one dtype, which is not a half type.
enum class Combiner : uint8_t {
  sum,
  prod,
  max,  // as Op::maximum; on booleans, "any"
  min,
  argmax,  // i64: the row-major position, among the reduced axes, of the first NaN or else the first largest
  argmin,
  squared_deviations,  // the sum of (x - mean)^2, in one pass
  logsumexp,           // in one pass
  dot,                 // the sum of a * b, which may be fused and added in plain blocks
  // The sum of softmax(a) * b, in one pass; 0 if every a is -inf. A b whose a is -inf may go unread.
  softmax_dot,
};

struct CombinerInfo {
  Combiner combiner;
  std::string_view name;
  int arity;
  Domain domain;
  int cost;           // for one element, in additions
  Rounding rounding;  // on floats: approximate if the order of the elements shows in the result
};

inline constexpr auto kCombiners = std::to_array<CombinerInfo>({
    {Combiner::sum, "sum", 1, kArithmetic, 1, Rounding::approximate},
    {Combiner::prod, "prod", 1, kNumbers, 1, Rounding::approximate},
    {Combiner::max, "max", 1, kReal, 2, Rounding::exact},
    {Combiner::min, "min", 1, kReal, 2, Rounding::exact},
    {Combiner::argmax, "argmax", 1, kReal, 5, Rounding::exact},
    {Combiner::argmin, "argmin", 1, kReal, 5, Rounding::exact},
    {Combiner::squared_deviations, "squared_deviations", 1, kFloats, 6, Rounding::approximate},
    {Combiner::logsumexp, "logsumexp", 1, kFloats, 22, Rounding::approximate},
    {Combiner::dot, "dot", 2, kArithmetic, 1, Rounding::approximate},
    {Combiner::softmax_dot, "softmax_dot", 2, kFloats, 26, Rounding::approximate},
});

constexpr const CombinerInfo& info(Combiner combiner) { return kCombiners[static_cast<size_t>(combiner)]; }
constexpr std::string_view name(Combiner combiner) { return info(combiner).name; }
constexpr bool accepts(Combiner combiner, DType dtype) {
  return (info(combiner).domain & domain_of(info(dtype).category)) != 0;
}
constexpr bool finds_position(Combiner combiner) {
  return combiner == Combiner::argmax || combiner == Combiner::argmin;
}
constexpr bool is_contraction(Combiner combiner) { return info(combiner).arity == 2; }
constexpr bool depends_on_order(Combiner combiner, DType operand) {
  return is_float(part_dtype(operand)) && info(combiner).rounding == Rounding::approximate;
}

static_assert(
    [] {
      for (const OpInfo& row : kOps) {
        if (&info(row.op) != &row) return false;
      }
      for (const CombinerInfo& row : kCombiners) {
        if (&info(row.combiner) != &row) return false;
      }
      return true;
    }(),
    "a table's rows stand in the order of its enum");

}  // namespace plait::ir
