#include "frontend/engine/evaluate.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "frontend/engine/devices.h"
#include "frontend/engine/donation.h"
#include "frontend/engine/encoding.h"
#include "frontend/engine/graph_walk.h"
#include "frontend/engine/index_checks.h"
#include "frontend/engine/laziness/policy.h"
#include "frontend/engine/piece_runner.h"
#include "frontend/engine/plans.h"
#include "frontend/engine/recipes.h"
#include "frontend/engine/strides.h"
#include "ir/float_environment.h"
#include "runtime/per_thread.h"

namespace plait::detail {
namespace {

using laziness::Occasion, laziness::Purpose;

// Up to this many elements, copying a materialized view one element at a time costs far less than compiling a
// kernel for it.
constexpr int64_t kMostGatheredOnHost = int64_t{1} << 12;

// A node that is being materialized. The evaluation keeps its claim and a reference to it until the end.
struct Result {
  uint32_t place;
  Node* node;
  runtime::BufferRef buffer;
  // The node's new extras. Publishing swaps them with the old ones, which are then freed after the claims
  // end.
  std::unique_ptr<Extras> extras;
  bool is_published = false;
};

// The scratch data of an evaluation. Each thread reuses one, so that a warm evaluation allocates only its
// results.
struct Workspace {
  GraphWalk walk;
  laziness::Partition partition;
  PieceRunner piece_runner;
  laziness::OutputSelection selection;
  RecipeBook recipes;
  DonatedInputs donated_inputs;
  Encoding encoding;
  std::vector<ir::Output> outputs;
  std::vector<std::byte*> output_addresses;
  std::vector<runtime::BufferRef> input_buffers;
  std::vector<Result> results;
  std::vector<int64_t> sizes;
  // Whether the last large walk had a loop. The next is then searched before it is encoded, which saves
  // encoding a graph that has no plan, and gives the same result.
  bool expects_a_loop = false;
};

struct IdleWorkspace {
  // The workspace of a larger graph is not kept.
  static constexpr size_t kMaxNodes = size_t{1} << 14;
  std::unique_ptr<Workspace> workspace;
};

// One evaluation. It takes the workspace away from the thread while it runs, because freeing a buffer can
// call a user's deleter, which may start a nested evaluation.
class Evaluation {
 public:
  explicit Evaluation(Device device)
      : settings_(runtime::settings()),
        backend_(backend_of(device)),
        idle_(runtime::PerThread<IdleWorkspace>::get().workspace),
        work_(idle_ != nullptr ? std::move(idle_) : std::make_unique<Workspace>()) {}
  Evaluation(const Evaluation&) = delete;
  Evaluation& operator=(const Evaluation&) = delete;

  ~Evaluation() {
    finish();
    if (node_count_ <= IdleWorkspace::kMaxNodes) idle_ = std::move(work_);
  }

  void materialize(std::span<Node* const> nodes) {
    start_walk(nodes);
    materialize_walked(nodes, Purpose::materialize);
  }

  void materialize_early(Node& node, DecidePurpose decide) {
    Node* root = &node;
    start_walk({&root, 1});
    const std::optional<Purpose> purpose = decide(work_->walk);
    if (!purpose) return;
    if (root != &node.owner()) {
      root = &node.owner();
      finish();
      start_walk({&root, 1});
    }
    materialize_walked({&root, 1}, *purpose);
  }

  void materialize_pieces(std::span<Node* const> nodes, InspectPartition inspect) {
    start_walk(nodes);
    const bool has_pieces = work_->partition.divide(work_->walk, Occasion::backlog);
    inspect(work_->walk, work_->partition);
    if (has_pieces) run_pieces();
  }

