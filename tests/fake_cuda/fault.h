#pragma once

#include <cstdio>
#include <cstdlib>
#include <string>

namespace plait::fake_cuda {

// For what would hang a real device, or corrupt its memory, with no error to return.
[[noreturn]] inline void fault(const std::string& what) {
  std::fprintf(stderr, "fake CUDA device: %s\n", what.c_str());
  std::abort();
}

}  // namespace plait::fake_cuda
