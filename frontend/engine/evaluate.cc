#include "frontend/engine/evaluate.h"

#include <algorithm>
#include <chrono>
#include <limits>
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
#include "frontend/engine/recipes.h"
#include "frontend/engine/strides.h"
#include "ir/float_environment.h"
#include "runtime/cache/compile_log.h"
#include "runtime/cache/plan_cache.h"
#include "runtime/per_thread.h"

namespace plait::detail {
namespace {

using laziness::Purpose;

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
};

// The scratch data of an evaluation. Each thread reuses one, so that a warm evaluation allocates only its
// results.
struct Workspace {
  GraphWalk walk;
  laziness::OutputSelection selection;
  RecipeBook recipes;
  DonatedInputs donated_inputs;
  Encoding encoding;
  std::vector<ir::Output> outputs;
  std::vector<std::byte*> output_addresses;
  std::vector<runtime::BufferRef> input_buffers;
  std::vector<Result> results;
  std::vector<int64_t> sizes;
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

  // Release the claims before anything is freed, since a nested evaluation may need the same nodes.
  ~Evaluation() {
    const size_t node_count = work_->walk.entries().size();
    work_->walk.finish();
    for (const Result& result : work_->results) {
      if (is_published_) drop_operands(*result.node);
      release(result.node, Reference::edge);
    }
    work_->results.clear();
    work_->recipes.clear();
    work_->input_buffers.clear();
    work_->outputs.clear();
    work_->output_addresses.clear();
    if (node_count <= IdleWorkspace::kMaxNodes) idle_ = std::move(work_);
  }

  void materialize(std::span<Node* const> nodes) {
    walk_and_select(nodes, Purpose::materialize);
    materialize_selected();
  }

  void materialize_early(Node& node, DecidePurpose decide) {
    Node* root = &node;
    work_->walk.start({&root, 1});
    const std::optional<Purpose> purpose = decide(work_->walk);
    if (!purpose) return;
    if (root != &node.owner()) {
      root = &node.owner();
      work_->walk.finish();
      work_->walk.start({&root, 1});
    }
    select_outputs(*purpose);
    materialize_selected();
  }

  // Computes the node into the destination, and returns its faults. If the node is pending and the
  // destination overlaps one of its inputs, this computes nothing and returns nullopt.
  std::optional<runtime::FaultsRef> try_read(Node& node, std::span<std::byte> destination) {
    Node* const root = &node;
    walk_and_select({&root, 1}, Purpose::read);
    const bool overlaps = node.device == cpu && reads_from(destination);
    if (overlaps && !node.is_materialized()) return std::nullopt;
    const uint32_t place = work_->walk.roots().front();
    if (!work_->walk.entries()[place].is_input) node.was_read = true;
    add_results();
    if (work_->selection.is_output(place)) {
      commit();
      run();
      backend_.copy_to_host(destination, node.address());
      return faults_at(place);
    }
    // Only a CPU kernel can write directly to the destination. A GPU needs a staging buffer.
    const bool on_host = node.device == cpu;
    work_->outputs.push_back({static_cast<ir::NodeId>(place), on_host ? 1 : ir::kBufferAlignment});
    commit();
    if (on_host && !overlaps) {
      run(destination.data());
    } else {
      const runtime::BufferRef staging = backend_.allocate(destination.size());
      run(staging->mutable_data());
      backend_.copy_to_host(destination, staging->data());
    }
    return faults_at(place);
  }

  // The same for a strided destination, on a CPU only. If the destination may overlap an input, this computes
  // nothing and returns false.
  bool try_read(Node& node, std::byte* first, const Strides& strides) {
    Node* const root = &node;
    walk_and_select({&root, 1}, Purpose::read);
    const Reach reach = reach_of(node.shape, strides, node.element_size()).value();
    if (reads_from({first + reach.begin, first + reach.end})) return false;
    const uint32_t place = work_->walk.roots().front();
    if (!work_->walk.entries()[place].is_input) node.was_read = true;
    add_results();
    work_->outputs.push_back({static_cast<ir::NodeId>(place), 1, {strides.begin(), strides.end()}});
    commit();
    run(first);
    throw_if_failed(faults_at(place));
    return true;
  }

