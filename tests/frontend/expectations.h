// Expectations about values and errors, for tests of the public API.
#pragma once

#include <array>
#include <functional>
#include <limits>
#include <string_view>
#include <typeinfo>
#include <vector>

#include <gtest/gtest.h>
#include <plait/plait.h>

namespace plait {

using Values = std::vector<double>;

inline constexpr double kInf = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

inline constexpr std::array kAllDTypes = {boolean, u8, i8, u16, i16, u32, i32, u64, i64, f16, bf16, f32, f64};
inline constexpr std::array kNumberDTypes = {u8, i8, u16, i16, u32, i32, u64, i64, f16, bf16, f32, f64};
inline constexpr std::array kSignedDTypes = {i8, i16, i32, i64};
inline constexpr std::array kUnsignedDTypes = {u8, u16, u32, u64};
inline constexpr std::array kFloatDTypes = {f16, bf16, f32, f64};

// A stored vector, made with no kernel.
Tensor vector_of(const Values& values, DType dtype = f32);
// A stored tensor that holds 0, 1, 2, ... in row-major order.
Tensor counting(const Shape& shape, DType dtype = f32);

// Exactly these values: NaN matches NaN, and the zeros differ.
testing::AssertionResult holds(const Tensor& x, const Values& values);
testing::AssertionResult holds(const Tensor& x, DType dtype, const Values& values);
testing::AssertionResult holds(const Tensor& x, const Shape& shape, const Values& values);
// Within `epsilons` times the dtype's epsilon times max(1, |value|).
testing::AssertionResult is_near(const Tensor& x, const Values& values, double epsilons);

// The message must have `text` in it, and start with the name of `file`.
testing::AssertionResult is_refused(const std::function<void()>& call, const std::type_info& type,
                                    std::string_view text, std::string_view file);

#define EXPECT_REFUSED(type, text, ...) \
  EXPECT_TRUE(is_refused([&] { (void)(__VA_ARGS__); }, typeid(type), text, __FILE__))

}  // namespace plait
