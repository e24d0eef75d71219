// What the fake NVRTC gives in place of a cubin or PTX, and the fake driver loads: the source, and its
// target.
#pragma once

#include <optional>
#include <string>

namespace plait::fake_cuda {

struct Image {
  bool is_cubin = false;
  int architecture = 0;
  std::string source;

  std::string encode() const {
    return (is_cubin ? "// cubin " : "// ptx ") + std::to_string(architecture) + "\n" + source;
  }

  static std::optional<Image> decode(const std::string& text) {
    const bool is_cubin = text.starts_with("// cubin ");
    if (!is_cubin && !text.starts_with("// ptx ")) return std::nullopt;
    return Image{is_cubin, std::stoi(text.substr(text.find(' ', 3))), text.substr(text.find('\n') + 1)};
  }
};

}  // namespace plait::fake_cuda