  // Computes the node into the destination, and returns its faults. If the node is pending and the
  // destination overlaps one of its inputs, this computes nothing and returns nullopt.
  std::optional<runtime::FaultsRef> try_read(Node& node, std::span<std::byte> destination) {
    // Only a CPU kernel can write directly to the destination. A GPU needs a staging buffer.
    const bool on_host = node.device == cpu;
    bool overlaps = false;
    const std::optional<uint32_t> place = prepare_read(node, [&](uint32_t root) {
      overlaps = on_host && reads_from(destination);
      if (!work_->selection.is_output(root))
        work_->outputs.push_back({static_cast<ir::NodeId>(root), on_host ? 1 : ir::kBufferAlignment});
      return !overlaps || node.is_materialized();
    });
    if (!place) return std::nullopt;
    if (work_->selection.is_output(*place)) {
      run();
      backend_.copy_to_host(destination, node.address());
    } else if (on_host && !overlaps) {
      run(destination.data());
    } else {
      const runtime::BufferRef staging = backend_.allocate(destination.size());
      run(staging->mutable_data());
      backend_.copy_to_host(destination, staging->data());
    }
    return faults_at(*place);
  }

  // The same for a strided destination, on a CPU only. If the destination may overlap an input, this computes
  // nothing and returns false.
  bool try_read(Node& node, std::byte* first, const Strides& strides) {
    const Reach reach = reach_of(node.shape, strides, node.element_size()).value();
    const std::optional<uint32_t> place = prepare_read(node, [&](uint32_t root) {
      work_->outputs.push_back({static_cast<ir::NodeId>(root), 1, {strides.begin(), strides.end()}});
      return !reads_from({first + reach.begin, first + reach.end});
    });
    if (!place) return false;
    run(first);
    throw_if_failed(faults_at(*place));
    return true;
  }

  Forecast forecast(std::span<Node* const> nodes, const ir::Target& target) {
    start_walk(nodes);
    work_->selection.select(work_->walk, Purpose::materialize);
    find_recipes_and_donations(DonatedInputs::Results::outputs);
    const GraphWalk& walk = work_->walk;
    std::vector<ir::Output>& outputs = work_->outputs;
    for (uint32_t place = 0; place < walk.entries().size(); ++place) {
      if (work_->selection.is_output(place) || std::ranges::count(walk.roots(), place) > 0) {
        outputs.push_back({static_cast<ir::NodeId>(place)});
      }
    }
    encode(walk, work_->selection, work_->donated_inputs, outputs, target, work_->encoding);
    Forecast result;
    ir::Program& program = result.program;
    program.origins = source_lines(walk);
    for (uint32_t place = 0; place < walk.entries().size(); ++place) {
      result.motives.push_back(describe(work_->selection.motive(place)));
      if (!walk.entries()[place].is_input) continue;
      result.inputs.push_back(TensorAccess::handle_to(walk.entries()[place].node));
    }
    for (const ir::NodeId root : walk.roots())
      result.wanted.push_back(
          static_cast<int>(std::ranges::find(outputs, root, &ir::Output::node) - outputs.begin()));
    work_->walk.finish();
    const Encoding& encoding = work_->encoding;
    program.graph =
        decode(encoding.structure, std::vector<ir::Expr>(encoding.slots.begin(), encoding.slots.end()));
    program.inputs.resize(program.graph.input_count);
    for (const ir::Node& node : program.graph.nodes) {
      if (node.op == ir::Op::scalar)
        program.scalars.push_back({node.dtype, encoding.scalars[program.scalars.size()]});
    }
    return result;
  }

 private:
  static bool has_last_good(const Node& node) {
    return node.extras != nullptr && node.extras->last_good.defined();
  }

  static void drop_operands(Node& node) {
    for (Node* operand : node.operands) release(operand, Reference::edge);
    node.operands.clear();
  }

  void start_walk(std::span<Node* const> roots) {
    work_->walk.start(roots);
    work_->walk.add_sibling_results();
    node_count_ = std::max(node_count_, work_->walk.entries().size());
  }

