// Windows that slide over the last axes of a tensor, as convolutions and pooling see them.
#pragma once

#include <cstdint>

#include <absl/container/inlined_vector.h>

#include "frontend/ops/term.h"
#include "frontend/ops/view_builder.h"

namespace plait::detail {

// From an option that has an entry for each of `rank` axes, or one for all. Throws if it is below `least`.
Extent window_option(const Call& call, const char* name, const Shape& list, int axis, int rank,
                     int64_t least);

class Windows {
 public:
  // Each list has an entry for each axis, or one for all.
  struct Options {
    const Shape& size;
    const Shape& stride;
    const Shape& padding;
    const Shape& dilation;
    bool ceil_mode = false;
  };

  struct Axis {
    Extent size;
    int64_t stride;
    int64_t dilation;
    Extent padding;
    Extent count = 0;    // of windows
    Extent overrun = 0;  // of the last one, beyond the padding
  };

  // Throws unless the options are valid, and a window fits into the padded x.
  Windows(const Call& call, const Tensor& x, int rank, const Options& options);

  const absl::InlinedVector<Axis, 2>& axes() const { return axes_; }

  // x with all that the windows reach outside it. The fills have rank 0.
  Term padded(const Term& x, const Term& fill) const { return extended(x, fill, true, true); }
  Term padded(const Term& x, const Term& fill, const Term& overrun_fill) const {
    return extended(extended(x, fill, true, false), overrun_fill, false, true);
  }

  // On a view of a padded tensor of that rank, each appends axes: over the windows, or inside one.
  void map_across(ViewBuilder& view, int source_rank) const;
  void map_inside(ViewBuilder& view, int source_rank) const;

 private:
  Term extended(const Term& x, const Term& fill, bool by_padding, bool by_overrun) const;

  absl::InlinedVector<Axis, 2> axes_;
};

}  // namespace plait::detail
