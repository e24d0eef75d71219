#include "passes/strategies/generic/cpu_memory.h"

#include <algorithm>
#include <numeric>

#include "passes/nest/accesses.h"
#include "passes/nest/nest_builder.h"

namespace plait::passes {
namespace {

using Kind = Nest::Value::Kind;

constexpr double kMinFarStride = 1024;  // in bytes
constexpr int kColumnRowsAhead = 24;
// The lines of so many rows wait in the second cache for the next strip of columns, even at a stride of a
// page.
constexpr double kMaxRowsOfAStrip = 128;
constexpr int kTileRowsAhead = 8;
constexpr int kSequentialBytesAhead = 2048;
constexpr double kMinSkewedSteps = 8;

class MemoryScheduler {
 public:
  MemoryScheduler(LoopChoices& choices, const Nest& nest, const Estimates& estimates,
                  const ir::Target& target, ir::SizeOracle& sizes)
      : choices_(choices), nest_(nest), estimates_(estimates), target_(target), sizes_(sizes) {
    for (int variable = 0; variable < nest.variable_count(); ++variable) {
      if (choices.loops[variable].lanes > 1) vectors_.insert(variable);
    }
  }

  void run() {
    if (target_.has_streaming_stores) bypass_cache_for_large_stores();
    store_while_reducing();
    // Operands of f32 that fit the second cache are likely there, and a prefetch would only take a slot.
    if (4 * estimates_.elements() < static_cast<double>(target_.caches.level2)) return;
    for (const int variable : vectors_) prefetch_columns(variable);
    if (choices_.tile) return prefetch_tiles(*choices_.tile);
    for (const int variable : vectors_) {
      const std::vector<int> passes = passes_over(variable);
      if (passes.size() > 1) look_ahead(variable, passes[1]);
      if (passes.size() == 1 && passes[0] != kStorePass) prefetch_lone_load(variable);
    }
  }

 private:
  static bool runs_along(const Expr& index, int variable) { return index.coefficient(variable) == Expr(1); }

  // The loads that take new memory, side by side, in each step of an innermost loop.
  std::vector<Nest::ValueId> sequential_loads(int variable) const {
    std::vector<Nest::ValueId> loads;
    for (Nest::ValueId id = 0; id < nest_.value_count(); ++id) {
      const Nest::Value& load = nest_.values[id];
      if (load.kind == Kind::load && runs_along(load.index, variable) &&
          load.variables == estimates_.surroundings(variable))
        loads.push_back(id);
    }
    return loads;
  }

  // A value that is both stored and reduced, as a residual is with its norm, takes one pass. No other pass
  // may follow, since the stores may overwrite what it would read.
  void store_while_reducing() {
    const auto first = std::ranges::find_if(nest_.values, &Nest::Value::is_loop);
    if (first == nest_.values.end() || choices_.tile) return;
    const VariableSet loops = first->reduction.loops;
    std::vector<Nest::ValueId> inside;
    std::vector<int> stores;
    for (const Nest::Store& store : nest_.stores) {
      if (!store.loops.intersects(loops)) continue;
      if (store.loops != (first->variables | loops) || store.loops != estimates_.surroundings(loops.last()))
        return;
      inside.push_back(store.value);
      stores.push_back(static_cast<int>(&store - nest_.stores.data()));
    }
    for (const Nest::Value& value : nest_.values) {
      if (!value.is_loop()) continue;
      if (value.reduction.loops != loops || value.variables != first->variables) return;
      inside.insert(inside.end(), value.operands.begin(), value.operands.end());
    }
    const std::vector<bool> needed = needed_by(nest_, inside);
    for (Nest::ValueId id = 0; id < nest_.value_count(); ++id) {
      if (needed[id] && nest_.values[id].is_loop()) return;
    }
    if (stores.empty() || choices_.loops[loops.last()].skew) return;
    choices_.stores_in_reduction = std::move(stores);
    choices_.kept.clear();
  }

  std::vector<int> passes_over(int variable) const {
    const std::vector<int> phases = phases_of(nest_);
    std::vector<int> passes;
    for (Nest::ValueId id = 0; id < nest_.value_count(); ++id) {
      const VariableSet loops = nest_.values[id].reduction.loops;
      if (!loops.empty() && loops.last() == variable) passes.push_back(phases[id]);
    }
    for (const Nest::Store& store : nest_.stores) {
      if (store.loops.contains(variable) && choices_.stores_in_reduction.empty())
        passes.push_back(kStorePass);
    }
    std::ranges::sort(passes);
    passes.erase(std::unique(passes.begin(), passes.end()), passes.end());
    return passes;
  }

