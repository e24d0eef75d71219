// Finds the libraries of wheels, such as nvidia-cuda-nvrtc and scipy-openblas32, without running Python.
#pragma once

#include <string>
#include <vector>

namespace plait::codegen {

// Adds a folder of Python packages, which is searched before those that the environment names.
void add_python_packages(std::string folder);

// The paths that match a shell pattern, such as "/nvidia/*/lib", among the packages of the Python that the
// user has chosen, best first. A relative path in any variable is ignored, so that the current directory
// never supplies a library.
std::vector<std::string> find_in_python_packages(const char* pattern);

// CUDA 13's wheels share nvidia/cu13/lib. Each of CUDA 12's has its own, such as nvidia/cuda_nvrtc/lib.
inline std::vector<std::string> nvidia_wheel_folders() { return find_in_python_packages("/nvidia/*/lib"); }

}  // namespace plait::codegen