  // Ends the walk. Its claims are released before anything is freed, since a nested evaluation may need the
  // same nodes.
  void finish() noexcept {
    work_->walk.finish();
    forget_results();
    work_->piece_runner.clear();
    work_->input_buffers.clear();
    work_->output_addresses.clear();
    checks_ = {};
    faults_.clear();
  }

  void forget_results() noexcept {
    for (const Result& result : work_->results) {
      if (result.is_published) drop_operands(*result.node);
      release(result.node, Reference::edge);
    }
    work_->results.clear();
    work_->recipes.clear();
    work_->outputs.clear();
  }

  void materialize_walked(std::span<Node* const> roots, Purpose purpose) {
    // There are no results if the pieces, or another thread, have materialized the roots.
    if (!prepare(roots, purpose, [&] { return !work_->results.empty(); })) return;
    commit();
    run();
  }

  // Prepares and commits a read. Returns the node's place, or nullopt if `add_destination` refuses.
  std::optional<uint32_t> prepare_read(Node& node, absl::FunctionRef<bool(uint32_t root)> add_destination) {
    Node* const root = &node;
    start_walk({&root, 1});
    if (!prepare({&root, 1}, Purpose::read, [&] { return add_destination(work_->walk.roots().front()); }))
      return std::nullopt;
    const uint32_t place = work_->walk.roots().front();
    if (!work_->walk.entries()[place].is_input) node.was_read = true;
    commit();
    return place;
  }

  // Computes any loops in the walk piece by piece, and then selects the outputs of what remains, encodes that
  // and looks for its plan. `goes_on` may add outputs before the encoding, or return false to stop there.
  template <class GoesOn>
  bool prepare(std::span<Node* const> roots, Purpose purpose, GoesOn goes_on) {
    laziness::on_request();
    const GraphWalk& walk = work_->walk;
    for (;; start_walk(roots)) {
      const bool is_large = walk.entries().size() >= laziness::kSearchedFirstNodes;
      const bool is_searched = is_large && std::exchange(work_->expects_a_loop, false);
      if (!is_searched || !work_->partition.divide(walk, Occasion::request)) {
        work_->selection.select(walk, purpose);
        find_recipes_and_donations(DonatedInputs::Results::outputs);
        add_results();
        if (!goes_on()) return false;
        encode(walk, work_->selection, work_->donated_inputs, work_->outputs, backend_.target(),
               work_->encoding);
        executable_ = find_plan(work_->encoding, backend_, settings_, work_->sizes);
        if (executable_ != nullptr || !work_->partition.divide(walk, Occasion::no_plan)) return true;
        forget_results();
      }
      work_->expects_a_loop |= is_large;
      run_pieces();
      finish();
    }
  }

  // The recipes come first: an input that a recipe refers to must not be overwritten.
  void find_recipes_and_donations(DonatedInputs::Results results) {
    const std::span<const GraphWalk::Entry> entries = work_->walk.entries();
    for (uint32_t place = 0; place < entries.size(); ++place) {
      if (work_->selection.is_output(place) && entries[place].node->is_default_float)
        work_->recipes.write(work_->walk, place);
    }
    work_->donated_inputs.find(work_->walk, work_->selection, results);
  }

  Result& add_result(uint32_t place) {
    Node* const node = work_->walk.entries()[place].node;
    Result& result = work_->results.emplace_back(Result{place, node, {}, {}});
    retain(node, Reference::edge);
    return result;
  }

  void add_results() {
    for (uint32_t place = 0; place < work_->walk.entries().size(); ++place) {
      if (!work_->selection.is_output(place)) continue;
      Result& result = add_result(place);
      if (Recipe recipe = work_->recipes.take(place); recipe.wide.defined() || has_last_good(*result.node))
        result.extras = std::make_unique<Extras>(Extras{.recipe = std::move(recipe)});
      work_->outputs.push_back({static_cast<ir::NodeId>(place)});
    }
  }