  Forecast forecast(std::span<Node* const> nodes, const ir::Target& target) {
    walk_and_select(nodes, Purpose::materialize);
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

  void walk_and_select(std::span<Node* const> roots, Purpose purpose) {
    work_->walk.start(roots);
    select_outputs(purpose);
  }

  void select_outputs(Purpose purpose) {
    work_->walk.add_sibling_results();
    work_->selection.select(work_->walk, purpose);
    // Write the recipes before looking for donations: an input that a recipe refers to must not be
    // overwritten.
    const std::span<const GraphWalk::Entry> entries = work_->walk.entries();
    for (uint32_t place = 0; place < entries.size(); ++place) {
      if (work_->selection.is_output(place) && entries[place].node->is_default_float)
        work_->recipes.write(work_->walk, place);
    }
    work_->donated_inputs.find(work_->walk, work_->selection);
  }

  void materialize_selected() {
    add_results();
    if (work_->results.empty()) return;  // Another thread has materialized them.
    commit();
    run();
  }

  void add_results() {
    const std::span<const GraphWalk::Entry> entries = work_->walk.entries();
    for (uint32_t place = 0; place < entries.size(); ++place) {
      if (!work_->selection.is_output(place)) continue;
      Result& result = work_->results.emplace_back(Result{place, entries[place].node, {}, {}});
      retain(entries[place].node, Reference::edge);
      if (Recipe recipe = work_->recipes.take(place); recipe.wide.defined() || has_last_good(*result.node))
        result.extras = std::make_unique<Extras>(Extras{.recipe = std::move(recipe)});
      work_->outputs.push_back({static_cast<ir::NodeId>(place)});
    }
  }

  // Copies all that the launches need out of the nodes, and releases the claims of those that stay pending.
  void commit() {
    GraphWalk& walk = work_->walk;
    const laziness::OutputSelection& selection = work_->selection;
    encode(walk, selection, work_->donated_inputs, work_->outputs, backend_.target(), work_->encoding);
    if (runtime::wants_source_lines(settings_)) [[unlikely]]
      lines_ = source_lines(walk);
    const std::span<const GraphWalk::Entry> entries = walk.entries();
    for (uint32_t place = 0; place < entries.size(); ++place) {
      Node& node = *entries[place].node;
      if (entries[place].is_input) {
        work_->input_buffers.push_back(node.owner().buffer);
        continue;
      }
      if (node.op == ir::Op::check_index || node.form == Form::control) checks_.add(place, node);
      if (!selection.is_output(place)) {
        if (selection.needs_fixed_order(place))
          std::get<Reduce>(node.attributes).reduction.fixed_order = true;
        if (node.evaluations < std::numeric_limits<uint8_t>::max()) ++node.evaluations;
        walk.release_claim(place);
      }
    }
  }

  const runtime::Executable& find_executable() {
    const Encoding& encoding = work_->encoding;
    std::optional<std::chrono::steady_clock::time_point> built_since;
    const auto build = [&](std::span<const ir::Expr> slots) {
      built_since = std::chrono::steady_clock::now();
      return decode(encoding.structure, slots);
    };
    const runtime::Executable& executable = runtime::find_executable(
        {encoding.structure, encoding.slots}, backend_, settings_, build, work_->sizes);
    if (built_since && settings_.log_compiles) {
      const std::vector<ir::Expr> constants(encoding.slots.begin(), encoding.slots.end());
      // The last of the known lines is the nearest to the result.
      const auto known = std::find_if(lines_.rbegin(), lines_.rend(),
                                      [](const ir::SourceLine& each) { return each.line != 0; });
      const ir::SourceLine line = known == lines_.rend() ? ir::SourceLine() : *known;
      log_compile(line, executable, *built_since,
                  runtime::cause_of_plan(line, decode(encoding.structure, constants), lines_));
    }
    return executable;
  }

  // A read has one more output than there are results, and `last_output` is its address.
  void run(std::byte* last_output = nullptr) {
    const Encoding& encoding = work_->encoding;
    const runtime::Executable& executable = find_executable();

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
    is_published_ = true;
  }

  void publish(Result& result) {
    Node& node = *result.node;
    const bool has_faults = faults_at(result.place) != nullptr;
    if (!faults_.empty()) result.buffer->set_faults(faults_[result.place]);
    node.doubt.store(has_faults ? Doubt::unexamined : Doubt::none, std::memory_order_relaxed);
    if (has_faults && has_last_good(node)) std::swap(node.extras->last_good, result.extras->last_good);
    std::swap(node.extras, result.extras);
    work_->walk.publish(result.place, std::move(result.buffer));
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
  bool is_published_ = false;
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
