// Finds the inputs of an evaluation that can be donated: the plan may overwrite their buffers, because
// nothing can observe them afterwards.
//
// A node dies with the evaluation if every reference to it is an edge from a node that is materialized now or
// dies too. A buffer dies if every reference to it is from a node that dies. Both are decided from reference
// counts, so any other observer, such as a handle, a Storage or another thread's evaluation, prevents
// donation.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "frontend/engine/graph_walk.h"
#include "frontend/engine/laziness/policy.h"

namespace plait::detail {

class DonatedInputs {
 public:
  // Allocating a smaller buffer from the pool is as fast as reusing an input. Donation is part of a plan's
  // key, so donating it would only create more plans.
  static constexpr size_t kMinReusedBytes = size_t{1} << 12;

  // Which values a donated input may come to hold. Those that pass between pieces are not outputs.
  enum class Results : uint8_t { outputs, any };

  // Call this before the evaluation takes its own references to the inputs' buffers.
  void find(const GraphWalk& walk, const laziness::OutputSelection& selection, Results results);

  bool empty() const { return donors_.empty(); }

  // If the input at `place` lies in a donated buffer, returns the place of the input that donates that
  // buffer, which may be `place` itself.
  std::optional<uint32_t> donor_of(uint32_t place) const {
    return donors_.empty() ? std::nullopt : donors_[place];
  }

 private:
  void find_candidates(const GraphWalk& walk, const laziness::OutputSelection& selection, Results results);
  void settle_shared(const GraphWalk& walk, const laziness::OutputSelection& selection);

  std::vector<uint32_t> candidates_;
  std::vector<std::optional<uint32_t>> donors_;  // empty if there is no candidate
};

}  // namespace plait::detail
