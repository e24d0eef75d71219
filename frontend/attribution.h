// The place that attributed_to has put in force on this thread.
#pragma once

#include <plait/caller.h>

namespace plait::detail {

// Its line is 0 if there is none.
inline constinit thread_local Caller attribution;

inline Caller attributed(Caller own) { return attribution.line() == 0 ? own : attribution; }

}  // namespace plait::detail
