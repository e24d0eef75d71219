#include "passes/strategies/attention/tensor_cores.h"

#include <utility>

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_cat.h>

#include "passes/strategies/attention/weighting.h"
#include "passes/strategies/tensor_cores/warp_tiles.h"

namespace plait::passes {
namespace {

using Id = Nest::ValueId;

// A dot's depth is staged whole up to this, and else in steps.
constexpr int kMaxDepth = 256;
constexpr int kDepthStep = 64;
constexpr int kKeysOfSteps = 32;
constexpr int kFewQueries = kTensorWarps * kWarpGrain;
// A wider result is shared among blocks, each of which computes the scores again.
constexpr int kMaxWidth = 128;
// For a thread's scores and sums.
constexpr int kMaxHeldRegisters = 160;
// Two parts of bf16 keep 16 bits of a weight. With so many keys, that is within the error bound of the sum.
constexpr int64_t kMinSoftmaxKeys = 32;
constexpr int64_t kMinChainKeys = 512;
// Staging a key takes about as long as its work for so many queries.
constexpr double kQueriesPerStaging = 32;

// What the tensor cores take.
struct Elements {
  std::vector<TensorCores> dots;
  TensorCores mix = {};  // of the weights and the values
  DType staged_values = DType::f32;
};

// It has the range of f32, and 21 of its bits.
constexpr TensorCores kSplitTf32 = {DType::f32, DType::f32, true};

// Nothing, if it is too long to be staged whole.
std::optional<int> padded_depth(const Nest& nest, VariableSet depth, ir::SizeOracle& sizes) {
  const Expr count = iterations_of(nest, depth);
  const int64_t padded = (sizes.sample(count) + kWarpGrain - 1) / kWarpGrain * kWarpGrain;
  if (padded == 0 || padded > kMaxDepth || !sizes.assume_nonnegative(padded - count)) return std::nullopt;
  return padded;
}

// Attention's gradient takes exp(score - logsumexp), where each is from a kernel of its own. If a large score
// differed between them in its last bits, its weight would be far off. So such a dot alone decides whether
// its kernel uses tensor cores.
bool must_match_other_kernels(const Attention& found, const Attention::Dot& dot) {
  if (found.combiner != ir::Combiner::dot) return found.combiner == ir::Combiner::logsumexp;
  for (Id id = dot.value; id < found.value; ++id) {
    if (found.nest.values[id].op == ir::Op::exp && needed_by(found.nest, {&id, 1})[dot.value]) return true;
  }
  return false;
}

// The weights are f32. Only fast math may round them, so otherwise they go in two parts. Gives whether tensor
// cores suit these values.
bool find_mix(Elements& elements, const Attention& found, Id values, const TensorElements& narrow,
              const Request& request) {
  const bool is_softmax = found.combiner == ir::Combiner::softmax_dot;
  for (const DType half : {DType::f16, DType::bf16}) {
    if (narrow.fits(values, half)) elements.staged_values = half;
  }
  const DType staged = elements.staged_values;
  if (request.options.fast_products) {
    // Only a softmax's weights are sure not to overflow f16.
    const DType dtype = staged == DType::f16 && !is_softmax ? DType::f32 : staged;
    elements.mix = {dtype, dtype};
    return true;
  }
  const bool has_many_keys = request.sizes.assume_nonnegative(found.nest.extents[found.keys] -
                                                              (is_softmax ? kMinSoftmaxKeys : kMinChainKeys));
  // Parts of f16 would lose a small weight altogether.
  elements.mix = staged == DType::bf16 && has_many_keys ? TensorCores{staged, staged, true} : kSplitTf32;
  // A sum of whole numbers is expected to be exact.
  return staged != DType::f32 && has_many_keys && (is_softmax || !narrow.is_whole(values));
}

std::optional<Elements> find_elements(const Attention& found, const Request& request) {
  if (!request.target.has_tensor_cores || found.nest.values[found.value].dtype != DType::f32)
    return std::nullopt;
  const TensorElements narrow(found.nest, request.options.fast_products);
  Elements elements;
  bool is_needed = false;
  bool all_suit = true;
  for (const Attention::Dot& dot : found.dots) {
    const std::optional<TensorCores> cores = narrow.for_operands(dot.query, dot.key);
    const bool decides = must_match_other_kernels(found, dot);
    if (decides && !cores) return std::nullopt;
    is_needed |= decides;
    all_suit &= cores.has_value();
    elements.dots.push_back(cores.value_or(kSplitTf32));
  }
  if (found.values) all_suit &= find_mix(elements, found, *found.values, narrow, request);
  return is_needed || all_suit ? std::optional(elements) : std::nullopt;
}

// Each operand becomes a cast of its elements.
Nest with_narrow_operands(const Nest& nest, const Attention& found, const Elements& elements,
                          ir::SizeOracle& sizes) {
  absl::flat_hash_map<std::pair<Id, Id>, DType> dtypes;  // by reduction and operand
  for (size_t k = 0; k < found.dots.size(); ++k) {
    const Attention::Dot& dot = found.dots[k];
    dtypes[{dot.value, dot.query}] = dtypes[{dot.value, dot.key}] = elements.dots[k].left;
  }
  if (found.values) dtypes[{found.value, *found.values}] = elements.staged_values;
  return rewrite(
      nest, nest.extents, same_variables(nest), sizes, [&](NestBuilder& builder, Id id, Nest::Value value) {
        for (size_t k = 0; k < value.operands.size(); ++k) {
          if (const auto dtype = dtypes.find({id, nest.values[id].operands[k]}); dtype != dtypes.end())
            value.operands[k] = builder.compute(ir::Op::cast, DType::f32,
                                                {narrowed(builder, value.operands[k], dtype->second)});
        }
        return builder.add(std::move(value));
      });
}

class TensorCoreAttention {
 public:
  TensorCoreAttention(const Weighting& weighting, Elements elements, const Request& request)
      : weighting_(weighting),
        parts_(weighting.attention),
        elements_(std::move(elements)),
        target_(request.target),
        tiles_(parts_.nest, kTensorWarps, request.sizes),
        queries_{VariableSet::of(parts_.queries.value())},
        keys_{VariableSet::of(parts_.keys)},
        width_{parts_.width} {
    for (size_t k = 0; k < parts_.dots.size(); ++k) {
      const Attention::Dot& dot = parts_.dots[k];
      const TensorCores& cores = elements_.dots[k];
      const std::optional<int> depth = padded_depth(parts_.nest, dot.depth, request.sizes);
      is_staged_whole_ &= depth.has_value();
      dots_.push_back({{.dot = dot.value,
                        .left = elements_under(parts_.nest, dot.query, cores.left),
                        .right = elements_under(parts_.nest, dot.key, cores.right),
                        .tensor_cores = cores},
                       {dot.depth, depth.value_or(kDepthStep)}});
      if (!tiles_.is_copied(dots_.back().mma.right, keys_.loops, dot.depth)) buffers_ = 1;
    }
    if (!parts_.values) return;
    values_ = elements_under(parts_.nest, *parts_.values, elements_.staged_values);
    if (!tiles_.is_copied(*values_, width_.loops, keys_.loops)) buffers_ = 1;
    const double width = tiles_.estimates().iterations(width_.loops);
    width_.tile = kWarpGrain * static_cast<int>(std::max(
                                   1.0, std::ceil(width / std::ceil(width / kMaxWidth) / kWarpGrain)));
  }

