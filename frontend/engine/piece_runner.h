// Computes the pieces of a partition, one after another. The values that pass between them stay in buffers
// that no node sees, so a step costs no more than listing its ops, finding its plan and launching that.
#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "frontend/engine/index_checks.h"
#include "frontend/engine/piece_graph.h"
#include "runtime/backend.h"
#include "runtime/execute/executable.h"
#include "runtime/settings.h"

namespace plait::detail {

class PieceRunner {
 public:
  struct Task {
    const GraphWalk& walk;  // Its pending nodes must stay claimed.
    const laziness::Partition& partition;
    const laziness::OutputSelection& selection;
    const DonatedInputs& donated_inputs;
    const runtime::Backend& backend;
    const runtime::Settings& settings;
    IndexChecks& checks;
  };

  // Afterwards the selected outputs have buffers. If it throws, the pieces so far may have overwritten
  // donated inputs. Then all that the other pieces need of them has a buffer too, and the caller must publish
  // those.
  void run(const Task& task);

  bool has_buffer(uint32_t place) const {
    return place < stored_.size() && stored_[place] != runtime::BufferRef();
  }
  runtime::BufferRef take(uint32_t place) { return std::move(stored_[place]); }
  void clear() {
    stored_.clear();
    results_.clear();
    spares_.clear();
  }

 private:
  void run_piece(const Task& task, const PartitionedWalk& whole, const laziness::Piece& piece);
  void launch(const Task& task, const runtime::Executable& executable);
  runtime::BufferRef allocate(const runtime::Backend& backend, size_t bytes);
  const runtime::Executable& build_plans(const Task& task, const PartitionedWalk& whole,
                                         const laziness::Piece& piece);

  PieceGraph graph_;
  Encoding encoding_;
  std::vector<int64_t> sizes_;
  std::vector<ir::SourceLine> lines_;
  std::vector<runtime::BufferRef> stored_;   // for each place in the walk
  std::vector<runtime::BufferRef> results_;  // of the current piece
  std::vector<std::byte*> addresses_;        // of those
  std::vector<runtime::BufferRef> spares_;   // that the last piece was the last to read
  int64_t elements_since_poll_ = 0;
};

}  // namespace plait::detail
