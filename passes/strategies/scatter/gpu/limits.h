// The sizes at which a GPU changes from one way of scattering to another.
#pragma once

#include <cstdint>

namespace plait::passes {

// If no more values than this may meet in an element, one thread takes them in turn. That is about as quick
// as the two more launches of any other way.
inline constexpr int64_t kFewScatteredValues = 32;

// A pass over a table with so many elements for each value costs less than sorting the values.
inline constexpr int64_t kMaxTableElementsPerValue = 8;

}  // namespace plait::passes
