#include "frontend/engine/strides.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

#include <absl/container/inlined_vector.h>

namespace plait::detail {
namespace {

using Integers = absl::InlinedVector<int64_t, 8>;

// Elements at equal steps in memory: one axis, or several that could be merged.
struct Run {
  int64_t length;
  int64_t stride;
};

// Merges axes into the longest possible runs, and returns them innermost first.
absl::InlinedVector<Run, 8> runs_of(const Shape& shape, const Strides& strides) {
  absl::InlinedVector<Run, 8> runs;
  for (auto axis = std::ssize(shape); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    int64_t next = 0;
    if (!runs.empty() && !__builtin_mul_overflow(runs.back().length, runs.back().stride, &next) &&
        strides[axis] == next) {
      runs.back().length *= shape[axis];
    } else {
      runs.push_back({shape[axis], strides[axis]});
    }
  }
  if (runs.empty()) runs.push_back({1, 1});
  return runs;
}

// Calls `visit` with the byte offset and the size of each block of adjacent elements, in row-major order.
template <class Visit>
void for_each_block(const Node& node, const Strides& strides, Visit visit) {
  auto runs = runs_of(node.shape, strides);
  const int64_t block = runs.front().stride == 1 ? std::exchange(runs.front().length, 1) : 1;
  const int size = node.element_size();
  Integers positions(runs.size(), 0);
  int64_t offset = 0;
  for (int64_t element = 0; element < node.numel; element += block) {
    visit(offset * size, block * size);
    for (size_t run = 0; run < runs.size(); ++run) {
      if (++positions[run] < runs[run].length) {
        offset += runs[run].stride;
        break;
      }
      offset -= (runs[run].length - 1) * runs[run].stride;
      positions[run] = 0;
    }
  }
}

}  // namespace

Strides row_major_strides(const Shape& shape) {
  Integers strides(shape.size());
  int64_t stride = 1;
  for (auto axis = std::ssize(shape); axis-- > 0;) {
    strides[axis] = stride;
    stride *= std::max<int64_t>(shape[axis], 1);
  }
  return Strides(strides);
}

Strides strides_of(const Node& node) {
  return node.layout != nullptr ? node.layout->strides : row_major_strides(node.shape);
}

bool is_contiguous(const Node& node) {
  return node.layout == nullptr || is_row_major(node.shape, node.layout->strides);
}

bool is_row_major(const Shape& shape, const Strides& strides) {
  if (std::ranges::count(words_of(shape), 0) > 0) return true;
  const auto runs = runs_of(shape, strides);
  return runs.size() == 1 && runs.front().stride == 1;
}

// Splits each run among the new axes. It fails if a new axis would span two runs.
std::optional<Strides> reshaped_strides(const Node& node, const Shape& shape) {
  if (is_contiguous(node)) return row_major_strides(shape);
  const auto runs = runs_of(node.shape, node.layout->strides);
  const Run* run = runs.data();
  int64_t covered = 1;
  Integers strides(shape.size());
  for (auto axis = std::ssize(shape); axis-- > 0;) {
    if (covered == run->length && shape[axis] != 1) {
      ++run;
      covered = 1;
    }
    strides[axis] = covered * run->stride;
    covered *= shape[axis];
    if (run->length % covered != 0) return std::nullopt;
  }
  return Strides(strides);
}

void gather(const Node& node, std::byte* destination) {
  const std::byte* first = node.address();
  for_each_block(node, strides_of(node), [&](int64_t offset, size_t bytes) {
    std::memcpy(std::exchange(destination, destination + bytes), first + offset, bytes);
  });
}

void scatter(const Node& node, const std::byte* elements, std::byte* first, const Strides& strides) {
  for_each_block(node, strides, [&](int64_t offset, size_t bytes) {
    std::memcpy(first + offset, std::exchange(elements, elements + bytes), bytes);
  });
}

std::optional<Reach> reach_of(const Shape& shape, const Strides& strides, int element_size) {
  if (std::ranges::count(shape, 0) > 0) return Reach{};
  Reach reach{0, element_size};
  for (std::ptrdiff_t axis = 0; axis < std::ssize(shape); ++axis) {
    int64_t distance = 0;
    int64_t& side = strides[axis] < 0 ? reach.begin : reach.end;
    if (__builtin_mul_overflow(strides[axis], (shape[axis] - 1) * element_size, &distance) ||
        __builtin_add_overflow(side, distance, &side))
      return std::nullopt;
  }
  int64_t length = 0;
  return __builtin_sub_overflow(reach.end, reach.begin, &length) ? std::nullopt : std::optional(reach);
}

Reach checked_reach(const Call& call, const void* first, DType dtype, const Shape& shape,
                    const Strides& strides) {
  check_rank_of_strides(call, shape, strides);
  const std::optional<Reach> reach = reach_of(shape, strides, ir::byte_size(to_ir(dtype)));
  if (!reach)
    call.fail<ShapeError>("the strides ", describe(strides), " span more bytes than fit in 63 bits");
  if (first == nullptr && reach->end > 0) call.fail<Error>("the address of the elements is null");
  return *reach;
}

void check_rank_of_strides(const Call& call, const Shape& shape, const Strides& strides) {
  if (strides.size() == shape.size()) return;
  call.fail<ShapeError>("the strides ", describe(strides), " do not have the rank of the shape ",
                        describe(shape));
}

bool has_distinct_places(const Shape& shape, const Strides& strides) {
  if (std::ranges::count(shape, 0) > 0) return true;
  auto runs = runs_of(shape, strides);
  std::ranges::sort(runs, {}, [](const Run& run) { return std::abs(run.stride); });
  int64_t spanned = 1;
  for (const Run& run : runs) {
    if (std::abs(run.stride) < spanned) return false;
    spanned += (run.length - 1) * std::abs(run.stride);
  }
  return true;
}

}  // namespace plait::detail
