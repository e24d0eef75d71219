// From an image file to a network's input.
#pragma once

#include <filesystem>

#include "examples/models/networks/json.h"
#include "examples/models/networks/weights.h"

namespace models {

// JPEG, PNG, BMP, GIF or PNM, by stb_image, as u8[3, height, width]. It is turned upright as its EXIF
// data says.
Tensor read_image(const std::filesystem::path& path);

// As timm does with the "pretrained_cfg" of config.json: scales the shorter side, crops the middle, and
// standardizes each channel. Gives f32[3, size, size].
Tensor preprocess(const Tensor& image, const Json& settings);

}  // namespace models
