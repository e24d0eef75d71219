// Python and NumPy convert numbers under the thread's floating-point modes, such as flush-to-zero, which
// another library may have set.
#pragma once

#include <cfenv>

namespace plait::python {

// While one lives, its thread has the default modes.
class DefaultFloats {
 public:
  DefaultFloats() {
    std::fegetenv(&callers_);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultFloats(const DefaultFloats&) = delete;
  DefaultFloats& operator=(const DefaultFloats&) = delete;
  ~DefaultFloats() { std::fesetenv(&callers_); }

 private:
  std::fenv_t callers_{};
};

}  // namespace plait::python
