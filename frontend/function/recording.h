// What `trace` collects beside the nodes, while it records a Function on this thread.
#pragma once

#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "frontend/engine/node.h"
#include "frontend/errors.h"
#include "frontend/tracing.h"

namespace plait::detail {

class FunctionRecording {
 public:
  struct MeasuredSize {
    int size;       // as the process numbers them
    Tensor result;  // of an ir::Op::measure, which nothing uses
  };

  FunctionRecording() { innermost = this; }
  FunctionRecording(const FunctionRecording&) = delete;
  FunctionRecording& operator=(const FunctionRecording&) = delete;
  ~FunctionRecording() { innermost = outer_; }

  // Null outside any.
  static FunctionRecording* current() { return innermost; }

  Trace& trace() { return trace_; }

  // For a constant of another Function. That is laid out as it should be, and a copy would only add to it.
  void share(const Tensor& constant);
  bool is_shared(const Node& materialized) const { return shared_.contains(&*materialized.owner().buffer); }

  Extent measure(const Call& call, const Tensor& count);
  std::span<const MeasuredSize> measured_sizes() const { return measured_; }

  // Notes that an element, in row-major order, has been measured, so that it need not be again.
  void note_size_of_element(const Tensor& x, int64_t position, Extent size);
  std::optional<Extent> size_of_element(const Node& node, int64_t position) const;

 private:
  static inline constinit thread_local FunctionRecording* innermost = nullptr;

  FunctionRecording* outer_ = innermost;
  Trace trace_;
  absl::flat_hash_set<const runtime::Buffer*> shared_;
  std::vector<MeasuredSize> measured_;
  // Each handle keeps its node's address from being used again.
  absl::flat_hash_map<std::pair<const Node*, int64_t>, std::pair<Tensor, Extent>> element_sizes_;
};

// The value of an i64 of rank 0, as an extent. If it is traced, that is a new named extent, which each call
// of the Function measures. The call's op names it. A tensor that is not traced is read now. Throws if it is
// negative, or if it is traced by a loop, a branch or a map.
Extent measured_extent(const Call& call, const Tensor& count);

}  // namespace plait::detail
