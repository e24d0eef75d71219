// Exports an image preprocessing pipeline with free height and width. The build runs this, and links main.c
// against the result.
//
// usage: plait_export_preprocess FOLDER
#include <exception>
#include <iostream>

#include <plait/plait.h>

namespace {

using plait::Extent, plait::Tensor;

// Without an eighth of the picture on each side.
Tensor crop(const Tensor& image, int axis) {
  const Extent margin = image.extent(axis) / 8;
  return image.narrow(axis, margin, image.extent(axis) - 2 * margin);
}

// By [1, 2, 1] / 4 in both directions, with the edge repeated.
Tensor blur(const Tensor& image) {
  const auto smooth = [](const Tensor& x, int axis) {
    const auto shifted = [&](int start) { return x.narrow(axis, start, x.extent(axis) - 2); };
    return (shifted(0) + 2 * shifted(1) + shifted(2)) / 4;
  };
  return smooth(smooth(pad(image, {{1, 1}, {1, 1}, {0, 0}}, plait::PadMode::edge), 0), 1);
}

// From u8[height, width, 3] to f32[3, rows, columns]. The two captured tensors go into the library.
plait::Tensors preprocess(const plait::Tensors& inputs) {
  const Tensor mean = plait::tensor({0.485F, 0.456F, 0.406F});
  const Tensor deviation = plait::tensor({0.229F, 0.224F, 0.225F});
  const Tensor blurred = blur(crop(crop(inputs[0], 0), 1).astype(plait::f32));
  return {((blurred / 255 - mean) / deviation).permute({2, 0, 1})};
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: plait_export_preprocess FOLDER\n";
    return 2;
  }
  try {
    const plait::Spec image{.dtype = plait::u8, .shape = {"height", "width", 3}, .name = "image"};
    plait::trace(preprocess, {image}).export_to(argv[1], "preprocess", {.shared_library = false});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
