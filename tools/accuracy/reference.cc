#include "tools/accuracy/reference.h"

#include <algorithm>
#include <cmath>
#include <string>

#if defined(__x86_64__)
#include <dlfcn.h>
#include <immintrin.h>
#endif

namespace accuracy {
namespace {

#if defined(__x86_64__)
constexpr size_t kLanes = 4;

__attribute__((target("avx2"))) size_t call_vectors(void* symbol, std::span<const float> inputs,
                                                    std::span<double> results) {
  const auto function = reinterpret_cast<__m256d (*)(__m256d)>(symbol);
  size_t done = 0;
  for (; done + kLanes <= inputs.size(); done += kLanes) {
    _mm256_storeu_pd(&results[done], function(_mm256_cvtps_pd(_mm_loadu_ps(&inputs[done]))));
  }
  return done;
}

// Returns how many results glibc's vector library gave. Which functions it has depends on its version.
size_t compute_with_libmvec(std::string_view name, std::span<const float> inputs, std::span<double> results) {
  static void* const library = __builtin_cpu_supports("avx2") ? dlopen("libmvec.so.1", RTLD_NOW) : nullptr;
  void* symbol = library != nullptr ? dlsym(library, ("_ZGVdN4v_" + std::string(name)).c_str()) : nullptr;
  return symbol != nullptr ? call_vectors(symbol, inputs, results) : 0;
}
#else
size_t compute_with_libmvec(std::string_view, std::span<const float>, std::span<double>) { return 0; }
#endif

// Where a monotonic function has overflowed, saturated or left its domain, which is where libm is slowest.
bool is_flat(const Function& function, float first, float last) {
  if (function.magnitude_if_negative != nullptr) return false;
  const double at_first = function.in_double(first, 0);
  const double at_last = function.in_double(last, 0);
  // A domain is an interval that holds 1 or reaches zero, so it cannot lie within a run that avoids 1.
  if (std::isnan(at_first) && std::isnan(at_last)) return !(first <= 1 && 1 <= last);
  return !function.is_periodic && at_first == at_last;
}

}  // namespace

void compute_reference(const Function& function, std::span<const float> inputs, std::span<double> results) {
  if (is_flat(function, inputs.front(), inputs.back())) {
    std::ranges::fill(results, function.in_double(inputs.front(), 0));
    return;
  }
  for (size_t i = compute_with_libmvec(function.name, inputs, results); i < inputs.size(); ++i) {
    results[i] = function.in_double(inputs[i], 0);
  }
}

}  // namespace accuracy