  void add_to(NestPlan& plan) && {
    if (!is_staged_whole_ || !choose_tiles()) take_depths_in_steps();
    tree::Body once;
    tree::Body staged;
    tree::Body scores;
    for (const auto& [mma, depth] : dots_) {
      const tree::Stage left = tiles_.stage_operand(mma.left, queries_, depth);
      const tree::Stage right = tiles_.stage_operand(mma.right, keys_, depth);
      tree::Body product = tiles_.multiply(mma, queries_, keys_);
      if (is_staged_whole_) {
        once.emplace_back(left);
        staged.emplace_back(right);
      } else {
        product =
            inside({depth.over_tiles(tree::Loop::Kind::tiles)}, tree::Body{left, right} + std::move(product));
      }
      scores.emplace_back(
          tree::Stage{mma.dot, tiles_.add_registers(DType::f32, queries_, keys_), true, std::move(product)});
    }
    ir::Schedule& schedule = tiles_.schedule();
    const tree::Loop rows = tiles_.own_rows(queries_);
    const tree::Loop keys = tiles_.own_columns(keys_);
    const int row = schedule.add_buffer(
        {ir::Space::local, DType::f32, {{keys_.loops, keys.unrolled_steps * keys.lanes}}});
    tree::Body weights =
        inside({rows}, weighting_.take_in_block(row, keys, keys, tiles_.own_columns(width_)));
    std::optional<int> weighted;
    std::vector<tree::Loop> results = {rows};
    if (values_) {
      staged.emplace_back(tiles_.stage_operand(*values_, width_, keys_));
      weights = {tree::Stage{weighting_.weights, tiles_.add_registers(DType::f32, queries_, keys_, true),
                             false, std::move(weights)}};
      const tree::Mma mix{
          .dot = parts_.value, .left = weighting_.weights, .right = *values_, .tensor_cores = elements_.mix};
      weights = std::move(weights) + tiles_.multiply(mix, queries_, width_);
      weighted = tiles_.add_registers(DType::f32, queries_, width_);
      results.push_back(tiles_.own_columns(width_));
    }

    std::vector<tree::Loop> over_keys;
    for (const int variable : parts_.around_keys)
      over_keys.push_back({.variables = VariableSet::of(variable)});
    tree::Loop visible = parts_.visible_keys(keys_.tile, keys_.tile);
    visible.buffers = buffers_;
    tree::Body block = std::move(once) + inside({std::move(visible)},
                                                std::move(staged) + std::move(scores) + std::move(weights));
    const tree::Body sums =
        weighting_.accumulate({ir::Space::local, DType::f32, {{queries_.loops, rows.unrolled_steps}}},
                              weighted, schedule, inside(std::move(over_keys), std::move(block)));
    schedule.body = for_each_block(parts_.batch, queries_, width_,
                                   sums + inside(std::move(results), {all_stores(parts_.nest)}));
    plan.add(std::move(schedule),
             absl::StrCat(parts_.in_words(), " on tensor cores, ", in_words(elements_.dots.front()),
                          ", in tiles of ", queries_.tile, " queries and ", keys_.tile, " keys",
                          weighting_.statistics ? ", with a running softmax" : "",
                          values_ && elements_.mix.splits ? ", with each weight in two parts" : ""));
  }

