// Computing with extents that may be named. Each function works both eagerly and inside trace, which suits
// code that takes its shapes from a file or from another library's graph.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include <plait/tensor.h>

#pragma GCC visibility push(default)
namespace plait {

Extent min_extent(Extent a, Extent b);
Extent max_extent(Extent a, Extent b);

// Whether a >= b for all sizes that the checks so far allow. It is false if that cannot be proved.
bool is_always_at_least(Extent a, Extent b);

// Its value if every name stood for `size`. It suits a guess, which a requirement then checks.
int64_t extent_if_all(Extent extent, int64_t size, Caller = Caller::current());

// Each throws ShapeError with the message unless its condition holds. If that depends on a name, each call of
// the Function checks it.
void require_at_least(Extent a, Extent b, std::string_view message, Caller = Caller::current());
void require_equal(Extent a, Extent b, std::string_view message, Caller = Caller::current());

// The elements of a tensor of integers or booleans, in row-major order. It has at most 1,024. Inside trace,
// arithmetic on extents and constants folds into formulas, through views, joins and look-ups. Any other
// traced element becomes a measured size, and a call throws if that is negative.
std::vector<Extent> as_extents(Arg x);
// The same, but it measures nothing: an element that would be measured is none.
std::vector<std::optional<Extent>> known_extents(Arg x);

}  // namespace plait
#pragma GCC visibility pop