  // The elements to so many steps of `across`, if each is a long way. Else 0.
  Expr far_ahead(const Expr& index, int memory, int across, int steps) const {
    const std::optional<Expr> stride = index.coefficient(across);
    const bool is_far = stride && stride->variables().empty() &&
                        sizes_.estimate(*stride) * byte_size(nest_.memories[memory].dtype) >= kMinFarStride;
    return is_far ? *stride * steps : 0;
  }

  // The hardware does not follow a loop that takes a few cache lines from each of many pages.
  void prefetch_columns(int variable) {
    for (Nest::ValueId id = 0; id < nest_.value_count(); ++id) {
      const Nest::Value& load = nest_.values[id];
      if (load.kind != Kind::load || !runs_along(load.index, variable) || load.variables.last() == variable)
        continue;
      const int down = load.variables.last();
      const Expr rows_ahead = far_ahead(load.index, load.slot, down, kColumnRowsAhead);
      if (rows_ahead == 0) continue;
      const bool is_short = estimates_.extent(down) <= kMaxRowsOfAStrip;
      choices_.load_prefetch[id] = is_short ? Expr(2 * int64_t{choices_.loops[variable].lanes}) : rows_ahead;
    }
  }

  // Nor does it follow the short rows of a tile.
  void prefetch_tiles(const TransposedTile& tile) {
    for (Nest::ValueId id = 0; id < nest_.value_count(); ++id) {
      const Nest::Value& load = nest_.values[id];
      if (std::ranges::count(tile.loads, id) > 0) {
        choices_.load_prefetch[id] = far_ahead(load.index, load.slot, tile.along, tile.width);
      } else if (load.kind == Kind::load && runs_along(load.index, tile.along)) {
        choices_.load_prefetch[id] = far_ahead(load.index, load.slot, tile.across, kTileRowsAhead);
      }
    }
    for (size_t id = 0; id < nest_.stores.size(); ++id) {
      const Nest::Store& store = nest_.stores[id];
      if (!choices_.is_nontemporal[id] && runs_along(store.index, tile.along))
        choices_.store_prefetch[id] = far_ahead(store.index, store.memory, tile.across, kTileRowsAhead);
    }
  }

  // The hardware keeps too few cache lines in flight for a single sequential load. With several such loads it
  // does well, and prefetches only get in its way.
  void prefetch_lone_load(int variable) {
    const std::vector<Nest::ValueId> loads = sequential_loads(variable);
    if (loads.size() == 1)
      choices_.load_prefetch[loads[0]] = kSequentialBytesAhead / byte_size(nest_.values[loads[0]].dtype);
  }

  // The first pass over a row waits for memory, which then idles through the second.
  void look_ahead(int variable, int pass) {
    const VariableSet rows = estimates_.surroundings(variable) - VariableSet::of(variable);
    // The next row must fit the second cache beside this one.
    if (rows.empty() || 16 * estimates_.extent(variable) > static_cast<double>(target_.caches.level2)) return;
    const auto in_next_row = [&](const Expr& index) {
      return index.substitute(rows.last(), Expr::variable(rows.last()) + 1);
    };
    for (const Nest::ValueId id : sequential_loads(variable))
      choices_.lookaheads.push_back(
          {variable, pass, {nest_.values[id].slot, in_next_row(nest_.values[id].index)}});
    for (size_t id = 0; pass != kStorePass && id < nest_.stores.size(); ++id) {
      const Nest::Store& store = nest_.stores[id];
      if (!choices_.is_nontemporal[id] && runs_along(store.index, variable) &&
          store.loops == estimates_.surroundings(variable))
        choices_.lookaheads.push_back({variable, pass, {store.memory, store.index}});
    }
  }

  Expr bytes_over(int memory, VariableSet variables) const {
    Expr bytes = byte_size(nest_.memories[memory].dtype);
    for (const int variable : variables) bytes = bytes * longest(nest_.extents[variable]);
    return bytes;
  }

  // A part of a pad or a concat is often a view of a tensor that the nest also reads whole.
  bool may_repeat_another(const Nest::Value& load) const {
    return !load.conditions.empty() && std::ranges::any_of(nest_.values, [&](const Nest::Value& other) {
      return other.kind == Kind::load && other.conditions.empty() && (other.index - load.index).is_constant();
    });
  }

