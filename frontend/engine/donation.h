// Finds the inputs of an evaluation whose memory it may overwrite, because nobody could see it afterwards.
//
// A node dies with the evaluation if every reference to it is an edge from a node that is stored or dies. A
// buffer dies if every reference to it is from such a node. Both are counted, so whatever else might see the
// memory, be it a handle, a storage or another thread's evaluation, keeps it.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "frontend/engine/retention.h"
#include "frontend/engine/walk.h"

namespace plait::detail {

class DonatedInputs {
 public:
  // It must come before the evaluation takes references of its own to the inputs' buffers.
  void find(const Walk& walk, const Retention& retention);

  // The place of the donated input in whose buffer the one at `place` lies. That may be itself.
  std::optional<uint32_t> home_of(uint32_t place) const {
    return homes_.empty() ? std::nullopt : homes_[place];
  }

 private:
  void find_candidates(const Walk& walk, const Retention& retention);
  void settle_shared(const Walk& walk, const Retention& retention);

  std::vector<uint32_t> candidates_;
  std::vector<std::optional<uint32_t>> homes_;  // empty if there is no candidate
};

}  // namespace plait::detail
