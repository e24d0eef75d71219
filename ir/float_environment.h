// Shields plait's arithmetic from a thread's floating-point modes. Another library may have set
// flush-to-zero, denormals-are-zero or a rounding mode, or may have unmasked exceptions.
#pragma once

#include <cfenv>
#include <cstdint>

namespace plait::ir {

// While one lives, its thread has the default modes. If it had them already, the control registers are only
// read.
class DefaultFloatEnvironment {
 public:
  DefaultFloatEnvironment() : was_default_(is_default()) {
    if (was_default_) [[likely]]
      return;
    std::fegetenv(&callers_);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultFloatEnvironment(const DefaultFloatEnvironment&) = delete;
  DefaultFloatEnvironment& operator=(const DefaultFloatEnvironment&) = delete;
  ~DefaultFloatEnvironment() {
    if (!was_default_) [[unlikely]]
      std::fesetenv(&callers_);
  }

 private:
  static bool is_default() {
#if defined(__x86_64__)
    // The low six bits of MXCSR are the sticky exception flags. The x87 unit computes with long double, and
    // libc takes the rounding mode for printing and parsing from it.
    constexpr uint32_t kFlags = 0x3f, kDefaultMxcsr = 0x1f80;
    constexpr uint16_t kDefaultX87 = 0x37f;
    uint32_t mxcsr = 0;
    uint16_t x87 = 0;
    asm volatile("stmxcsr %0\n\tfnstcw %1" : "=m"(mxcsr), "=m"(x87));
    return (mxcsr & ~kFlags) == kDefaultMxcsr && x87 == kDefaultX87;
#elif defined(__aarch64__)
    uint64_t fpcr = 0;
    asm volatile("mrs %0, fpcr" : "=r"(fpcr));
    return fpcr == 0;
#else
    return false;
#endif
  }

  bool was_default_;
  std::fenv_t callers_;  // set only if it was not the default
};

}  // namespace plait::ir
