// Finds the folders of NVIDIA's wheels, such as nvidia-cuda-nvrtc, without running Python.
#pragma once

#include <string>
#include <vector>

namespace plait::codegen {

// Adds a folder of Python packages, which is searched before those that the environment names.
void add_python_packages(std::string folder);

// The nvidia/*/lib folders among the packages of the Python that the user has chosen, best first. A relative
// path in any variable is ignored, so that the current directory never supplies a library.
std::vector<std::string> nvidia_wheel_folders();

}  // namespace plait::codegen
