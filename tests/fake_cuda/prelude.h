// What NVRTC has built in, for the host's compiler. It stands before each kernel's source, which is put in
// the namespace `device`. It includes no library's header, as it is compiled for every kernel.
#pragma once

#include "prelude_instructions.h"

#define __device__
#define __global__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define threadIdx hooks.thread
#define blockIdx hooks.block
#define gridDim hooks.grid

namespace device {

#define EXACT(name)                   \
  template <class... T>               \
  float name##f(T... x) {             \
    return __builtin_##name##f(x...); \
  }                                   \
  template <class... T>               \
  float name(float x, T... y) {       \
    return name##f(x, y...);          \
  }                                   \
  template <class... T>               \
  double name(double x, T... y) {     \
    return __builtin_##name(x, y...); \
  }
// A GPU's own functions cannot run here. These are more accurate.
#define APPROXIMATE(name)             \
  template <class... T>               \
  float name##f(T... x) {             \
    return __builtin_##name(x...);    \
  }                                   \
  template <class... T>               \
  double name(T... x) {               \
    return __builtin_##name##l(x...); \
  }

// clang-format off
EXACT(fabs) EXACT(floor) EXACT(ceil) EXACT(trunc) EXACT(rint) EXACT(sqrt) EXACT(copysign) EXACT(fmod) EXACT(fma)
APPROXIMATE(exp) APPROXIMATE(exp2) APPROXIMATE(expm1) APPROXIMATE(pow) APPROXIMATE(hypot) APPROXIMATE(erf)
APPROXIMATE(log) APPROXIMATE(log2) APPROXIMATE(log10) APPROXIMATE(log1p)
APPROXIMATE(sin) APPROXIMATE(cos) APPROXIMATE(tan) APPROXIMATE(asin) APPROXIMATE(acos) APPROXIMATE(atan)
APPROXIMATE(atan2) APPROXIMATE(sinh) APPROXIMATE(cosh) APPROXIMATE(tanh)
APPROXIMATE(asinh) APPROXIMATE(acosh) APPROXIMATE(atanh) APPROXIMATE(erfc)
inline float rsqrtf(float x) { return 1 / __builtin_sqrt(x); }
inline double rsqrt(double x) { return 1 / __builtin_sqrtl(x); }
// clang-format on
extern "C" long double lgammal_r(long double x, int* sign);
inline double lgamma(double x) {
  int sign = 0;
  return lgammal_r(x, &sign);
}
inline float lgammaf(float x) { return lgamma(x); }
// By bisection of the result's bits.
inline double erfinv(double x) {
  const double a = __builtin_fabs(x);
  if (!(a < 1)) return a == 1 ? x / 0.0 : __builtin_nan("");
  Word found = 0;
  for (Word bit = Word{1} << 62; bit != 0; bit >>= 1) {
    const double y = __builtin_bit_cast(double, found | bit);
    if (a < 0.5 ? __builtin_erfl(y) <= a : __builtin_erfcl(y) >= 1 - a) found |= bit;
  }
  return __builtin_copysign(__builtin_bit_cast(double, found), x);
}
inline float erfinvf(float x) { return erfinv(x); }

template <class T>
struct Parameter {
  static T read(const Word*& next) {
    T value;
    memcpy(&value, next++, sizeof value);
    return value;
  }
};

// A host address comes out with the tag set, and faults in turn.
template <class T>
struct Parameter<T*> {
  static T* read(const Word*& next) { return reinterpret_cast<T*>(*next++ ^ plait::fake_cuda::kDeviceTag); }
};

// A constructor, because braces evaluate their arguments in order.
struct Call {
  template <class... T>
  Call(void (*kernel)(T...), T... arguments) {
    kernel(arguments...);
  }
};

template <class... T>
void call(void (*kernel)(T...), const Word* words) {
  Call{kernel, Parameter<T>::read(words)...};
}

template <class... T>
constexpr int arity(void (*)(T...)) {
  return sizeof...(T);
}

}  // namespace device
