#include "frontend/engine/recipes.h"

#include <algorithm>
#include <bit>
#include <span>
#include <utility>

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>
#include <plait/binding.h>
#include <plait/creation.h>

#include "frontend/engine/strides.h"
#include "frontend/ops/promotion.h"
#include "frontend/record.h"
#include "frontend/tracing.h"

namespace plait::detail {
namespace {

constexpr int kMaxRecipeOps = 256;
// A recipe may keep this many bytes alive, plus half the size of its value.
constexpr int64_t kRecipeAllowance = int64_t{1} << 14;

// A list of numbers from a language binding gets a recipe only up to this length, because its f64 copy takes
// twice the memory of the value.
constexpr size_t kMaxKeptNumbers = size_t{1} << 17;

using Operands = absl::InlinedVector<Node*, 4>;
using Widened = absl::flat_hash_map<const Node*, Tensor>;

// Returns null if the node has no recipe.
const Recipe* recipe_of(const Node& materialized) {
  const Extras* extras = materialized.owner().extras.get();
  return extras != nullptr && extras->recipe.wide.defined() ? &extras->recipe : nullptr;
}

// Returns the bytes that a recipe is charged for keeping this node alive. Ordinary data counts in full, so an
// f32 program that computes on data keeps few recipes. An f64 node, or one with a recipe of its own, counts
// one byte an element, so that it may be as large as the value.
int64_t cost_of_keeping(const Node& materialized) {
  const auto bytes = static_cast<int64_t>(materialized.owner().buffer->size());
  return part_dtype(materialized.dtype) == f64 || recipe_of(materialized) != nullptr
             ? bytes / materialized.element_size()
             : bytes;
}

// Returns the f64 version of a pending default float. Its float operands must already be f64.
Tensor widened(const Node& node, std::span<Node* const> operands) {
  const DType wide = is_complex(node.dtype) ? c128 : f64;
  if (node.op == ir::Op::cast && operands.front()->dtype == wide)
    return TensorAccess::handle_to(operands.front());
  return make_like(node, wide, operands);
}

// Whether the node rounds to whole numbers, and its f64 version must arrive at the same ones as f32 does: see
// note_integers_of. The node must be claimed or materialized.
bool must_round_as_f32(const Node& node, bool is_materialized) {
  using enum ir::Op;
  constexpr std::array kRoundingOps = {floor, ceil, round, trunc, floor_div, mod};
  if (node.form != Form::elementwise || std::ranges::count(kRoundingOps, node.op) == 0) return false;
  if (is_materialized) return node.op != mod && node.gave_integers.load(std::memory_order_relaxed);
  return node.operands.front()->gave_integers.load(std::memory_order_relaxed);
}

Tensor apply_like(const Node& model, ir::Op op, DType dtype, std::span<Node* const> operands) {
  Tensor result = make_like(model, dtype, operands);
  TensorAccess::node(result)->op = op;
  return result;
}

// Returns the f64 version of a node that must round as f32 does. If the node is materialized, `whole` is the
// node itself. Otherwise it is null, and the whole numbers are computed from the f32 operands in `narrow`.
Tensor widened_with_f32_rounding(const Node& node, Node* whole, std::span<Node* const> narrow,
                                 std::span<Node* const> wide) {
  const bool is_remainder = node.op == ir::Op::mod;
  Tensor rounded;
  if (whole == nullptr) rounded = apply_like(node, is_remainder ? ir::Op::floor_div : node.op, f32, narrow);
  Tensor count =
      apply_like(node, ir::Op::cast, f64, std::array{whole != nullptr ? whole : TensorAccess::node(rounded)});
  if (!is_remainder) return count;
  const Tensor taken = apply_like(node, ir::Op::mul, f64, std::array{TensorAccess::node(count), wide[1]});
  return apply_like(node, ir::Op::sub, f64, std::array{wide[0], TensorAccess::node(taken)});
}

void widen_pending(const GraphWalk& walk, Widened& wide) {
  for (const GraphWalk::Entry& entry : walk.entries()) {
    if (entry.is_input) continue;
    Operands operands;
    for (Node* operand : entry.node->operands)
      operands.push_back(operand->is_default_float ? TensorAccess::node(wide.at(operand)) : operand);
    const Node& node = *entry.node;
    wide[&node] = must_round_as_f32(node, false)
                      ? widened_with_f32_rounding(node, nullptr, node.operands, operands)
                      : widened(node, operands);
  }
}

// Materializes the recipe too. The program materialized the value so as to compute it only once, and should
// not pay for its recipe at each use.
Tensor materialized_recipe(const Call& call, const Node& materialized, const Recipe& recipe) {
  if (recipe.ops > 1) recipe.wide.eval(call.caller);
  return laid_out_like(materialized, recipe.wide.to(materialized.device, call.caller));
}

}  // namespace

Tensor defaulted(Tensor fresh, Caller where) {
  Node& node = *TensorAccess::node(fresh);
  if (part_dtype(node.dtype) == f32 && node.numel != 0) {
    node.is_default_float = true;
    node.defaulted_at = where;
  }
  return fresh;
}

bool may_stand_for_default_float(const Tensor& x) {
  return x.is_traced() && part_dtype(x.dtype()) == f32 && Trace::current() != nullptr &&
         Trace::current()->kind() != Trace::Kind::function;
}

Tensor asked_for(Tensor fresh, Caller where) {
  const bool may_be_replayed = may_stand_for_default_float(fresh);
  if (!is_default_float(fresh) && !may_be_replayed) return fresh;
  if (!TensorAccess::node(fresh)->has_only_one_handle()) {
    Tensor whole = record_whole_view(fresh, where);
    TensorAccess::swap(fresh, whole);
  }
  TensorAccess::node(fresh)->is_default_float = false;
  if (may_be_replayed) TensorAccess::node(fresh)->defaulted_at = where;
  return fresh;
}

void note_integers_of(const Tensor& x) {
  Node* const root = TensorAccess::node(x);
  ScopedGraphWalk walk;
  walk.start({&root, 1}, [](const Node& node) {
    return !node.is_default_float || node.gave_integers.load(std::memory_order_relaxed);
  });
  for (const GraphWalk::Entry& entry : walk.entries()) {
    if (entry.node->is_default_float) entry.node->gave_integers.store(true, std::memory_order_relaxed);
  }
}

std::optional<Tensor> recomputed_in_f64(const Call& call, const Tensor& x) {
  Node* const root = TensorAccess::node(x);
  Widened wide;
  Tensors materialized;
  // Using a materialized node's recipe may evaluate, which is not allowed during a walk. So this alternates
  // between walking and using recipes, until a walk finds no new materialized node: another thread may
  // materialize more in between.
  for (size_t taken = 0;;) {
    for (; taken < materialized.size(); ++taken) {
      Node& node = *TensorAccess::node(materialized[taken]);
      if (must_round_as_f32(node, true)) {
        wide[&node] = widened_with_f32_rounding(node, &node, {}, {});
        continue;
      }
      const Recipe* recipe = recipe_of(node);
      if (recipe == nullptr) return std::nullopt;
      wide[&node] = materialized_recipe(call, node, *recipe);
    }
    ScopedGraphWalk walk;
    walk.start({&root, 1}, [](const Node& node) { return !node.is_default_float; });
    const bool is_pending = !walk.entries().back().is_input;
    if (is_pending && root->extras != nullptr && root->extras->recipe.wide.defined())
      return root->extras->recipe.wide;
    for (const GraphWalk::Entry& entry : walk.entries()) {
      if (entry.is_input && entry.node->is_default_float && !wide.contains(entry.node))
        materialized.push_back(TensorAccess::handle_to(entry.node));
    }
    if (taken < materialized.size()) continue;

    widen_pending(walk, wide);
    // Cache the result, so that a loop which uses x at each step shares one f64 graph.
    if (is_pending && root->layout == nullptr) root->own_extras().recipe.wide = wide.at(root);
    return wide.at(root);
  }
}

void copy_recipe(const Tensor& source, const Tensor& fresh) {
  Node* const root = TensorAccess::node(source);
  if (!root->is_default_float) return;
  RecipeBook book;
  ScopedGraphWalk walk;
  walk.start({&root, 1});
  book.write(walk, walk.roots().front());
  Node& node = *TensorAccess::node(fresh);
  node.is_default_float = true;
  node.follows_a_comparison = root->follows_a_comparison;
  node.defaulted_at = root->defaulted_at;
  if (Recipe recipe = book.take(walk.roots().front()); recipe.wide.defined())
    node.own_extras().recipe = std::move(recipe);
}

bool has_default_float(const Tensor& x) { return x.defined() && is_default_float(x); }

Tensor from_plain_floats(std::span<const double> numbers, const Shape& shape, Caller caller) {
  if (default_float() == f64) return from_bytes(std::as_bytes(numbers), shape, f64, caller);
  std::vector<uint32_t> rounded;
  rounded.reserve(numbers.size());
  bool are_exact = true;
  for (const double number : numbers) {
    const ir::Literal exact{ir::DType::f64, std::bit_cast<uint64_t>(number)};
    if (overflows_f32(exact)) refuse_f32_overflow({"asarray", caller}, exact);
    const ir::Literal near = ir::Literal::from_double(number, ir::DType::f32);
    are_exact = are_exact && (numbers.size() <= kMaxKeptNumbers || near.cast(ir::DType::f64) == exact);
    rounded.push_back(static_cast<uint32_t>(near.bits));
  }
  Tensor result = from_bytes(std::as_bytes(std::span(rounded)), shape, f32, caller);
  if (numbers.size() > kMaxKeptNumbers) return are_exact ? result : defaulted(std::move(result), caller);
  if (numbers.empty()) return result;
  TensorAccess::node(result)->own_extras().recipe = {
      .wide = from_bytes(std::as_bytes(numbers), shape, f64, caller), .kept_bytes = std::ssize(numbers)};
  return defaulted(std::move(result), caller);
}

void RecipeBook::write(const GraphWalk& walk, uint32_t place) {
  slots_.resize(walk.entries().size());
  std::optional<Recipe> recipe = measure(walk, place);
  if (!recipe) return;
  std::ranges::sort(needs_, {}, &Need::place);  // so that operands come first
  for (const Need& need : needs_) {
    Tensor& made = slots_[need.place].copies[need.is_wide];
    const bool is_shared = walk.entries()[need.place].is_input && !need.is_wide;
    if (!is_shared && !made.defined()) made = copy(walk, need);
  }
  recipe->wide = slots_[place].copies[true];
  slots_[place].recipe = *std::move(recipe);
}

Recipe RecipeBook::take(uint32_t place) {
  return slots_.empty() ? Recipe() : std::move(slots_[place].recipe);
}

void RecipeBook::clear() { slots_.clear(); }

std::optional<Recipe> RecipeBook::measure(const GraphWalk& walk, uint32_t result) {
  const auto add_need = [&](uint32_t place, bool is_wide) {
    const GraphWalk::Entry& entry = walk.entries()[place];
    is_wide = is_wide && entry.node->is_default_float;
    if (std::exchange(slots_[place].needed_by[is_wide], result + 1) != result + 1)
      needs_.push_back({place, is_wide, is_wide && must_round_as_f32(*entry.node, entry.is_input)});
  };
  const auto allowed = kRecipeAllowance + static_cast<int64_t>(walk.entries()[result].node->nbytes() / 2);
  Recipe cost;
  needs_.clear();
  add_need(result, true);
  for (size_t next = 0; next < needs_.size(); ++next) {  // NOLINT(modernize-loop-convert): the list grows
    const Need need = needs_[next];
    const GraphWalk::Entry& entry = walk.entries()[need.place];
    const Node& node = *entry.node;
    const Recipe* recipe = entry.is_input ? recipe_of(node) : nullptr;
    if (entry.is_input) {
      const bool needs_recipe = need.is_wide && !need.rounds_as_f32;
      if (needs_recipe && (recipe == nullptr || recipe->wide.device() != node.device)) return std::nullopt;
      // A recipe must not read borrowed memory, since its owner may change it once the result is
      // materialized.
      if (node.owner().buffer->origin() == runtime::Buffer::Origin::borrowed) return std::nullopt;
      if (!needs_recipe) cost.kept_bytes += cost_of_keeping(node);
    }
    cost.ops += recipe != nullptr ? recipe->ops : int{!entry.is_input};
    if (recipe != nullptr) cost.kept_bytes += recipe->kept_bytes;
    if (cost.ops > kMaxRecipeOps || cost.kept_bytes > allowed) return std::nullopt;
    for (const uint32_t operand : walk.operands(entry)) {
      add_need(operand, need.is_wide);
      if (need.rounds_as_f32) add_need(operand, false);
    }
  }
  return cost;
}

Tensor RecipeBook::copy(const GraphWalk& walk, const Need& need) const {
  const GraphWalk::Entry& entry = walk.entries()[need.place];
  const Node& node = *entry.node;
  if (entry.is_input) {
    return need.rounds_as_f32 ? widened_with_f32_rounding(node, entry.node, {}, {})
                              : laid_out_like(node, recipe_of(node)->wide);
  }
  Operands operands, narrow;
  for (const uint32_t operand : walk.operands(entry)) {
    operands.push_back(copy_at(walk, operand, need.is_wide));
    if (need.rounds_as_f32) narrow.push_back(copy_at(walk, operand, false));
  }
  if (need.rounds_as_f32) return widened_with_f32_rounding(node, nullptr, narrow, operands);
  return need.is_wide ? widened(node, operands) : make_like(node, node.dtype, operands);
}

Node* RecipeBook::copy_at(const GraphWalk& walk, uint32_t place, bool is_wide) const {
  const GraphWalk::Entry& entry = walk.entries()[place];
  is_wide = is_wide && entry.node->is_default_float;
  return entry.is_input && !is_wide ? entry.node : TensorAccess::node(slots_[place].copies[is_wide]);
}

}  // namespace plait::detail
