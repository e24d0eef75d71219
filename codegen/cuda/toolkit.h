// Where the libraries of NVIDIA's toolkit may be.
#pragma once

#include <string>
#include <vector>

namespace plait::codegen {

// The releases of CUDA whose libraries plait can use.
inline constexpr int kOldestToolkit = 12;
inline constexpr int kNewestToolkit = 13;

// The files to try for a library such as "nvrtc", from the newest release that is no newer than
// `newest_major`: in the folder of the file `beside`, if that names one, among Python's packages, on the
// loader's path, and in the usual folders. A library that is loaded or in LD_LIBRARY_PATH hides Python's.
std::vector<std::string> toolkit_files(const std::string& library, int newest_major,
                                       const std::string& beside = "");

}  // namespace plait::codegen