  // Every pending node stays claimed until the last piece has run, since each piece reads its nodes.
  void run_pieces() {
    const GraphWalk& walk = work_->walk;
    const laziness::OutputSelection& selection = work_->selection;
    work_->selection.select(walk, work_->partition);
    find_recipes_and_donations(DonatedInputs::Results::any);
    work_->results.reserve(walk.entries().size());  // so that nothing below can fail for want of room
    add_results();
    for (uint32_t place = 0; place < walk.entries().size(); ++place) {
      if (selection.needs_fixed_order(place) && work_->partition.computes(place))
        fix_order(*walk.entries()[place].node);
    }
    try {
      work_->piece_runner.run(
          {walk, work_->partition, selection, work_->donated_inputs, backend_, settings_, checks_});
    } catch (...) {
      for (uint32_t place = 0; place < walk.entries().size(); ++place) {
        if (!selection.is_output(place) && work_->piece_runner.has_buffer(place)) add_result(place);
      }
      publish_pieces();
      throw;
    }
    laziness::on_pieces_computed(walk, work_->partition, selection);
    publish_pieces();
  }

  void publish_pieces() {
    faults_ = checks_.follow(work_->walk);
    for (Result& result : work_->results) {
      if (!work_->piece_runner.has_buffer(result.place)) continue;
      result.buffer = work_->piece_runner.take(result.place);
      laziness::on_new_buffer(result.node->nbytes());
      publish(result);
    }
  }

  static void fix_order(Node& node) { std::get<Reduce>(node.attributes).reduction.fixed_order = true; }

  // Copies all that the launches need out of the nodes, and releases the claims of those that stay pending.
  void commit() {
    GraphWalk& walk = work_->walk;
    const laziness::OutputSelection& selection = work_->selection;
    if (runtime::wants_source_lines(settings_)) [[unlikely]]
      lines_ = source_lines(walk);
    const std::span<const GraphWalk::Entry> entries = walk.entries();
    for (uint32_t place = 0; place < entries.size(); ++place) {
      Node& node = *entries[place].node;
      if (entries[place].is_input) {
        work_->input_buffers.push_back(node.owner().buffer);
        continue;
      }
      checks_.add(place, node);
      if (!selection.is_output(place)) {
        if (selection.needs_fixed_order(place)) fix_order(node);
        node.count_evaluation();
        walk.release_claim(place);
      }
    }
  }

  // A read has one more output than there are results, and `last_output` is its address.
  void run(std::byte* last_output = nullptr) {
    const Encoding& encoding = work_->encoding;
    const runtime::Executable& executable =
        executable_ != nullptr ? *executable_
                               : build_plan(encoding, {}, backend_, settings_, lines_, work_->sizes);

    for (Result& result : work_->results) {
      const std::optional<int> input = executable.input_that_holds(work_->output_addresses.size());
      result.buffer = input ? work_->input_buffers[*input] : backend_.allocate(result.node->nbytes());
      if (!input) laziness::on_new_buffer(result.node->nbytes());
      work_->output_addresses.push_back(result.buffer->mutable_data());
    }
    if (last_output != nullptr) work_->output_addresses.push_back(last_output);
    executable.run({encoding.inputs, encoding.scalars, work_->sizes, checks_.start(backend_)},
                   work_->output_addresses, lines_);

    faults_ = checks_.follow(work_->walk, work_->input_buffers);
    for (Result& result : work_->results) publish(result);
  }

  void publish(Result& result) {
    Node& node = *result.node;
    const bool has_faults = faults_at(result.place) != nullptr;
    if (!faults_.empty()) result.buffer->set_faults(faults_[result.place]);
    node.doubt.store(has_faults ? Doubt::unexamined : Doubt::none, std::memory_order_relaxed);
    // The node keeps its last good value. Only a result that was not foreseen has no new extras for that.
    const bool keeps_last_good = has_faults && has_last_good(node);
    if (keeps_last_good && result.extras != nullptr)
      std::swap(node.extras->last_good, result.extras->last_good);
    if (!keeps_last_good || result.extras != nullptr) std::swap(node.extras, result.extras);
    work_->walk.publish(result.place, std::move(result.buffer));
    result.is_published = true;
  }

