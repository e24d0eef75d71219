// Tells which of NVIDIA's libraries a benchmark runs with.
#pragma once

#include <cstdlib>
#include <fstream>
#include <stdexcept>
#include <string>
#include <string_view>

#include <plait/plait.h>

namespace plait::bench {

// The path of the library in this process whose file name starts with `name`, or else "unknown".
inline std::string loaded_library(const std::string& name) {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.find("/" + name) != std::string::npos) return line.substr(line.find('/'));
  }
  return "unknown";
}

// Loads NVRTC and cuBLASLt, and names their files. Without cuBLASLt plait quietly multiplies in its own
// kernels, so this throws unless the user has turned it off. tools/gpu-check reads the text.
inline std::string describe_cuda_libraries(Device gpu) {
  const Tensor x = ones({64, 64}).to(gpu);
  const Counters before = counters();
  matmul(x, x).eval();
  synchronize(gpu);
  const std::string nvrtc = "NVRTC " + loaded_library("libnvrtc.so");
  if ((counters() - before).library_calls > 0)
    return nvrtc + " and cuBLASLt " + loaded_library("libcublasLt.so");

  const char* setting = std::getenv("PLAIT_CUBLASLT");
  if (setting != nullptr && std::string_view(setting) == "0") return nvrtc + " and no cuBLASLt";
  throw std::runtime_error(
      "there is no working cuBLASLt: install nvidia-cublas from PyPI, or set PLAIT_CUBLASLT to its file, or "
      "to 0 "
      "to time plait's own products");
}

}  // namespace plait::bench
