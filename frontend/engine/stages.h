// Converts a public Stage to the runtime's.
#pragma once

#include <plait/engine.h>

#include "frontend/errors.h"
#include "runtime/inspect/stage.h"

namespace plait::detail {

inline runtime::Stage to_runtime(Stage stage, const Call& call) {
  static_assert(static_cast<int>(Stage::html) == static_cast<int>(runtime::Stage::html));
  if (static_cast<size_t>(stage) >= runtime::kStageNames.size())
    call.fail<Error>("there is no stage number ", static_cast<int>(stage));
  return static_cast<runtime::Stage>(stage);
}

}  // namespace plait::detail
