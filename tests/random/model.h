// The eager model of ops that only move elements. The interpreter cannot judge these alone, as the graph that
// it reads is built by the code under test.
#pragma once

#include <cstdint>
#include <string>

#include <absl/functional/function_ref.h>

#include "tests/random/operation.h"

namespace plait::fuzz {

inline constexpr int64_t kMaxModelElements = 5000;

using Position = Extents;

int64_t flatten(const Position& position, std::span<const int64_t> shape);
Position unflatten(int64_t element, const Extents& shape);

uint64_t model_at(const Value& value, const Position& position);

// Adds a model to the value, if every operand has one. Throws unless the tensor has this shape.
Value with_elements(Value value, const Call& call, const Extents& shape,
                    absl::FunctionRef<uint64_t(Position)> element);
// Likewise, where `move` turns a position in the result into one in the first operand.
Value with_moves(Value value, const Call& call, const Extents& shape,
                 absl::FunctionRef<void(Position&)> move);

}  // namespace plait::fuzz
