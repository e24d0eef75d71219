// Records the primitives as pending nodes. Public ops check their arguments, promote, and then call these,
// which trust what they are given. A result with no elements comes back already materialized, so no graph
// holds one. Any of them may evaluate, to bound the pending work.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string_view>

#include <absl/container/inlined_vector.h>
#include <plait/tensor.h>

#include "ir/algebra/variable_set.h"
#include "ir/linalg.h"
#include "ir/literal.h"
#include "ir/op.h"

namespace plait::ir {
struct Fourier;
struct Sorting;
}  // namespace plait::ir

namespace plait::detail {

// The library's own number, at every position: part of the kernel's code.
Tensor record_constant(ir::Literal value, const Shape& shape, Device device);
// A number that may change from call to call, at every position: an argument of the launch.
Tensor record_scalar(ir::Literal value, const Shape& shape, Device device);
// Either of those, for a number that is rounded to an f32 or a c64 that nobody asked for: see
// engine/recipes.h.
enum class Passing : uint8_t { compiled_in, at_launch };
Tensor record_default_float(ir::Literal rounded, ir::Literal exact, Passing passing, const Shape& shape,
                            Device device);
// i64[count]: 0, 1, 2, ...
Tensor record_iota(Extent count, Device device, Caller where);
// Stands for an argument of the function that is being traced.
Tensor record_parameter(DType dtype, const Shape& shape, Device device, Caller where);

// The operands broadcast to `shape`, and have the dtypes that the op table asks for. Here and in a concat, an
// extent that is required to equal another counts as equal.
Tensor record_elementwise(ir::Op op, DType result, const Shape& shape,
                          std::initializer_list<const Tensor*> operands, Caller where);

// `axes` is not empty, and holds no axis of extent 0 unless the result is empty too.
Tensor record_reduce(ir::Combiner combiner, const Tensor& source, ir::VariableSet axes, KeepDims keep,
                     Caller where);
// The same for a combiner of two operands, which have one shape.
Tensor record_contraction(ir::Combiner combiner, const Tensor& a, const Tensor& b, ir::VariableSet axes,
                          Caller where);

// The combiner is sum, prod, max or min. The source is not of a half type.
Tensor record_scan(ir::Combiner combiner, const Tensor& source, int axis, Caller where);
// The first `count` elements in sorted order, or their positions. The axis has at least that many.
Tensor record_sort(const ir::Sorting& sorting, const Tensor& source, Extent count, Caller where);

// The source is f32 or f64, and has the shape that the transform takes. Throws if it has too many axes.
Tensor record_fourier(const ir::Fourier& fourier, const Tensor& source, Caller where);

// Describes any strided view except a reshape. The position along a source axis is its start, plus step *
// (the position along `axis`) for each mapping that names it. An axis of the view that has no mapping is a
// broadcast.
struct AffineView {
  struct AxisMapping {
    int axis;
    int source_axis;
    int64_t step;
  };
  absl::InlinedVector<Extent, 4> starts;
  absl::InlinedVector<AxisMapping, 4> mappings;
};
Tensor record_view(const Tensor& source, const Shape& shape, const AffineView& view, Caller where);

// A new node that is a view of all of the source.
Tensor record_whole_view(const Tensor& source, Caller where);
// The same, but no tape watches it.
Tensor record_alias(const Tensor& source, Caller where);

// A strided view if strides can express it, or else a row-major value with storage of its own.
Tensor record_reshape(const Tensor& source, const Shape& shape, Caller where);
bool can_reshape_by_strides(const Tensor& source, const Shape& shape);

// Whether it is contiguous, or is traced and so has no layout.
bool is_packed(const Tensor& x);

// The results of the rest are row-major, and share no storage with their operands.
Tensor record_copy(const Tensor& source, Caller where);

// `before` has an amount for each axis, and `shape` gives the rest. A border is filled from the source, which
// is then not empty, or with a rank-0 `fill` of the source's dtype.
enum class Border : uint8_t { edge, reflect, wrap, symmetric };
Tensor record_pad(const Tensor& source, const Shape& before, const Shape& shape, Border border, Caller where);
Tensor record_pad(const Tensor& source, const Shape& before, const Shape& shape, const Tensor& fill,
                  Caller where);

// The parts have one dtype. Any of them may be empty.
Tensor record_concat(std::span<const Tensor> parts, int axis, const Shape& shape, Caller where);

// Rebinds `target` to its value with `value` in place of a region. That has the value's shape and the
// target's dtype, and holds no element twice.
void record_update(Tensor& target, const AffineView& region, const Tensor& value, Caller where);

// The parts of a loop or a cond, which regions/control.h puts together. The result has this number among the
// node's, unless it is empty.
struct Control;
class Siblings;
Tensor record_control(ir::Op op, std::shared_ptr<const Control> control, std::span<const Tensor> operands,
                      Device device, Caller where);
// The node alone, without its results: linalg/routines.h adds those. It is checked if it has any word.
Tensor record_linalg(const ir::Linalg& linalg, std::span<const Tensor> operands, Caller where);
Tensor record_result(const Tensor& control, const std::shared_ptr<Siblings>& siblings, int index, DType dtype,
                     const Shape& shape, Caller where);

// The i64 indices, counted from the start of an axis. A read of anything that is computed from the result
// throws, naming `op`, if one is out of range. `op` lasts for ever.
Tensor record_index_check(const Tensor& indices, Extent extent, std::string_view op, Caller where);

// In the view that these take, axis rank + k stands for the values of index tensor k, or for the position
// that a search probes. Such an axis maps to one whole axis of the source. The other tensors all have one
// shape, of that rank.
Tensor record_gather(const Tensor& source, const AffineView& view, std::span<const Tensor> indices,
                     Caller where);
Tensor record_search(ir::Op op, const Tensor& sorted, const AffineView& view, const Tensor& values,
                     Caller where);
// Rebinds `target`, as record_update does.
void record_scatter(ir::Op op, Tensor& target, const AffineView& view, const Tensor& values,
                    std::span<const Tensor> indices, Caller where);

}  // namespace plait::detail