  runtime::FaultsRef faults_at(uint32_t place) const { return faults_.empty() ? nullptr : faults_[place]; }

  bool reads_from(std::span<const std::byte> memory) const {
    return std::ranges::any_of(work_->walk.entries(), [&](const GraphWalk::Entry& entry) {
      return entry.is_input && entry.node->owner().buffer->overlaps(memory.data(), memory.size());
    });
  }

  const runtime::Settings& settings_;
  const runtime::Backend& backend_;
  std::unique_ptr<Workspace>& idle_;
  std::unique_ptr<Workspace> work_;
  // One for each place in the walk, or empty if nothing will report them.
  std::vector<ir::SourceLine> lines_;
  IndexChecks checks_;
  std::vector<runtime::FaultsRef> faults_;  // One for each place in the walk, or empty if there are none.
  const runtime::Executable* executable_ = nullptr;  // Null if the plan has yet to be built.
  size_t node_count_ = 0;                            // of the largest walk
};

// Call this before writing to memory that the node is computed from, since the write would change its value.
void materialize_owner(Node& node) {
  Node* const owner = &node.owner();
  Evaluation(node.device).materialize({&owner, 1});
}

}  // namespace

void materialize(std::span<Node* const> nodes) { Evaluation(nodes.front()->device).materialize(nodes); }

// Recording ops does not go through with_public_errors, so this sets the floating-point environment itself.
void materialize_early(Node& node, DecidePurpose decide) {
  const ir::DefaultFloatEnvironment environment;
  Evaluation(node.device).materialize_early(node, decide);
}

void materialize_pieces(std::span<Node* const> nodes, InspectPartition inspect) {
  const ir::DefaultFloatEnvironment environment;
  Evaluation(nodes.front()->device).materialize_pieces(nodes, inspect);
}

std::shared_ptr<const runtime::Faults> read_unchecked(Node& node, std::byte* destination) {
  if (node.numel == 0) return nullptr;
  const std::span bytes(destination, node.nbytes());
  if (node.is_materialized()) {
    const runtime::Buffer& buffer = *node.owner().buffer;
    if (is_contiguous(node)) {
      backend_of(node.device).copy_to_host(bytes, node.address());
      return buffer.faults();
    }
    if (node.device == cpu && node.numel <= kMostGatheredOnHost &&
        !buffer.overlaps(destination, bytes.size())) {
      gather(node, destination);
      return buffer.faults();
    }
  }
  if (std::optional<runtime::FaultsRef> faults = Evaluation(node.device).try_read(node, bytes))
    return *std::move(faults);
  materialize_owner(node);
  return read_unchecked(node, destination);
}

void read(Node& node, std::byte* destination) { throw_if_failed(read_unchecked(node, destination)); }

void read(Node& node, std::byte* first, const Strides& strides) {
  if (is_row_major(node.shape, strides)) return read(node, first);
  const bool wants_kernel =
      node.device == cpu && (!node.is_materialized() || node.numel > kMostGatheredOnHost);
  if (wants_kernel && Evaluation(cpu).try_read(node, first, strides)) return;
  if (wants_kernel && !node.is_materialized()) {
    materialize_owner(node);
    return read(node, first, strides);
  }
  const runtime::BufferRef staging = runtime::Buffer::allocate(node.nbytes());
  read(node, staging->mutable_data());
  scatter(node, staging->data(), first, strides);
}

Forecast forecast(std::span<Node* const> nodes, const ir::Target& target) {
  return Evaluation(cpu).forecast(nodes, target);
}

}  // namespace plait::detail
