#include "codegen/cuda/helpers.h"

#include <array>
#include <ranges>
#include <string_view>
#include <utility>

#include <absl/strings/ascii.h>

#include "codegen/cuda/instructions.h"

namespace plait::codegen::cuda {
namespace {

// Each may use those before it.
constexpr auto kHelpers = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"LANES", R"(
#define LANES(count) _Pragma("unroll") for (Index i0 = 0; i0 < count; ++i0)
)"},
    {"least", R"(
__device__ inline Index least(Index a, Index b) { return a < b ? a : b; }
)"},
    {"greatest", R"(
__device__ inline Index greatest(Index a, Index b) { return a < b ? b : a; }
)"},
    {"quotient", R"(
// Given a >= 0. Unsigned division is the cheaper one.
__device__ inline Index quotient(Index a, Index d) { return sizeof(Index) == 4 ? u32(a) / u32(d) : u64(a) / u64(d); }
)"},
    {"rest", R"(
__device__ inline Index rest(Index a, Index d) { return a - quotient(a, d) * d; }
)"},
    {"floor_quotient", R"(
__device__ inline Index floor_quotient(Index a, Index d) { return a < 0 ? ~quotient(~a, d) : quotient(a, d); }
)"},
    {"floor_rest", R"(
__device__ inline Index floor_rest(Index a, Index d) { return a - floor_quotient(a, d) * d; }
)"},
    {"bit_cast", R"(
template <class To, class From>
__device__ inline To bit_cast(From x) {
  To result;
  memcpy(&result, &x, sizeof result);
  return result;
}
)"},
    {"Packet", R"(
template <class T, int N>
struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Packet {
  T lane[N];
};
)"},
    {"load_vector", R"(
template <class V, class T, int N>
__device__ inline void load_vector(V (&value)[N], const T* from) {
  const Packet<T, N> packet = *reinterpret_cast<const Packet<T, N>*>(from);
  LANES(N) value[i0] = packet.lane[i0];
}
)"},
    {"store_vector", R"(
template <class T, class V, int N>
__device__ inline void store_vector(T* to, const V (&value)[N]) {
  Packet<T, N> packet;
  LANES(N) packet.lane[i0] = value[i0];
  *reinterpret_cast<Packet<T, N>*>(to) = packet;
}
)"},
    {"fill_vector", R"(
template <int N, class T, class V>
__device__ inline void fill_vector(T* to, V value) {
  V copies[N];
  LANES(N) copies[i0] = value;
  store_vector(to, copies);
}
)"},
    {"load_unaligned", R"(
template <class T>
__device__ inline T load_unaligned(const T* from) {
  Packet<u8, sizeof(T)> bytes;
  LANES(Index(sizeof(T))) bytes.lane[i0] = reinterpret_cast<const u8*>(from)[i0];
  return bit_cast<T>(bytes);
}
)"},
    {"store_unaligned", R"(
template <class T>
__device__ inline void store_unaligned(T* to, T value) {
  const auto bytes = bit_cast<Packet<u8, sizeof(T)>>(value);
  LANES(Index(sizeof(T))) reinterpret_cast<u8*>(to)[i0] = bytes.lane[i0];
}
)"},
    {"from_f16", R"(
__device__ inline f32 from_f16(f16 x) {
  f32 result;
  asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(x));
  return result;
}
)"},
    {"to_f16", R"(
__device__ inline f16 to_f16(f32 x) {
  f16 result;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(result) : "f"(x));
  return result;
}
)"},
    {"from_bf16", R"(
__device__ inline f32 from_bf16(bf16 x) { return bit_cast<f32>(u32(x) << 16); }
)"},
    {"to_bf16", R"(
__device__ inline bf16 to_bf16(f32 x) {
#if __CUDA_ARCH__ >= 800
  bf16 result;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(result) : "f"(x));
  return result;
#else
  const u32 bits = bit_cast<u32>(x);
  return x != x ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
#endif
}
)"},
    {"from_f8e4m3", R"(
__device__ inline f32 from_f8e4m3(f8e4m3 x) {
  const u32 aligned = u32(i8(x)) << 7 & 0xbf80;
  return from_f16(f16(aligned | ((aligned + 0x80) & 0x4000))) * 256;
}
)"},
    {"from_f8e5m2", R"(
__device__ inline f32 from_f8e5m2(f8e5m2 x) { return from_f16(f16(x << 8)); }
)"},
    {"to_float8", R"(
// The hardware's conversions saturate, so they would turn an overflow into a finite number.
template <int fraction_bits, int bias, u32 overflow, u32 nan>
__device__ inline u8 to_float8(f32 x) {
  constexpr int dropped = 23 - fraction_bits;
  constexpr u32 rebias = u32(127 - bias) << 23, offset = u32(128 + dropped - bias) << 23;
  const u32 magnitude = bit_cast<u32>(x) & 0x7fffffff, rebiased = magnitude - rebias;
  const u32 normal = (rebiased + (1u << (dropped - 1)) - 1 + (rebiased >> dropped & 1)) >> dropped;
  const u32 subnormal = bit_cast<u32>(fabsf(x) + bit_cast<f32>(offset)) - offset;
  const u32 rounded = magnitude < rebias + (1u << 23) ? subnormal : normal < overflow ? normal : overflow;
  return u8((bit_cast<u32>(x) >> 24 & 0x80) | (x != x ? nan : rounded));
}
)"},
    {"to_f8e4m3", R"(
__device__ inline f8e4m3 to_f8e4m3(f32 x) { return to_float8<3, 7, 0x7f, 0x7f>(x); }
)"},
    {"to_f8e5m2", R"(
__device__ inline f8e5m2 to_f8e5m2(f32 x) { return to_float8<2, 15, 0x7c, 0x7e>(x); }
)"},
    {"to_odd_f32", R"(
// Rounds to odd, so that rounding again to a narrower float gives what rounding once would.
__device__ inline f32 to_odd_f32(f64 x) {
  const f32 nearest = f32(x);
  return bit_cast<f32>((bit_cast<u32>(nearest) - (fabs(f64(nearest)) > fabs(x))) | (f64(nearest) != x));
}
)"},
    {"to_odd_f64", R"(
template <class T>
__device__ inline f64 to_odd_f64(T x) {
  const u64 sticky = (u64(x) | ((u64(x) & 2047) + 2047)) & ~u64(2047);
  return fabs(f64(x)) < 0x1p53 ? f64(x) : f64(T(sticky));
}
)"},
    {"is_signed", R"(
template <class T>
constexpr bool is_signed = T(-1) < T(1);
)"},
    {"to_integer", R"(
template <class T, class Float>
__device__ inline T to_integer(Float x) {
  constexpr T highest = T(~u64(0) >> (64 - 8 * sizeof(T) + is_signed<T>));
  constexpr T lowest = T(~highest);
  return x != x ? T(0) : x <= Float(lowest) ? lowest : x >= Float(highest) ? highest : T(x);
}
)"},
    {"maximum", R"(
// NaN wins, and +0 is above -0.
template <class T>
__device__ inline T maximum(T a, T b) {
  return a == b ? (copysign(T(1), a) < 0 ? b : a) : a != a || a > b ? a : b;
}
#if __CUDA_ARCH__ >= 800
__device__ inline f32 maximum(f32 a, f32 b) {
  f32 result;
  asm("max.NaN.f32 %0, %1, %2;" : "=f"(result) : "f"(a), "f"(b));
  return result;
}
#endif
)"},
    {"minimum", R"(
// NaN wins, and -0 is below +0.
template <class T>
__device__ inline T minimum(T a, T b) {
  return a == b ? (copysign(T(1), a) < 0 ? a : b) : a != a || a < b ? a : b;
}
#if __CUDA_ARCH__ >= 800
__device__ inline f32 minimum(f32 a, f32 b) {
  f32 result;
  asm("min.NaN.f32 %0, %1, %2;" : "=f"(result) : "f"(a), "f"(b));
  return result;
}
#endif
)"},
    {"Division", R"(
template <class T>
struct Division {
  T whole, left;
};
)"},
    {"divide_integers", R"(
// Rounds down, and never traps.
template <class T>
__device__ inline Division<T> divide_integers(T a, T b) {
  if (b == 0 || (is_signed<T> && b == T(-1))) return {T(u64(a) * u64(b)), T(0)};
  const T whole = T(a / b), left = T(a % b);
  if (left != 0 && (left < T(1)) != (b < T(1))) return {T(whole - 1), T(left + b)};
  return {whole, left};
}
)"},
    {"divide_floats", R"(
// From the exact remainder, as floor(a / b) is one too high when the division rounds up.
template <class T>
__device__ inline Division<T> divide_floats(T a, T b) {
  const T truncated = fmod(a, b);
  const bool rounded_up = truncated != 0 && (truncated < 0) != (b < 0);
  const T left = truncated == 0 ? copysign(T(0), b) : rounded_up ? truncated + b : truncated;
  const T multiple = (a - truncated) / b;
  const T nearly = rounded_up ? multiple - 1 : multiple;
  const T below = floor(nearly);
  return {b == 0 ? a / b : nearly == 0 ? copysign(T(0), a / b) : nearly - below > T(0.5) ? below + 1 : below, left};
}
)"},
    {"digamma", R"(
// CUDA has none. This is the difference from its value at its positive root, which is 0: ten steps of the
// recurrence, and the asymptotic series. Every term has the factor `distance`, so nothing cancels.
template <class T>
__device__ inline T digamma(T x) {
  const f64 root = 1.4616321449683622, rest_of_root = 9.549995429965697e-17;
  const T pi = T(3.141592653589793);
  const T y = x < 0 ? 1 - x : x;
  const T distance = (y - T(root)) - T((root - T(root)) + rest_of_root);
  const T a = 1 / (y + 10), b = T(1 / (root + 10));
  const T terms[] = {T(1. / 12), T(-691. / 32760), T(1. / 132), T(-1. / 240), T(1. / 252), T(-1. / 120), T(1. / 12)};
  T series = 0, slope = 0;  // at b^2, and from there to a^2
#pragma unroll
  for (int k = 0; k < 7; ++k) {
    series = series * (b * b) + terms[k];
    slope = slope * (a * a) + series;
  }
  T sum = distance * a * b * (T(0.5) + (a + b) * slope);
#pragma unroll
  for (int k = 9; k >= 0; --k) sum += distance * T(1 / (root + k)) / (k == 0 ? y : y + k);
  sum = a == 0 ? y : sum + T(log1p(distance * b));
  if (!(x < 0)) return sum;
  const T r = x - rint(x);
  return r == 0 ? r / r : sum - pi / T(tan(pi * r));
}
)"},
    {"integer_pow", R"(
template <class T>
__device__ inline T integer_pow(T base, T exponent) {
  const bool inverts = is_signed<T> && i64(exponent) < 0;
  if (inverts && base != T(1) && base != T(-1)) return 0;
  u64 power = 1, square = u64(base);
  for (u64 bits = inverts ? u64(exponent) & 1 : u64(exponent); bits != 0; bits >>= 1, square *= square) {
    if (bits & 1) power *= square;
  }
  return T(power);
}
)"},
    {"shift_left", R"(
template <class T>
__device__ inline T shift_left(T x, T count) {
  return u64(count) < 8 * sizeof(T) ? T(u64(x) << count) : T(0);
}
)"},
    {"shift_right", R"(
template <class T>
__device__ inline T shift_right(T x, T count) {
  return u64(count) < 8 * sizeof(T) ? T(x >> count) : is_signed<T> ? T(x >> (8 * sizeof(T) - 1)) : T(0);
}
)"},
});

// Whether the code calls or instantiates it.
bool uses(const std::string& code, std::string_view name) {
  for (size_t at = code.find(name); at != std::string::npos; at = code.find(name, at + 1)) {
    const bool starts_a_word = at == 0 || (!absl::ascii_isalnum(code[at - 1]) && code[at - 1] != '_');
    const char next = code[at + name.size()];
    if (starts_a_word && (next == '(' || next == '<')) return true;
  }
  return false;
}

}  // namespace

std::string helpers_for(const std::string& code) {
  std::string helpers;
  const auto add_those_used = [&](const auto& table) {
    for (const auto& [name, source] : std::views::reverse(table)) {
      if (uses(code, name) || uses(helpers, name)) helpers.insert(0, source);
    }
  };
  add_those_used(instruction_helpers());
  add_those_used(kHelpers);
  return helpers;
}

std::string type_definitions() {
  return R"(typedef unsigned char u8, f8e4m3, f8e5m2;
typedef signed char i8;
typedef unsigned short u16, f16, bf16;
typedef short i16;
typedef unsigned u32;
typedef int i32;
typedef unsigned long long u64;
typedef long long i64;
typedef float f32;
typedef double f64;
)";
}

}  // namespace plait::codegen::cuda
