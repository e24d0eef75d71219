#include "frontend/function/fold_captured.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "frontend/engine/graph_walk.h"
#include "frontend/function/footprint.h"
#include "frontend/function/min_cut.h"
#include "frontend/function/recording.h"

namespace plait::detail {
namespace {

// Whether it costs much more than reading its result. Conversions, arithmetic and movements do not.
bool is_costly(const Node& node) {
  return node.form == Form::reduce || node.form == Form::scan || node.form == Form::fourier ||
         ir::is_search(node.op) || info(node.op).rounding == ir::Rounding::approximate;
}

// Whether a gather can compute just the rows that it reads from this: see passes/graph/sink_lookups.h.
bool can_be_computed_by_rows(const Node& node) {
  constexpr size_t kMaxParts = 8;
  if (node.form == Form::concat)
    return std::get<ir::Concatenation>(node.attributes).axis > 0 && node.operands.size() <= kMaxParts;
  if (node.op == ir::Op::gather) return node.operands.front()->numel < node.numel;
  return node.form == Form::elementwise || node.form == Form::affine || node.form == Form::reshape ||
         node.op == ir::Op::check_index;
}

class FoldPlanner {
 public:
  explicit FoldPlanner(const GraphWalk& walk)
      : walk_(walk), entries_(walk.entries()), facts_(entries_.size()) {}

  Tensors values_to_materialize() && {
    find_tables();
    add_stored_data();
    for (uint32_t place = 0; place < entries_.size(); ++place) {
      if (entries_[place].node->is_traced) {
        for (const uint32_t operand : walk_.operands(entries_[place])) mark_needed(operand);
      } else if (!entries_[place].is_input) {
        add_pending(place);
      }
    }
    for (const uint32_t root : walk_.roots()) mark_needed(root);

    const std::vector<bool> is_cut = std::move(network_).solve();
    Tensors values;
    for (uint32_t place = 0; place < entries_.size(); ++place) {
      if (entries_[place].is_input || !facts_[place].vertex || !is_cut[*facts_[place].vertex]) continue;
      values.push_back(TensorAccess::handle_to(entries_[place].node));
    }
    return values;
  }

 private:
  struct Facts {
    std::optional<int> vertex;  // none if it is traced, or is a formula that takes no memory
    int64_t least_bytes = 0;    // that it can be computed from. Shared data counts once for each path
    bool is_in_table = false;   // a traced gather reads rows of it, or of what is computed from it
  };

  void find_tables() {
    for (size_t place = entries_.size(); place-- > 0;) {
      const Node& node = *entries_[place].node;
      const std::span<const uint32_t> operands = walk_.operands(entries_[place]);
      if (node.is_traced && node.op == ir::Op::gather) facts_[operands.front()].is_in_table = true;
      if (!facts_[place].is_in_table || !can_be_computed_by_rows(node)) continue;
      for (const uint32_t operand : operands) facts_[operand].is_in_table = true;
    }
  }

  void add_vertex(uint32_t place) {
    facts_[place].least_bytes = footprint_of(*entries_[place].node).used;
    facts_[place].vertex = network_.add_vertex(facts_[place].least_bytes);
  }

  // Memory that several views share is paid for once, and that of another Function not at all.
  void add_stored_data() {
    std::vector<const Node*> stored;
    for (const GraphWalk::Entry& entry : entries_)
      stored.push_back(entry.is_input && entry.node->numel != 0 ? entry.node : nullptr);
    for (const Region& region : regions_of(stored)) {
      const int memory =
          network_.add_vertex(FunctionRecording::current()->is_shared(*region.holder) ? 0 : region.used);
      network_.mark_source(memory);
      for (const size_t place : region.members) {
        add_vertex(place);
        network_.add_edge(memory, *facts_[place].vertex);
      }
    }
  }

  // A node that no call may repeat is a source of the network, so the cut lies at it or after it.
  void add_pending(uint32_t place) {
    const Node& node = *entries_[place].node;
    if (node.has_results()) return;
    const std::span<const uint32_t> operands = walk_.operands(entries_[place]);
    // A random draw is data in its own right. A sort or a loop is far too slow to repeat for the sake of
    // memory.
    const bool is_always_folded =
        node.op == ir::Op::philox || node.form == Form::sort || node.form == Form::result;
    const auto has_data = [&](uint32_t operand) { return facts_[operand].vertex.has_value(); };
    if (!is_always_folded && std::ranges::none_of(operands, has_data)) return;

    add_vertex(place);
    Facts& facts = facts_[place];
    int64_t growth = facts.least_bytes;
    for (const uint32_t operand : operands) growth -= std::min(growth, facts_[operand].least_bytes);
    // Each call would compute the whole table, to read a few rows of it.
    const bool blocks_a_gather = facts.is_in_table && !can_be_computed_by_rows(node);
    if (is_always_folded || blocks_a_gather || (is_costly(node) && growth == 0)) {
      network_.mark_source(*facts.vertex);
      return;
    }
    facts.least_bytes -= growth;
    for (const uint32_t operand : operands) {
      if (has_data(operand)) network_.add_edge(*facts_[operand].vertex, *facts.vertex);
    }
  }

  void mark_needed(uint32_t place) {
    if (facts_[place].vertex) network_.mark_sink(*facts_[place].vertex);
  }

  const GraphWalk& walk_;
  std::span<const GraphWalk::Entry> entries_;
  std::vector<Facts> facts_;
  MinVertexCut network_;
};

}  // namespace

void fold_captured(std::span<Node* const> roots) {
  Tensors values;
  {
    ScopedGraphWalk walk;
    walk.start(roots);
    values = FoldPlanner(walk).values_to_materialize();
  }
  eval(values);
}

}  // namespace plait::detail
