#include "frontend/engine/strides.h"

#include <algorithm>
#include <cstring>

#include <absl/container/inlined_vector.h>

namespace plait::detail {
namespace {

using Integers = absl::InlinedVector<int64_t, 8>;

// Elements at equal steps in memory: one axis, or several that could be merged.
struct Run {
  int64_t length;
  int64_t stride;
};

// The longest runs, innermost first.
absl::InlinedVector<Run, 8> runs_of(const Shape& shape, const Strides& strides) {
  absl::InlinedVector<Run, 8> runs;
  for (auto axis = std::ssize(shape); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    if (!runs.empty() && strides[axis] == runs.back().length * runs.back().stride) {
      runs.back().length *= shape[axis];
    } else {
      runs.push_back({shape[axis], strides[axis]});
    }
  }
  if (runs.empty()) runs.push_back({1, 1});
  return runs;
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
  if (node.layout == nullptr || node.numel == 0) return true;
  const auto runs = runs_of(node.shape, node.layout->strides);
  return runs.size() == 1 && runs.front().stride == 1;
}

// Each run is divided among the new axes, none of which may lie across two runs.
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
  const auto runs = runs_of(node.shape, strides_of(node));
  const int size = node.element_size();
  const std::byte* first = node.address();
  Integers positions(runs.size(), 0);
  int64_t offset = 0;
  for (int64_t element = 0; element < node.numel; ++element) {
    std::memcpy(destination + element * size, first + offset * size, size);
    for (size_t run = 0; run < runs.size(); ++run) {
      offset += runs[run].stride;
      if (++positions[run] < runs[run].length) break;
      offset -= runs[run].length * runs[run].stride;
      positions[run] = 0;
    }
  }
}

}  // namespace plait::detail
