// Products, convolutions, pooling and attention.
#include <algorithm>
#include <array>
#include <map>

#include <absl/strings/str_split.h>
#include <absl/strings/substitute.h>
#include <plait/plait.h>

#include "tests/random/operation.h"
#include "tests/support/random_tensor.h"

namespace plait::fuzz {
namespace {

using absl::Substitute;

// The interpreter takes them one at a time.
constexpr int64_t kMaxTerms = 300'000;
constexpr int64_t kMaxArrangedTerms = 2'000'000;

Value summed(const Tensor& tensor, std::string code) {
  return {.tensor = tensor, .code = std::move(code), .depends_on_order = is_inexact(tensor)};
}

// Stored, of the first operand's dtype, and now and then by columns.
Value weight(Call& call, Extents shape) {
  const DType dtype = call.tensor().dtype();
  require(dtype != boolean && count_of(shape) <= kMaxTerms);
  const bool transposed = shape.size() == 2 && call.random.one_in(2);
  if (transposed) std::swap(shape[0], shape[1]);
  const int seed = call.random.below(100);
  const Tensor stored = random_tensor(shape, dtype, seed).to(call.device);
  return {.tensor = transposed ? stored.t() : stored,
          .code = Substitute("random_tensor($0, $1, $2)$3", spell(shape), spell(dtype), seed,
                             transposed ? ".t()" : "")};
}

int64_t some_count(Call& call) { return call.random.pick({1, 2, 3, 5, 8, 17, 24, 35}) + call.nudge(); }

Value times_a_weight(Call& call) {
  require(call.rank() > 0);
  const int64_t count = some_count(call);
  require(call.count() * count <= kMaxTerms);
  if (call.rank() > 1 && call.random.one_in(3)) {
    const Value left = weight(call, {count, call.size(-2)});
    return summed(matmul(left.tensor, call.tensor()), Substitute("matmul($0, $1)", left.code, call.name()));
  }
  const Value matrix = weight(call, {count, call.shape().back()});
  const Value bias = weight(call, {count});
  return summed(linear(call.tensor(), matrix.tensor, bias.tensor),
                Substitute("linear($0, $1, $2)", call.name(), matrix.code, bias.code));
}

// Each axis is shared and kept, shared and summed over, or each operand's own.
Value paired(Call& call) {
  require(call.shape() == call.operands[1]->shape());
  require(call.tensor(0).dtype() == call.tensor(1).dtype() && call.tensor().dtype() != boolean);
  require(call.rank() <= 8);
  std::string left, right, result;
  int64_t terms = call.count();
  for (int axis = 0; axis < call.rank(); ++axis) {
    const int role = call.random.below(5);
    left.push_back(static_cast<char>('a' + axis));
    right.push_back(static_cast<char>((role < 2 ? 'A' : 'a') + axis));
    if (role < 3) result.insert(call.random.below(std::ssize(result) + 1), 1, left.back());
    if (role < 2) result.insert(call.random.below(std::ssize(result) + 1), 1, right.back());
    if (role < 2) terms *= call.shape()[axis];
    require(terms <= kMaxTerms);
  }
  const std::string equation = Substitute("$0,$1->$2", left, right, result);
  return summed(einsum(equation, {call.tensor(0), call.tensor(1)}),
                Substitute("einsum(\"$0\", {$1, $2})", equation, call.name(0), call.name(1)));
}

struct Sliding {
  Extents size, stride, padding, dilation;
};

Extents any_window_size(Call& call, int rank) {
  Extents size(rank);
  for (int64_t& extent : size) extent = call.random.pick({1, 2, 3, 3, 5});
  return size;
}

Sliding any_windows(Call& call, const Extents& sizes) {
  Sliding windows{.size = sizes};
  for (int axis = -static_cast<int>(sizes.size()); axis < 0; ++axis) {
    const int64_t size = sizes.end()[axis];
    const int64_t padding = windows.padding.emplace_back(call.random.below(size / 2 + 1));
    const int64_t dilation = windows.dilation.emplace_back(call.random.pick({1, 1, 2}));
    windows.stride.push_back(call.random.pick({1, 1, 2, 3}));
    require(call.size(axis) + 2 * padding > (size - 1) * dilation);
  }
  return windows;
}

std::string options_text(const Sliding& windows) {
  return Substitute(".stride = $0, .padding = $1, .dilation = $2", spell(windows.stride),
                    spell(windows.padding), spell(windows.dilation));
}

// Now and then with the padding that keeps the length.
Value convolution(Call& call, const Tensor& filters, const std::string& code, const Sliding& windows,
                  int64_t groups) {
  const size_t rank = windows.size.size();
  const bool is_same = call.random.one_in(5);
  const ConvOptions options{windows.stride, is_same ? ConvPadding(AutoPad::same) : windows.padding,
                            windows.dilation, groups};
  return summed(
      std::array{conv1d, conv2d, conv3d}[rank - 1](call.tensor(), filters, options),
      Substitute("conv$0d($1, $2, {.stride = $3, .padding = $4, .dilation = $5, .groups = $6})", rank,
                 call.name(), code, spell(windows.stride), is_same ? "AutoPad::same" : spell(windows.padding),
                 spell(windows.dilation), groups));
}

Value convolved_transposed(Call& call) {
  require(call.rank() >= 2 && call.rank() <= 5);
  const int rank = std::clamp(call.rank() - call.random.pick({1, 2, 2}), 1, 3);
  Sliding windows{.size = any_window_size(call, rank)};
  Extents extra;
  for (int axis = -rank; axis < 0; ++axis) {
    const int64_t size = windows.size.end()[axis];
    const int64_t stride = windows.stride.emplace_back(axis == -1 ? call.random.pick({1, 2, 2, 3, 6})
                                                                  : call.random.pick({1, 2}));
    const int64_t dilation = windows.dilation.emplace_back(call.random.pick({1, 1, 1, 2}));
    const int64_t padding = windows.padding.emplace_back(call.random.below(size + 1));
    extra.push_back(call.random.below(std::max(stride, dilation)));
    require(call.size(axis) > 0 &&
            (call.size(axis) - 1) * stride + (size - 1) * dilation + extra.back() >= 2 * padding);
  }
  const int64_t channels = call.size(-rank - 1);
  const int64_t wanted = call.random.pick({1, 1, 2, 3});
  const int64_t groups = channels % wanted == 0 ? wanted : 1;
  Extents shape = {channels, some_count(call)};
  shape.insert(shape.end(), windows.size.begin(), windows.size.end());
  require(call.count() * shape[1] * std::max(count_of(windows.size), count_of(windows.stride)) <=
          kMaxTerms / 3);
  const Value filters = weight(call, shape);
  const ConvTransposeOptions options{windows.stride, windows.padding, extra, windows.dilation, groups};
  return summed(std::array{conv_transpose1d, conv_transpose2d, conv_transpose3d}[rank - 1](
                    call.tensor(), filters.tensor, options),
                Substitute("conv_transpose$0d($1, $2, {.stride = $3, .padding = $4, .output_padding = $5, "
                           ".dilation = $6, .groups = $7})",
                           rank, call.name(), filters.code, spell(windows.stride), spell(windows.padding),
                           spell(extra), spell(windows.dilation), groups));
}

Value convolved(Call& call) {
  require(call.rank() >= 2 && call.rank() <= 5);
  const int rank = std::clamp(call.rank() - call.random.pick({1, 2, 2}), 1, 3);
  const Sliding windows = any_windows(call, any_window_size(call, rank));
  const int64_t channels = call.size(-rank - 1);
  const int64_t wanted = call.random.pick({1, 1, 2, 3});
  const int64_t groups = channels % wanted == 0 ? wanted : 1;
  Extents shape = {groups * some_count(call), channels / groups};
  shape.insert(shape.end(), windows.size.begin(), windows.size.end());
  require(call.count() * shape[0] / groups * count_of(windows.size) <= kMaxTerms);
  const Value filters = weight(call, shape);
  return convolution(call, filters.tensor, filters.code, windows, groups);
}

Value pooled(Call& call) {
  const int rank = call.random.pick({1, 2});
  require(call.rank() >= rank);
  const Sliding windows = any_windows(call, any_window_size(call, rank));
  require(call.count() * count_of(windows.size) <= kMaxTerms);
  const bool averages = call.random.one_in(2);
  const PoolOptions options{windows.stride, windows.padding, windows.dilation, call.random.one_in(3),
                            call.random.one_in(2)};
  const auto pool = averages ? (rank == 1 ? avg_pool1d : avg_pool2d) : (rank == 1 ? max_pool1d : max_pool2d);
  return {.tensor = pool(call.tensor(), windows.size, options),
          .code = Substitute("$0_pool$1d($2, $3, {$4, .ceil_mode = $5, .count_include_pad = $6})",
                             averages ? "avg" : "max", rank, call.name(), spell(windows.size),
                             options_text(windows), options.ceil_mode, options.count_include_pad),
          .depends_on_order = averages};
}

// Now and then. Gives their code.
std::string add_cap_and_window(Random& random, int64_t keys, AttentionOptions& options) {
  if (random.one_in(4)) options.softcap = 1.5;
  if (random.one_in(3)) options.window = random.between(1, keys + 1);
  return Substitute(".softcap = $0, .window = $1", options.softcap ? "1.5" : "none",
                    options.window ? std::to_string(*options.window) : "none");
}

// The first operand gives the queries and the values, and the second the keys.
Value attended(Call& call) {
  require(call.rank() >= 2 && call.shape() == call.operands[1]->shape());
  require(call.tensor(0).dtype() == call.tensor(1).dtype());
  const int64_t keys = call.size(-2);
  const int64_t queries = std::min(keys, some_count(call));
  require(call.count() * queries <= kMaxTerms / 3);
  AttentionOptions options{.causal = call.random.one_in(2)};
  std::string mask = "none";
  if (call.random.one_in(3)) {
    const DType dtype = call.random.pick({boolean, f32});
    options.mask = random_tensor({queries, keys}, dtype).to(call.device);
    mask = Substitute("random_tensor({$0, $1}, $2)", queries, keys, spell(dtype));
  }
  const std::string more = add_cap_and_window(call.random, keys, options);
  return summed(attention(call.tensor(0).narrow(-2, 0, queries), call.tensor(1), call.tensor(0), options),
                Substitute("attention($0.narrow(-2, 0, $2), $1, $0, {.causal = $3, .mask = $4, $5})",
                           call.name(0), call.name(1), queries, options.causal, mask, more));
}

// The step's equation has a letter for each axis of the two operands.
Value contracted(Call& call) {
  const std::string& equation = call.step.equation;
  const std::vector<std::string> letters = absl::StrSplit(equation, absl::ByAnyChar(",-"));
  std::map<char, int64_t> extents;
  int64_t terms = 1;
  for (size_t operand = 0; operand < call.operands.size(); ++operand) {
    const Extents shape = call.operands[operand]->shape();
    require(shape.size() == letters[operand].size());
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const auto [known, is_new] = extents.try_emplace(letters[operand][axis], shape[axis]);
      require(known->second == shape[axis]);
      if (is_new) terms *= shape[axis];
    }
  }
  require(terms <= kMaxArrangedTerms);
  return summed(einsum(equation, {call.tensor(0), call.tensor(1)}),
                Substitute("einsum(\"$0\", {$1, $2})", equation, call.name(0), call.name(1)));
}

// Of x[batch, channels, ...] and filters[outputs, channels / groups, ...].
Value filtered(Call& call) {
  const Extents filters = call.operands[1]->shape();
  const int rank = call.rank() - 2;
  require((rank == 1 || rank == 2) && std::ssize(filters) == call.rank() && count_of(filters) > 0);
  const int64_t groups = call.size(1) / filters[1];
  require(groups > 0 && groups * filters[1] == call.size(1) && filters[0] % groups == 0);
  require(call.count() * count_of(filters) / call.size(1) <= kMaxArrangedTerms);
  const Sliding windows = any_windows(call, {filters.begin() + 2, filters.end()});
  return convolution(call, call.tensor(1), call.name(1), windows, groups);
}

// Of q, k and v, each [batch, heads, positions, features], and perhaps a mask.
Value attended_by_heads(Call& call) {
  const Extents q = call.shape(), k = call.operands[1]->shape(), v = call.operands[2]->shape();
  require(q.size() == 4 && k.size() == 4 && v.size() == 4 && count_of(q) > 0 && count_of(k) > 0);
  require(q[0] == k[0] && q[1] % k[1] == 0 && q[3] == k[3] && std::equal(k.begin(), k.end() - 1, v.begin()));
  const Extents scores = {q[0], q[1], q[2], k[2]};
  require(count_of(scores) * (q[3] + v[3]) <= kMaxArrangedTerms / 2);
  AttentionOptions options{.causal = call.random.one_in(2)};
  if (call.random.one_in(2)) options.scale = 0.125;
  if (call.operands.size() > 3) {
    const Extents mask = call.operands[3]->shape();
    require(can_broadcast(mask, scores) && broadcast_shapes(mask, scores) == Shape(scores));
    options.mask = call.tensor(3);
  }
  const std::string more = add_cap_and_window(call.random, k[2], options);
  return summed(attention(call.tensor(0), call.tensor(1), call.tensor(2), options),
                Substitute("attention($0, $1, $2, {.causal = $3, .mask = $4, .scale = $5, $6})", call.name(0),
                           call.name(1), call.name(2), options.causal, options.mask ? call.name(3) : "none",
                           options.scale ? "0.125" : "none", more));
}

// Of the matrices a, b and c: f(a bᵀ) c, or a logsumexp of a bᵀ.
Value chained(Call& call) {
  const Extents a = call.shape(), b = call.operands[1]->shape(), c = call.operands[2]->shape();
  require(a.size() == 2 && b.size() == 2 && c.size() == 2 && a[1] == b[1] && b[0] == c[0]);
  require(a[0] * b[0] * (a[1] + c[1]) <= kMaxArrangedTerms);
  // A table that is rounded to a half is no chain's.
  const Tensor table = matmul(call.tensor(0).astype(f32), call.tensor(1).t());
  const std::string code = Substitute("matmul($0.astype(f32), $1.t())", call.name(0), call.name(1));
  if (call.random.one_in(4)) return summed(logsumexp(table, 1), Substitute("logsumexp($0, 1)", code));
  // A triangle of the table, which a kernel can tell from the positions.
  const int64_t first_row = call.random.below(300), first_column = call.random.below(300);
  const Tensor positions = arange(a[0] + b[0] + 300, i64, call.device);
  const Tensor rows = positions.narrow(0, first_row, a[0]).unsqueeze(1);
  const Tensor columns = positions.narrow(0, first_column, b[0]);
  const bool is_lower = call.random.one_in(2);
  return summed(matmul(where(is_lower ? columns <= rows : rows <= columns, table,
                             zeros({}, table.dtype(), call.device)),
                       call.tensor(2)),
                Substitute("matmul(where(arange($0).narrow(0, $1, $2).unsqueeze(1) $3 arange($0).narrow(0, "
                           "$4, $5), $6, zeros({}, $7)), $8)",
                           positions.size(0), first_row, a[0], is_lower ? ">=" : "<=", first_column, b[0],
                           code, spell(table.dtype()), call.name(2)));
}

}  // namespace

std::span<const Operation> arranged_contractions() {
  static const std::vector<Operation> table = {
      {"contract", Arity::arranged, 1, contracted},
      {"filter", Arity::arranged, 1, filtered},
      {"attend by heads", Arity::arranged, 1, attended_by_heads},
      {"chain products", Arity::arranged, 1, chained},
  };
  return table;
}

std::span<const Operation> contractions() {
  static const std::vector<Operation> table = {
      {"multiply by a weight", Arity::one, 4, times_a_weight},
      {"einsum", Arity::two_alike, 3, paired},
      {"convolve", Arity::one, 4, convolved},
      {"convolve, transposed", Arity::one, 2, convolved_transposed},
      {"pool", Arity::one, 1, pooled},
      {"attend", Arity::two_alike, 3, attended},
  };
  return table;
}

}  // namespace plait::fuzz