  // Size classes are too coarse here: bypassing the cache with what would have stayed in it can halve the
  // speed.
  bool overflows_the_cache() const {
    Exprs reads(nest_.memories.size());
    for (const Nest::Value& value : nest_.values) {
      if ((value.kind == Kind::load && !may_repeat_another(value)) || value.kind == Kind::gather)
        reads[value.slot] = bytes_over(value.slot, value.variables);
    }
    Expr written;
    for (const Nest::Store& store : nest_.stores) written = written + bytes_over(store.memory, store.loops);
    Expr read = std::accumulate(reads.begin(), reads.end(), Expr());
    // The last stage of a pipeline cannot see what the others read.
    if (!nest_.windows.empty()) read = max(read, written);
    // Results that fit by themselves stay, unless enough is read to push them out.
    const int64_t cache = target_.caches.last_level;
    return !sizes_.is_at_most(read + written, cache / 4 * 3) &&
           !sizes_.is_at_most(written + 4 * read, 2 * cache - cache / 4);
  }

  // A result that the cache could not hold anyway need not be read from memory before it is written.
  void bypass_cache_for_large_stores() {
    if (!overflows_the_cache()) return;
    VariableSet settled;  // the loops whose steps some non-temporal store relies on
    for (size_t id = 0; id < nest_.stores.size(); ++id) {
      const Nest::Store& store = nest_.stores[id];
      const Nest::Memory& memory = nest_.memories[store.memory];
      const VariableSet vector = store.loops & vectors_;
      if (vector.empty() || memory.is_scratch || memory.alignment < target_.vector_bytes ||
          sizes_.is_at_most(bytes_over(store.memory, store.loops), target_.caches.last_level / 16)) {
        continue;
      }
      const int along = vector.first();
      LoopChoice& loop = choices_.loops[along];
      const int per_register = target_.vector_bytes / byte_size(memory.dtype);
      if (loop.lanes < per_register) continue;
      if (!runs_along(store.index, along)) {
        // It may be one of several channels. The lowering then interleaves them, and looks at the alignment.
        const Expr channels = std::ranges::count(nest_.stores, store.memory, &Nest::Store::memory);
        choices_.is_nontemporal[id] = vector.size() == 1 && store.index.coefficient(along) == channels;
        continue;
      }
      const Expr row_start = store.index - Expr::variable(along);
      // In a pipeline, a range of several joined loops may start anywhere.
      const bool is_aligned = !loop.skew && (nest_.windows.empty() || store.loops.size() > 1) &&
                              is_aligned_along(store.index, along, per_register, &sizes_);
      if (!is_aligned && !settled.contains(along) && gains_by_skew(store, along)) loop.skew = row_start;
      choices_.is_nontemporal[id] = is_aligned || loop.skew == row_start;
      if (choices_.is_nontemporal[id]) settled.insert(along);
    }
  }

  // The steps at both ends of a row are masked, and go through the cache. So they must be few, and short.
  bool gains_by_skew(const Nest::Store& store, int along) const {
    const LoopChoice& loop = choices_.loops[along];
    return store.loops.last() == along && estimates_.extent(along) >= kMinSkewedSteps * loop.lanes &&
           loop.lanes * byte_size(nest_.memories[store.memory].dtype) <=
               2 * std::max(target_.caches.line / 2, target_.vector_bytes);
  }

  LoopChoices& choices_;
  const Nest& nest_;
  const Estimates& estimates_;
  const ir::Target& target_;
  ir::SizeOracle& sizes_;
  VariableSet vectors_;
};

}  // namespace

void schedule_cpu_memory(LoopChoices& choices, const Nest& nest, const Estimates& estimates,
                         const ir::Target& target, ir::SizeOracle& sizes) {
  MemoryScheduler(choices, nest, estimates, target, sizes).run();
  // Scratch memory is in the cache already.
  for (Nest::ValueId id = 0; id < nest.value_count(); ++id) {
    if (nest.values[id].reads_memory() && nest.memories[nest.values[id].slot].is_scratch)
      choices.load_prefetch[id] = 0;
  }
  for (size_t id = 0; id < nest.stores.size(); ++id) {
    if (nest.memories[nest.stores[id].memory].is_scratch) choices.store_prefetch[id] = 0;
  }
  std::erase_if(choices.lookaheads,
                [&](const PassLookahead& ahead) { return nest.memories[ahead.element.memory].is_scratch; });
}

}  // namespace plait::passes
