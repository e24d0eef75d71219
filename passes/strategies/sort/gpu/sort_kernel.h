// What all kernels of a GPU's sort have in common: their arguments, their blocks, and how they read the
// operand and write the result.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "passes/strategies/sort/gpu/keys.h"
#include "passes/strategies/sort/gpu/tile.h"
#include "passes/strategies/sort/rows.h"

namespace plait::passes {

// A sort along the last axis, and its plan so far.
struct GpuSort : SortedRows {
  GpuSort(const Nest& nest, const Request& given);

  // Memories of the nest for so many items.
  std::vector<int> add_temporary_items(const Expr& items);

  const Request& request;
  RadixKeys keys;
  DType position_dtype;  // holds a position in a row, or a count of its items
  DType index_dtype;
  NestPlan plan;
};

class SortKernel {
 public:
  struct Role {
    bool reads_operand = false;
    bool writes_result = false;
  };
  SortKernel(GpuSort& sort, Role role);

  // These make arguments of the nest's memories, before the blocks are opened.
  int argument(int memory, bool written);
  ItemMemory arguments(const std::vector<int>& memories, bool written);
  // A size that the launch passes, so that one kernel serves all of its values.
  Expr parameter(const Expr& value);

  void for_each_block(const Expr& tasks, int threads, absl::FunctionRef<void(Scope&, const Expr& task)> body);

  // From here inwards the operand is read in this row.
  void enter_row(Scope& task, const Expr& row) const;
  // The position is inside the row.
  ValueId word_at(Scope& scope, const Expr& position);
  // Gives registers that hold the row's words from `begin` on, and fillers past its end.
  int read_tile(Scope& task, const Tile& tile, const Expr& begin);
  // It ignores the access's memory.
  void store_result(const Scope& scope, const ir::Access& access, const State& item) const;

  struct Description {
    std::string name;
    std::string schedule;
    Expr items;  // that the launch goes through
    int cost = 1;
    Expr bytes_read;  // but for those of the operand
    Expr bytes_written;
  };
  void add_launch(Description description) &&;

 private:
  GpuSort& sort_;
  Role role_;
  ir::Schedule schedule_;  // it has no tree: the sort opens its own loops
  LoweredNest lowered_;
  std::optional<Values> values_;
  std::vector<int> results_;
  std::vector<Expr> parameters_;
};

}  // namespace plait::passes