 private:
  struct Dot {
    tree::Mma mma;
    TiledLoops depth;
  };

  // The tile of keys orders the sums, so it follows from the shapes alone. Gives whether any tiles fit.
  bool choose_tiles() {
    for (const auto& [queries, keys] : {std::pair(2 * kFewQueries, 64),
                                        {2 * kFewQueries, 32},
                                        {kFewQueries, 64},
                                        {kFewQueries, 32},
                                        {kFewQueries, 16}}) {
      queries_.tile = queries;
      keys_.tile = keys;
      if (held_registers() > kMaxHeldRegisters || shared_bytes() > ir::kMaxSharedBytesFromSm80) continue;
      const double with_many = time();
      queries_.tile = kFewQueries;
      if (with_many < time()) queries_.tile = queries;
      return true;
    }
    return false;
  }

  // This fits any depth, and gives the scores the same bits. It stages the queries again for each tile of
  // keys.
  void take_depths_in_steps() {
    is_staged_whole_ = false;
    buffers_ = 1;
    queries_.tile = kFewQueries;
    keys_.tile = kKeysOfSteps;
    for (Dot& dot : dots_) dot.depth.tile = kDepthStep;
  }

  int held_registers() const {
    return queries_.tile * (static_cast<int>(dots_.size()) * keys_.tile + (values_ ? width_.tile : 0)) /
           kTensorThreads;
  }

  int64_t shared_bytes() const {
    int64_t bytes = values_ ? buffers_ * tiles_.shared_bytes(*values_, width_, keys_) : 0;
    for (const auto& [mma, depth] : dots_)
      bytes += tiles_.shared_bytes(mma.left, queries_, depth) +
               buffers_ * tiles_.shared_bytes(mma.right, keys_, depth);
    return bytes;
  }

  double time() const {
    const double blocks = tiles_.estimates().iterations(parts_.batch) * tiles_.count_tiles(queries_) *
                          tiles_.count_tiles(width_);
    return rounds_of_blocks(
               target_, {kTensorThreads, held_registers() + kTensorSpareRegisters, shared_bytes()}, blocks) *
           (queries_.tile + kQueriesPerStaging);
  }

  const Weighting& weighting_;
  const Attention& parts_;
  Elements elements_;
  const ir::Target& target_;
  WarpTiles tiles_;
  TiledLoops queries_;
  TiledLoops keys_;
  TiledLoops width_;
  std::vector<Dot> dots_;
  std::optional<Id> values_;
  // What cannot be copied asynchronously would wait in registers, and there are none to spare.
  int buffers_ = 2;
  bool is_staged_whole_ = true;
};

}  // namespace

bool add_tensor_core_attention(NestPlan& plan, const Nest& nest, const Attention& attention,
                               const Request& request) {
  std::optional<Elements> elements = find_elements(attention, request);
  if (!elements) return false;
  std::optional<Attention> narrow =
      find_attention(with_narrow_operands(nest, attention, *elements, request.sizes), request.sizes);
  if (!narrow) return false;
  const Weighting weighting = spell_out_weights(*std::move(narrow), request.target, request.sizes);
  TensorCoreAttention(weighting, *std::move(elements), request).add_to(plan);
  return true;
}

}  // namespace plait::passes
